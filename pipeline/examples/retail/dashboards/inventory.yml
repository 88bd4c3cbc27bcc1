title: Inventory
description: Stock at the end of each month.
range: 1y
grain: month
compare: previous_year
filters: [region, store, category]
panels:
  - {type: figure, metric: stock_value_usd}
  - {type: figure, metric: stock_units}
  - {type: figure, metric: units_shipped}
  - {type: figure, metric: empty_shelves, better: lower}
  - {type: area, title: Stock at cost, metrics: [stock_value_usd], by: category, width: 8}
  - {type: bar, title: Stock by store, metric: stock_value_usd, by: store, width: 4}
  - {type: line, title: Received and shipped, metrics: [units_received, units_shipped], width: 6}
  - {type: table, title: Most stock held, metrics: [stock_value_usd, stock_units, units_shipped], by: [product], limit: 10}
