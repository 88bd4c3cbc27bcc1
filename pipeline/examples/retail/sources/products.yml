description: Every version of each product, from the catalog's change feed.
path: landing/products/*.csv
mode: cdc
key: product_id
sequence: seq
op: op
history: {time: committed_at, first_valid_from: beginning}
columns:
  product_id: bigint
  seq: bigint
  committed_at: timestamp
  name: varchar
  category: varchar
  brand: varchar
  list_price_usd: decimal(12,2)
  unit_cost_usd: decimal(12,2)
rules:
  - not_null: [name, category]
  - expect: list_price_usd > 0
