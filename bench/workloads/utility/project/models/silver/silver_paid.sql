select invoice_no, sum(amount) as paid, max(paid_on) as last_paid_on
from silver_payments
group by invoice_no
