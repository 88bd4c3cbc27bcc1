path: landing/invoices/*.csv
mode: cdc
key: invoice_no
sequence: revision
op: op
columns:
  invoice_no: decimal(22,0)
  revision: bigint
  account: varchar
  issued_on: date
  amount: decimal(12,2)
rules:
  - expect: amount > 0
