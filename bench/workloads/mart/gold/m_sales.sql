/* tarn
description: One row for each line that mart {n} sold.
key: line_id
time: ordered_on
columns:
  markdown: How far under the list price it was sold.
checks:
  - not_null: amount
  - expect: quantity between 1 and 1{n}0
*/
select
    l.line_id, l.order_id, l.customer_id, l.ordered_on, l.channel, coalesce(s.region, 'unknown') as region, p.category,
    l.quantity, l.amount, greatest(p.list_price * l.quantity - l.amount, 0) as markdown
from m{n}_lines l
left join silver_stores s on s.store_id = l.store_id
left join dim_product p on p.product_id = l.product_id and l.ordered_at >= p.valid_from and l.ordered_at < p.valid_to
where l.stage <> 'lost'
