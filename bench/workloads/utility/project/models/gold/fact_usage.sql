/* tarn
key: [meter, read_on]
checks:
  - not_null: kwh
*/
select r.meter, r.read_on, m.account, m.grid, r.register_kwh - before.register_kwh as kwh
from silver_readings r
join silver_readings before on before.meter = r.meter and before.read_on = r.read_on - 1
join silver_meters m on m.meter = r.meter
