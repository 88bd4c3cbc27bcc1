/* tarn
description: One row for each order
key: order_id
checks:
  - range: {column: amount, min: 0}
*/
select order_id, day, channel, amount, amount * 0.2 as "Sales Tax" from silver_orders
