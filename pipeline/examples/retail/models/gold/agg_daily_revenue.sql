/* tarn
description: Orders, units and revenue by day.
key: date_key
time: order_date
checks:
  - range: {column: revenue_usd, min: 0}
  - name: matches_silver
    reconcile:
      left: select sum(revenue_usd) from agg_daily_revenue
      right: select sum(net_amount_usd) from silver_sales
*/
select
    date_key,
    order_date,
    count(distinct order_id) as orders,
    sum(quantity)::bigint as units,
    sum(net_amount_usd)::decimal(18, 2) as revenue_usd
from fact_order_line
group by all
