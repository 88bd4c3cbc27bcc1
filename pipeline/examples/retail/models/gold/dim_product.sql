/* tarn
description: Every version of each product. A change of price opens a new one.
key: product_sk
columns:
  is_inferred: A stand-in for a product that was sold, but that the catalog has not described for that time.
*/
with undescribed as (
    select distinct s.product_id
    from silver_sales s
    anti join silver_products p
        on p.product_id = s.product_id and s.ordered_at >= p.valid_from and s.ordered_at < p.valid_to
)

select
    surrogate_key as product_sk, product_id, name as product, category, brand, list_price_usd, unit_cost_usd,
    valid_from, valid_to, is_current, false as is_inferred
from silver_products
union all
select surrogate_key(product_id), product_id, 'Unknown', 'Unknown', 'Unknown', null, null, null, null, true, true
from undescribed
