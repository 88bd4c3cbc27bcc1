select order_date, channel, count(distinct order_id) as orders, sum(amount) as revenue
from fact_order_line
group by all
