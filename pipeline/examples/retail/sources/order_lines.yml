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
checks:
  - references: {column: order_id, table: silver_orders}
    on_fail: warn   # the line waits in silver for its order
  - references: {column: product_id, table: silver_products}
    on_fail: warn
  - name: accounts_for_bronze
    description: Every line that bronze last took is in silver, was deleted or is in quarantine.
    on_fail: warn   # a delivery that was withdrawn stays in bronze
    sql: |
      select b.order_line_id, b._file, b._row
      from bronze_order_lines b
      anti join silver_order_lines s on s.order_line_id = try_cast(b.order_line_id as bigint)
      anti join quarantine_order_lines q on q._batch_id = b._batch_id and q._row = b._row
      anti join (from bronze_order_lines where op = 'D') d on d.order_line_id = b.order_line_id
      where b._ingested_at = (select max(_ingested_at) from bronze_order_lines)
