/* tarn
key: scan_id
checks:
  - expect: minutes >= 0
*/
select
    scan_id, shipment_id, scanned_at, kind, hub,
    lag(hub) over journey as previous_hub,
    date_diff('minute', lag(scanned_at) over journey, scanned_at) as minutes
from silver_scans
window journey as (partition by shipment_id order by scanned_at, scan_id)
