description: What was sold, less cancellations and returns.
table: fact_order_line
time: order_date
joins:
  - {table: dim_customer, key: customer_sk}
  - {table: dim_product, key: product_sk}
  - {table: dim_store, key: store_sk}
  - {table: dim_channel, key: channel_key}
  - {table: dim_currency, key: currency_key}
dimensions:
  channel: dim_channel.channel
  category: dim_product.category
  product: dim_product.product
  brand: dim_product.brand
  customer: customer_id
  segment: {expr: dim_customer.segment, description: As it was at the time.}
  country: dim_customer.country
  store: dim_store.store
  region: dim_store.region
  currency: dim_currency.currency
metrics:
  revenue_usd:
    expr: sum(net_amount_usd)
    label: Revenue
    format: usd
    description: After discounts, at the exchange rate of each order's day.
  orders: {expr: count(distinct order_id), format: integer}
  units: {expr: sum(quantity), format: integer}
  customers: {expr: count(distinct customer_id), format: integer, description: Who ordered in the period.}
  average_order_value: {expr: revenue_usd / orders, format: usd}
  average_selling_price: {expr: revenue_usd / units, format: usd}
  purchase_frequency: {expr: orders / customers, description: Orders for each customer who ordered in the period.}
  new_customers: {expr: count(distinct customer_id), filter: not is_repeat, format: integer}
  repeat_customers: {expr: count(distinct customer_id), filter: is_repeat, format: integer}
  repeat_customer_rate:
    expr: repeat_customers / customers
    format: percent
    description: Of the customers who ordered in the period, those who placed an order that was not their first.
  revenue_year_to_date: {expr: revenue_usd, cumulative: year, format: usd}
