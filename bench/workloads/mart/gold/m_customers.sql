/* tarn
key: customer_id
*/
with numbered as (
    select *, ordered_on - lag(ordered_on) over (partition by customer_id order by ordered_on, order_id) as gap
    from m{n}_baskets
),

totals as (
    select customer_id, min(ordered_on) as first_on, count(*) as orders, max(gap) as longest_gap, sum(amount) as spent
    from numbered
    group by customer_id
)

select t.*, c.segment, c.country, case when spent > 5{n}0 then 'high' when orders > 1 then 'repeat' else 'new' end as tier
from totals t
left join dim_customer c on c.customer_id = t.customer_id and c.is_current
