path: landing/products/*.csv
mode: cdc
key: product_id
sequence: seq
op: op
history: {time: changed_at}
columns:
  product_id: bigint
  seq: bigint
  changed_at: timestamp
  name: varchar
  category: varchar
  list_price: decimal(12,2)
