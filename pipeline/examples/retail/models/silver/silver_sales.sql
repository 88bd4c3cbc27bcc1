/* tarn
description: The lines of the orders that stand, in dollars at the rate of the order's day.
key: order_line_id
time: order_date
checks:
  - {name: has_exchange_rate, not_null: net_amount_usd}
*/
select
    l.order_line_id,
    l.order_id,
    o.ordered_at,
    o.ordered_at::date as order_date,
    o.customer_id,
    l.product_id,
    o.store_id,
    o.channel,
    o.currency,
    o.coupon,
    l.quantity,
    (l.quantity * l.unit_price - l.discount)::decimal(14, 2) as net_amount,
    round(net_amount * fx.rate_to_usd, 2)::decimal(14, 2) as net_amount_usd
from silver_order_lines l
join silver_orders o on o.order_id = l.order_id
left join silver_fx fx on fx.currency = o.currency and fx.rate_date = o.ordered_at::date
where o.status <> 'cancelled'
