/* tarn
checks:
  - reconcile: ["select sum(revenue) from m{n}_daily", "select sum(amount) from m{n}_baskets"]
*/
select ordered_on, channel, count(distinct order_id) as orders, sum(quantity) as units, sum(amount) as revenue
from m{n}_sales
group by all
