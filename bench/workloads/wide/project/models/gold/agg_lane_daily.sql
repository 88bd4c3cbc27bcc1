/* tarn
checks:
  - reconcile: ["select sum(charged) from fact_shipment", "select sum(revenue) from agg_lane_daily"]
*/
select
    booked_on, origin_country, destination_country,
    count(*) as shipments, count(*) filter (is_late) as late, sum(weight_kg) as weight_kg, sum(charged) as revenue
from fact_shipment
group by all
