/* tarn
description: One row for each line sold, with the customer and the product as they were when it was ordered.
key: order_line_id
time: order_date
columns:
  net_amount: After discount, in the order's currency.
  net_amount_usd: The same in dollars, at the rate of the order's day.
  cohort_month: The month of the customer's first order.
  is_repeat: The customer had ordered before.
checks:
  - not_null: [channel_key, currency_key]
  - references: {column: customer_sk, table: dim_customer}
  - references: {column: product_sk, table: dim_product}
  - name: matches_silver
    reconcile:
      left: select count(*), sum(net_amount) from fact_order_line
      right: |
        select count(*), sum(l.quantity * l.unit_price - l.discount)
        from silver_order_lines l join silver_orders o on o.order_id = l.order_id
        where o.status <> 'cancelled'
*/
select
    s.order_line_id,
    s.order_id,
    year(s.order_date) * 10000 + month(s.order_date) * 100 + day(s.order_date) as date_key,
    s.order_date,
    s.ordered_at,
    coalesce(c.customer_sk, surrogate_key(s.customer_id)) as customer_sk,
    coalesce(p.product_sk, surrogate_key(s.product_id)) as product_sk,
    st.store_sk,
    ch.channel_key,
    cu.currency_key,
    s.customer_id,
    s.coupon,
    date_trunc('month', f.first_ordered_at)::date as cohort_month,
    s.ordered_at > f.first_ordered_at as is_repeat,
    s.quantity,
    s.net_amount,
    s.net_amount_usd
from silver_sales s
join silver_first_orders f on f.customer_id = s.customer_id
left join dim_customer c on c.customer_id = s.customer_id and s.ordered_at >= c.valid_from and s.ordered_at < c.valid_to
left join dim_product p on p.product_id = s.product_id and s.ordered_at >= p.valid_from and s.ordered_at < p.valid_to
left join dim_store st on st.store_id = s.store_id
left join dim_channel ch on ch.channel = s.channel
left join dim_currency cu on cu.currency = s.currency
