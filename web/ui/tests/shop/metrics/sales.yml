table: sales
time: day
dimensions:
  channel: channel
  month: date_trunc('month', day)::date
metrics:
  revenue: {expr: sum(amount), format: usd}
  orders: count(*)
  large_orders: {expr: count(*), filter: amount >= 50}
