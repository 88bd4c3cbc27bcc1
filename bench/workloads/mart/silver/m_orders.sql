/* tarn
description: The orders that mart {n} looks after.
key: order_id
checks:
  - not_null: [customer_id, ordered_on]
  - accepted_values: {column: stage, values: [open, done, lost]}
*/
select
    order_id, customer_id, store_id, ordered_at, ordered_at::date as ordered_on, upper(channel) as channel,
    case status when 'delivered' then 'done' when 'cancelled' then 'lost' else 'open' end as stage
from silver_orders
where customer_id % 55 = {n}
