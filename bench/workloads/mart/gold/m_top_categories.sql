/* tarn
checks:
  - unique: [tier, category]
*/
select c.tier, s.category, sum(s.amount) as revenue
from m{n}_sales s
join m{n}_customers c using (customer_id)
group by c.tier, s.category
qualify row_number() over (partition by c.tier order by revenue desc, s.category) <= 5
