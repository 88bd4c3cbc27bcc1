description: Units into a store (positive) and out of it (negative).
path: landing/inventory_movements/*.csv
columns:
  movement_id: bigint
  moved_at: timestamp
  product_id: bigint
  store_id: integer
  reason: varchar
  quantity: integer
rules:
  - not_null: [moved_at, product_id, store_id, quantity]
  - {name: only_receipts_add, expect: (reason = 'receipt') = (quantity > 0)}
