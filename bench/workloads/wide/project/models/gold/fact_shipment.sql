/* tarn
key: shipment_id
checks:
  - not_null: [booked_on, charged]
  - range: {column: charged, min: 0}
*/
select
    s.shipment_id, s.tracking_number, s.reference, s.customer_id, c.plan, c.industry, s.status, s.service, s.carrier,
    s.channel, s.booked_at, s.booked_at::date as booked_on, s.promised_on, s.origin_city, s.origin_postcode,
    s.origin_country, s.destination_city, s.destination_postcode, s.destination_country, s.parcel_kind, s.pieces,
    s.weight_kg, s.length_cm * s.width_cm * s.height_cm as volume_cm3, s.currency, s.freight, s.fuel, s.insurance, s.tax,
    s.discount, s.freight + s.fuel + coalesce(s.insurance, 0) + s.tax - s.discount as charged, s.declared_value,
    s.incoterm, s.needs_signature, s.is_fragile, s.is_return, s.attempts, s.co2_kg, coalesce(j.scans, 0) as scans,
    j.exceptions, j.first_scanned_at, j.delivered_at, j.delivered_at::date > s.promised_on as is_late
from silver_shipments s
left join silver_customers c on c.customer_id = s.customer_id
left join silver_journeys j on j.shipment_id = s.shipment_id
where s.status <> 'cancelled'
