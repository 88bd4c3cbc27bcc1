description: Countries, by year.
table: fact_renewable_generation
time: year_start
dimensions:
  country: country
metrics:
  renewable_generation: {expr: sum(billion_kwh), label: Renewable power (billion kWh)}
