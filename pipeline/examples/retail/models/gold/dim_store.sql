/* tarn
description: The stores, as head office last listed them.
key: store_sk
*/
select surrogate_key(store_id) as store_sk, store_id, name as store, city, region, opened_on
from silver_stores
