/* tarn
description: Each day from the first that has an exchange rate to the last.
key: date_key
*/
with days as (
    select unnest(generate_series(min(rate_date), max(rate_date), interval 1 day))::date as date
    from silver_fx
)

select
    year(date) * 10000 + month(date) * 100 + day(date) as date_key,
    date,
    dayname(date) as weekday,
    isodow(date) >= 6 as is_weekend,
    date_trunc('month', date)::date as month,
    quarter(date) as quarter,
    year(date) as year
from days
