/* tarn
description: How many visits reached each step, by day and channel.
time: session_date
*/
select
    date_key,
    session_date,
    channel_key,
    count(*) as sessions,
    count(*) filter (viewed_product) as viewed_product,
    count(*) filter (added_to_cart) as added_to_cart,
    count(*) filter (checked_out) as checked_out,
    count(*) filter (purchased) as purchased
from fact_clickstream_session
group by all
