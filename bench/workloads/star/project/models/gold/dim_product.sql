/* tarn
key: product_sk
*/
select surrogate_key as product_sk, product_id, name, category, list_price, valid_from, valid_to, is_current
from silver_products
