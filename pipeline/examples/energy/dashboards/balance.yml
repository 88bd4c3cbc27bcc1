title: Energy balance
description: Data of the U.S. Energy Information Administration.
range: 5y
grain: month
panels:
  - {type: figure, metric: production}
  - {type: figure, metric: consumption}
  - {type: figure, metric: renewable_share}
  - {type: figure, metric: oil_wells_drilled}
  - {type: line, title: U.S. production and consumption, metrics: [production, consumption], width: 6}
  - {type: line, title: U.S. oil wells drilled, metrics: [oil_wells_drilled], all_time: true, width: 6}
  - {type: line, title: Renewable power, metrics: [renewable_generation], by: country, grain: year, all_time: true}
  - type: table
    title: Latest figures
    width: 12
    sql: select series, unit, latest_month, latest_value, last_12_months from kpi_energy order by series
