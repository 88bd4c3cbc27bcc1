description: The stores, which head office exports in full each quarter.
path: landing/stores/*.csv
mode: snapshot
delivery: '(\d{4}-\d\d-\d\d)'
key: store_id
columns:
  store_id: integer
  name: varchar
  city: varchar
  region: varchar
  opened_on: date
rules:
  - not_null: [name, region]
