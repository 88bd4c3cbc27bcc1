select grid, date_trunc('month', read_on)::date as month, sum(kwh) as kwh, count(*) as readings
from fact_usage
group by all
