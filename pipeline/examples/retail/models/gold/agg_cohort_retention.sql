/* tarn
description: Of the customers who first ordered in a month, how many ordered in each month from then on.
key: [cohort_month, order_month]
time: order_month
checks:
  - range: {column: retention, min: 0, max: 1}
*/
with activity as (
    select cohort_month, date_trunc('month', order_date)::date as order_month, count(distinct customer_id) as customers
    from fact_order_line
    group by all
),

cohorts as (
    select date_trunc('month', first_ordered_at)::date as cohort_month, count(*) as cohort_size
    from silver_first_orders
    group by all
)

select
    a.cohort_month,
    a.order_month,
    date_diff('month', a.cohort_month, a.order_month) as months_since_first,
    c.cohort_size,
    a.customers as active_customers,
    (a.customers / c.cohort_size)::decimal(5, 4) as retention
from activity a
join cohorts c on c.cohort_month = a.cohort_month
