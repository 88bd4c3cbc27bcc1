/* tarn
key: customer_sk
*/
select surrogate_key as customer_sk, customer_id, name, segment, country, valid_from, valid_to, is_current
from silver_customers
