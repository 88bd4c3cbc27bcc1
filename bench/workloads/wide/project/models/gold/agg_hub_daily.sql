select scanned_at::date as day, hub, count(*) as scans, max(minutes) as longest_leg_minutes
from fact_leg
group by all
