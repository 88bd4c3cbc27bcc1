/* tarn
description: The stock of each product in each store at the end of each month, or now for the month under way.
key: [month, product_id, store_id]
time: month
checks:
  - {name: no_negative_stock, range: {column: units_on_hand, min: 0}, on_fail: warn}
*/
with shelves as (
    select product_id, store_id, min(month) as first_month
    from silver_stock_by_month
    group by all
),

-- A month in which nothing moved still has a position.
positions as (
    select
        calendar.month,
        s.product_id,
        s.store_id,
        coalesce(m.units_received, 0) as units_received,
        coalesce(m.units_sold, 0) as units_sold,
        sum(m.net_units) over (partition by s.product_id, s.store_id order by calendar.month)::bigint as units_on_hand
    from shelves s
    join (select distinct month from dim_date) calendar on calendar.month >= s.first_month
    left join silver_stock_by_month m
        on m.product_id = s.product_id and m.store_id = s.store_id and m.month = calendar.month
)

select
    x.*,
    p.product_sk,
    st.store_sk,
    (x.units_on_hand * p.unit_cost_usd)::decimal(18, 2) as stock_value_usd
from positions x
left join dim_product p
    on p.product_id = x.product_id
    and p.valid_from < x.month + interval 1 month and x.month + interval 1 month <= p.valid_to
left join dim_store st on st.store_id = x.store_id
