/* tarn
description: The currencies that orders are paid in.
key: currency_key
*/
select *
from (values (1, 'KES', 'Kenyan shilling'), (2, 'USD', 'US dollar')) currencies (currency_key, currency, currency_name)
