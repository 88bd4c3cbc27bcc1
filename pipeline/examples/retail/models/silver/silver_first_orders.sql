/* tarn
description: When each customer first bought something.
*/
select customer_id, min(ordered_at) as first_ordered_at
from silver_sales
group by customer_id
