/* tarn
key: line_id
checks:
  - range: {column: amount, min: 0}
  - references: {column: order_id, table: m{n}_orders}
*/
select l.line_id, o.*, l.product_id, l.quantity, (l.quantity * l.unit_price)::decimal(14, 2) as amount
from silver_lines l
join m{n}_orders o using (order_id)
