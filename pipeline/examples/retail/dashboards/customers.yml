title: Customers and funnel
description: Who visits, who buys, and who comes back.
range: 1y
grain: week
compare: previous_year
filters: [channel, segment]
panels:
  - {type: figure, metric: new_customers}
  - {type: figure, metric: repeat_customer_rate}
  - {type: figure, metric: purchase_frequency}
  - {type: figure, metric: conversion_rate}
  - {type: funnel, title: From visit to purchase, metrics: [sessions, product_views, carts, checkouts, purchases]}
  - {type: bar, title: Conversion by referrer, metric: conversion_rate, by: referrer}
  - type: heatmap
    title: Retention by cohort
    metric: retention
    by: [cohort_month, months_since_first]
    where: {months_since_first: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}
    all_time: true
    width: 12
  - {type: line, title: New and returning customers, metrics: [new_customers, repeat_customers], width: 6}
  - {type: table, title: Segments, metrics: [revenue_usd, customers, average_order_value], by: [segment]}
