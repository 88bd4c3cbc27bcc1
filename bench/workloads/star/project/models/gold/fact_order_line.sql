/* tarn
key: line_id
checks:
  - not_null: [order_date, amount]
*/
select
    l.line_id, l.order_id, o.ordered_at::date as order_date, o.channel, s.region,
    c.customer_sk, p.product_sk, p.category, l.quantity, l.quantity * l.unit_price as amount
from silver_lines l
join silver_orders o on o.order_id = l.order_id
left join silver_stores s on s.store_id = o.store_id
left join dim_customer c
    on c.customer_id = o.customer_id and o.ordered_at >= c.valid_from and o.ordered_at < c.valid_to
left join dim_product p
    on p.product_id = l.product_id and o.ordered_at >= p.valid_from and o.ordered_at < p.valid_to
where o.status <> 'cancelled'
