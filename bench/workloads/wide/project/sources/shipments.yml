path: landing/shipments/*.jsonl
mode: upsert
key: shipment_id
sequence: revision
columns:
  shipment_id: varchar
  revision: bigint
  customer_id: varchar
  tracking_number: varchar
  reference: varchar
  status: varchar
  service: varchar
  carrier: varchar
  channel: varchar
  booked_at: timestamp
  updated_at: timestamp
  promised_on: date
  origin_name: {type: varchar, from: origin.name}
  origin_street: {type: varchar, from: origin.street}
  origin_city: {type: varchar, from: origin.city}
  origin_postcode: {type: varchar, from: origin.postcode}
  origin_country: {type: varchar, from: origin.country}
  destination_name: {type: varchar, from: destination.name}
  destination_street: {type: varchar, from: destination.street}
  destination_city: {type: varchar, from: destination.city}
  destination_postcode: {type: varchar, from: destination.postcode}
  destination_country: {type: varchar, from: destination.country}
  parcel_kind: {type: varchar, from: parcel.kind}
  pieces: {type: integer, from: parcel.pieces}
  weight_kg: {type: "decimal(8,2)", from: parcel.weight_kg}
  length_cm: {type: integer, from: parcel.size_cm.length}
  width_cm: {type: integer, from: parcel.size_cm.width}
  height_cm: {type: integer, from: parcel.size_cm.height}
  currency: {type: varchar, from: charges.currency}
  freight: {type: "decimal(12,2)", from: charges.freight}
  fuel: {type: "decimal(12,2)", from: charges.fuel}
  insurance: {type: "decimal(12,2)", from: charges.insurance}
  tax: {type: "decimal(12,2)", from: charges.tax}
  discount: {type: "decimal(12,2)", from: charges.discount}
  declared_value: decimal(12,2)
  incoterm: varchar
  needs_signature: boolean
  is_fragile: boolean
  is_return: boolean
  attempts: integer
  co2_kg: double
  instructions: varchar
  tags: varchar
rules:
  - not_null: [customer_id, booked_at, freight]
  - expect: weight_kg > 0
checks:
  - accepted_values: {column: status, values: [booked, in_transit, delivered, returned, cancelled]}
  - references: {column: customer_id, table: silver_customers}
    on_fail: warn
