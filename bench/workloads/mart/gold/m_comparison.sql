/* tarn
description: Mart {n} beside the next.
checks:
  - row_count: {min: 1}
  - sql: select * from m{n}_comparison where revenue < 0
*/
select 'ours' as mart, month, revenue from m{n}_monthly
union all
select 'theirs', month, revenue from m{next}_monthly where month in (select month from m{n}_monthly)
