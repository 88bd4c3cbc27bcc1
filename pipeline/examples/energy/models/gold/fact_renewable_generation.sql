/* tarn
description: Electricity generated from renewables, by country and year.
key: [country_id, year_start]
time: year_start
checks:
  - row_count: {min: 1}
*/
select country_id, country, make_date(year, 1, 1) as year_start, billion_kwh
from silver_generation
where is_current
