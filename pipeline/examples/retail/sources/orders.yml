description: Each order as it stands now, from the order system's change feed.
path: landing/orders/*.csv
mode: cdc
key: order_id
sequence: seq
op: op
columns:
  order_id: bigint
  seq: bigint
  customer_id: bigint
  store_id: {type: integer, description: The store that sold or shipped it.}
  channel: varchar
  currency:
    type: varchar
    expr: |
      case when upper(currency) in ('KES', 'KSH', 'KSH.', 'KSHS') then 'KES'
           when upper(currency) in ('USD', 'US$', '$') then 'USD'
           else currency end
  status: varchar
  ordered_at: {type: timestamp, description: "In UTC. The tills send Nairobi's time, with its offset."}
  coupon: {type: varchar, optional: true, description: Older files do not have it.}
rules:
  - not_null: [customer_id, store_id, channel, currency, status, ordered_at]
  - {name: known_currency, expect: "currency in ('KES', 'USD')"}
checks:
  - references: {column: customer_id, table: silver_customers}
    on_fail: warn   # gold infers the customer until they arrive
  - accepted_values: {column: status, values: [placed, delivered, cancelled]}
  - freshness: {column: ordered_at, within: 2d}
