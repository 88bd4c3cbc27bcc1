title: Feed health
description: How complete the series are, what was quarantined, and what has been revised.
panels:
  - {type: figure, title: Rows pulled, sql: select sum(rows_read) from ops_files, format: integer}
  - {type: figure, title: Rows quarantined, sql: select sum(rows_rejected) from ops_files, format: integer}
  - {type: figure, title: Months missing, sql: select sum(missing_months) from kpi_energy, format: integer}
  - {type: figure, title: Figures revised, sql: select count(*) from fact_revision, format: integer}
  - type: table
    title: Coverage
    sql: select series, first_month, latest_month, missing_months from kpi_energy order by series
  - type: table
    title: Latest revisions
    sql: select series, month, revised_at, old_value, new_value from fact_revision order by revised_at desc limit 20
  - type: table
    title: Latest pulls
    width: 12
    sql: select source, ingested_at, rows_read, rows_rejected from ops_files order by ingested_at desc limit 20
