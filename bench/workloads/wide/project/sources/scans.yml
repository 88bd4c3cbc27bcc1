path: landing/scans/*.jsonl
columns:
  scan_id: varchar
  shipment_id: varchar
  scanned_at: timestamp
  kind: varchar
  hub: {type: varchar, from: hub.code}
  latitude: {type: double, from: hub.lat}
  longitude: {type: double, from: hub.lon}
  device_id: {type: varchar, from: device.id}
  battery: {type: integer, from: device.battery}
  exception: {type: varchar, optional: true}
rules:
  - not_null: [scan_id, shipment_id, scanned_at]
checks:
  - range: {column: battery, min: 0, max: 100}
