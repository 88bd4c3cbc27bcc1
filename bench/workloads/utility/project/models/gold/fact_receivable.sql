/* tarn
key: invoice_no
*/
select
    invoice_no, i.account, a.kind, a.tariff, i.issued_on, p.last_paid_on,
    coalesce(i.amount, 0) - coalesce(p.paid, 0) as owed
from silver_invoices i
full join silver_paid p using (invoice_no)
left join silver_accounts a on a.account = i.account
