path: landing/orders*.csv
mode: upsert
key: order_id
columns:
  order_id: bigint
  day: date
  channel: varchar
  amount: decimal(20,2)
max_quarantine: 50%
