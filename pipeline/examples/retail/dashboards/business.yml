title: Executive sales
description: Revenue, and where it comes from.
range: 1y
grain: week
compare: previous_year
filters: [channel, region, category, segment]
panels:
  - {type: figure, metric: revenue_usd}
  - {type: figure, metric: orders}
  - {type: figure, metric: average_order_value}
  - {type: figure, metric: customers}
  - {type: line, title: Revenue, metrics: [revenue_usd], width: 8}
  - {type: bar, title: Revenue by category, metric: revenue_usd, by: category, width: 4}
  - {type: area, title: Orders by channel, metrics: [orders], by: channel, width: 8}
  - {type: bar, title: Revenue by channel, metric: revenue_usd, by: channel, width: 4}
  - {type: bar, title: Revenue by store, metric: revenue_usd, by: store}
  - {type: table, title: Best sellers, metrics: [revenue_usd, units, average_selling_price], by: [product], limit: 10}
