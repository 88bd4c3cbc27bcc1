/* tarn
description: Every version of each customer, without personal data.
key: customer_sk
columns:
  is_inferred: A stand-in for a customer who ordered or visited, but whom the CRM has not described for that time.
*/
with sightings as (
    select customer_id, ordered_at as seen_at from silver_orders
    union all
    select customer_id, occurred_at from silver_clickstream where customer_id is not null
),

undescribed as (
    select distinct s.customer_id
    from sightings s
    anti join silver_customers c
        on c.customer_id = s.customer_id and s.seen_at >= c.valid_from and s.seen_at < c.valid_to
)

select
    surrogate_key as customer_sk, customer_id, segment, city, country, valid_from, valid_to, is_current,
    false as is_inferred
from silver_customers
union all
select surrogate_key(customer_id), customer_id, 'Unknown', 'Unknown', 'Unknown', null, null, true, true
from undescribed
