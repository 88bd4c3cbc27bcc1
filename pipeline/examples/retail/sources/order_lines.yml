description: Each order line as it stands now, in its order's currency. A return lowers its quantity or deletes it.
path: landing/order_lines/*.csv
mode: cdc
key: order_line_id
sequence: seq
op: op
columns:
  order_line_id: bigint
  seq: bigint
  order_id: bigint
  product_id: bigint
  quantity: integer
  unit_price: decimal(12,2)
  discount: decimal(12,2)
rules:
  - not_null: [order_id, product_id, quantity, unit_price, discount]
  - {name: positive_quantity, expect: quantity > 0}
  - {name: price_not_negative, expect: unit_price >= 0}
