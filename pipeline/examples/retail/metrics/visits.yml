description: Visits to the web site and the app.
table: fact_clickstream_session
time: session_date
joins:
  - {table: dim_customer, key: customer_sk}
  - {table: dim_channel, key: channel_key}
dimensions:
  channel: dim_channel.channel
  referrer: referrer
  segment: dim_customer.segment
metrics:
  sessions: {expr: count(*), label: Visits, format: integer}
  product_views: {expr: count(*), filter: viewed_product, label: Viewed a product, format: integer}
  carts: {expr: count(*), filter: added_to_cart, label: Added to cart, format: integer}
  checkouts: {expr: count(*), filter: checked_out, label: Checked out, format: integer}
  purchases: {expr: count(*), filter: purchased, label: Purchased, format: integer}
  conversion_rate: {expr: purchases / sessions, format: percent, description: The share of visits that end in a purchase.}
