/* tarn
description: Where each series stands, and how its last twelve months compare with the twelve before.
key: series_id
checks:
  - not_null: latest_value
*/
with ranked as (
    select *, row_number() over (partition by series_id order by month desc) as recency
    from fact_energy_month
)

select
    series_id,
    arg_max(series, month) as series,
    arg_max(unit, month) as unit,
    min(month) as first_month,
    max(month) as latest_month,
    date_diff('month', first_month, latest_month) + 1 - count(*) as missing_months,
    arg_max(value, month) as latest_value,
    sum(value) filter (recency <= 12) as last_12_months,
    last_12_months / nullif(sum(value) filter (recency between 13 and 24), 0) - 1 as yearly_change
from ranked
group by series_id
