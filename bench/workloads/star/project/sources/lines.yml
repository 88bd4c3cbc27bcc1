path: landing/lines/*.csv
mode: cdc
key: line_id
sequence: seq
op: op
columns:
  line_id: bigint
  seq: bigint
  changed_at: timestamp
  order_id: bigint
  product_id: bigint
  quantity: integer
  unit_price: decimal(12,2)
rules:
  - expect: quantity > 0
