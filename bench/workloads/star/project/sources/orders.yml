path: landing/orders/*.csv
mode: cdc
key: order_id
sequence: seq
op: op
columns:
  order_id: bigint
  seq: bigint
  changed_at: timestamp
  customer_id: bigint
  store_id: bigint
  ordered_at: timestamp
  channel: varchar
  status: varchar
rules:
  - not_null: ordered_at
