/* tarn
description: Each month's movements of a product in a store.
time: month
*/
select
    date_trunc('month', moved_at)::date as month,
    product_id,
    store_id,
    sum(quantity) filter (reason = 'receipt')::bigint as units_received,
    sum(-quantity) filter (reason = 'sale')::bigint as units_sold,
    sum(quantity)::bigint as net_units
from silver_inventory_movements
group by all
