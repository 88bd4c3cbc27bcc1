select
    shipment_id,
    count(*) as scans,
    count(exception) as exceptions,
    min(scanned_at) as first_scanned_at,
    max(scanned_at) filter (kind = 'delivered') as delivered_at
from silver_scans
group by shipment_id
