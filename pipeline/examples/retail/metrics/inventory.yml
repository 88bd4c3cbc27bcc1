description: Stock at the end of each month. It is a balance, so a longer period shows its last month's.
table: agg_inventory_position
time: month
joins:
  - {table: dim_product, key: product_sk}
  - {table: dim_store, key: store_sk}
dimensions:
  category: dim_product.category
  product: dim_product.product
  brand: dim_product.brand
  store: dim_store.store
  region: dim_store.region
metrics:
  stock_units: {expr: sum(units_on_hand), over_time: last, label: Units in stock, format: integer}
  stock_value_usd: {expr: sum(stock_value_usd), over_time: last, label: Stock at cost, format: usd}
  empty_shelves:
    expr: count(*) filter (units_on_hand <= 0)
    over_time: last
    format: integer
    description: Products that a store carries and has run out of.
  units_received: {expr: sum(units_received), format: integer}
  units_shipped: {expr: sum(units_sold), format: integer}
