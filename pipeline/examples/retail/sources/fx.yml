description: What a unit of each currency is worth in dollars, by day. A rate that is sent again replaces the first.
path: landing/fx/*.csv
mode: upsert
key: [rate_date, currency]
columns:
  rate_date: date
  currency: varchar
  rate_to_usd: decimal(10,8)
rules:
  - not_null: rate_to_usd
  - expect: rate_to_usd > 0
checks:
  - freshness: {column: rate_date, within: 3d}
