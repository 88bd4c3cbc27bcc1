description: Every version of each customer, from the CRM's change feed.
path: landing/customers/*.csv
mode: cdc
key: customer_id
sequence: seq
op: op
history:
  time: committed_at
  track: [segment, city, country]   # a new name or address for mail corrects the version; it opens none
  first_valid_from: beginning
columns:
  customer_id: bigint
  seq: bigint
  committed_at: timestamp
  name: {type: varchar, pii: true}
  email: {type: varchar, pii: true, expr: lower(email)}
  segment: varchar
  city: varchar
  country: varchar
rules:
  - not_null: segment
