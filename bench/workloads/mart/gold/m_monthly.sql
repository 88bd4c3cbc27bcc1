select date_trunc('month', ordered_on)::date as month, sum(orders) as orders, sum(revenue) as revenue
from m{n}_daily
group by all
