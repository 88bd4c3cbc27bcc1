path: landing/payments/*.csv
mode: append
columns:
  payment_id: bigint
  invoice_no: decimal(22,0)
  paid_on: date
  amount: decimal(12,2)
