range: 1m
filters: [channel]
panels:
  - {type: figure, metric: revenue}
  - {type: line, title: Over time, metric: revenue, by: channel, width: 9}
  - {type: bar, metric: revenue, by: channel}
  - {type: funnel, metrics: [orders, large_orders]}
  - {type: heatmap, metric: orders, by: [month, channel], all_time: true}
  - {type: table, metrics: [revenue, orders], by: channel}
  - {type: figure, title: Largest, sql: select max(amount) from sales where day between $from and $to}
