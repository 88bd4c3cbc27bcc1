select order_date, category, sum(quantity) as units, sum(amount) as revenue
from fact_order_line
group by all
