description: What visitors do on the web site and in the app.
path: landing/clickstream/*.csv
columns:
  event_id: bigint
  session_id: bigint
  occurred_at: timestamp
  event_type: varchar
  channel: varchar
  referrer: varchar
  customer_id: {type: bigint, description: Empty unless the visitor has signed in.}
  product_id: bigint
rules:
  - not_null: [session_id, occurred_at, event_type, channel]
checks:
  - freshness: {column: occurred_at, within: 2d}
