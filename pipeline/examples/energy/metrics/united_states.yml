description: The United States, by month.
table: fact_energy_month
time: month
metrics:
  production: {expr: sum(value), filter: series_id = 'TEPRBUS', label: Production (trillion Btu), format: integer}
  consumption: {expr: sum(value), filter: series_id = 'TETCBUS', label: Consumption (trillion Btu), format: integer}
  renewables: {expr: sum(value), filter: series_id = 'RETCBUS', label: Renewables (trillion Btu), format: integer}
  renewable_share: {expr: renewables / consumption, format: percent}
  oil_wells_drilled: {expr: sum(value), filter: series_id = 'PATWPUS', format: integer}
