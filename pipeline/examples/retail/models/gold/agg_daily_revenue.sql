/* tarn
description: Orders, units and revenue by day.
key: date_key
time: order_date
*/
select
    date_key,
    order_date,
    count(distinct order_id) as orders,
    sum(quantity)::bigint as units,
    sum(net_amount_usd)::decimal(18, 2) as revenue_usd
from fact_order_line
group by all
