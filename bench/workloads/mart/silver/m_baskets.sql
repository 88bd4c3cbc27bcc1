select order_id, customer_id, ordered_on, count(*) as lines, sum(amount)::decimal(18, 2) as amount
from m{n}_lines
where stage <> 'lost'
group by all
