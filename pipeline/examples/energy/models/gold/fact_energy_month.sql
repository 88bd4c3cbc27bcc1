/* tarn
description: The latest figure of each series for each month, beside that of a year before.
key: [series_id, month]
time: month
*/
select
    m.series_id,
    m.series,
    m.unit,
    m.month,
    m.value,
    y.value as value_a_year_before,
    m.value / nullif(y.value, 0) - 1 as yearly_change
from silver_monthly m
left join silver_monthly y on y.series_id = m.series_id and y.month = m.month - interval 1 year and y.is_current
where m.is_current and m.value is not null
