/* tarn
checks:
  - reconcile:
      - select owed from total_receivable
      - select (select sum(amount) from silver_invoices) - (select sum(amount) from silver_payments)
*/
select count(*) as invoices, sum(owed) as owed from fact_receivable
