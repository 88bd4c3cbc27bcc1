/* tarn
description: Each time that a monthly figure was changed after it had been published.
key: [series_id, month, revised_at]
*/
select
    series_id,
    series,
    month,
    valid_from as revised_at,
    lag(value) over versions as old_value,
    value as new_value
from silver_monthly
window versions as (partition by series_id, month order by valid_from)
qualify row_number() over versions > 1
