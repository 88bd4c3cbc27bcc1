title: Data health
description: Checks, quarantine, freshness and run times, from Tarn's own records.
range: 30d
panels:
  - type: checks
    width: 4
    title: Checks passing
    description: By the latest result of each
  - type: figure
    width: 4
    title: Runs that succeeded
    format: percent
    sql: |
      select avg((status = 'succeeded')::int) as succeeded
      from ops_runs
      where started_at::date between $from and $to
  - type: figure
    width: 4
    title: Rows read
    format: integer
    sql: select coalesce(sum(rows_read), 0) as rows_read from ops_files where ingested_at::date between $from and $to
  - type: line
    title: Pass rate of checks, by run
    description: Of those that each run made
    width: 6
    format: percent
    sql: |
      select min(checked_at) as run, avg((status = 'passed')::int) as passing
      from ops_checks
      where checked_at::date between $from and $to
      group by run_id
      order by 1
  - type: line
    title: Seconds taken, by run
    width: 6
    sql: |
      select started_at as run, duration_ms / 1000 as seconds
      from ops_runs
      where started_at::date between $from and $to
      order by 1
  - type: quarantine
    title: Rows in quarantine now
    description: Each under its first fault
  - type: line
    title: Rows in quarantine, by run
    width: 6
    format: integer
    sql: |
      select checked_at as run, substr(table_name, length('silver_') + 1) as source, failing_rows as quarantined
      from ops_checks
      where check_name = table_name || '.max_quarantine' and checked_at::date between $from and $to
        and checked_at >= (select min(checked_at) from ops_checks where kind = 'delivery' and total_rows > 0)
      qualify max(failing_rows) over (partition by check_name) > 0
      order by 1, 2
  - type: failing_rows
    title: Checks and rules that rows fail
    description: By the latest result of each
  - type: bar
    title: Slowest tasks, in seconds on average
    width: 12
    sql: |
      select task, avg(duration_ms) / 1000 as seconds
      from ops_tasks
      where (strategy <> 'unchanged' or status in ('failed', 'stopped')) and started_at::date between $from and $to
      group by 1
      order by 2 desc, 1
      limit 10
  - type: table
    title: Freshness of sources
    width: 12
    sql: |
      select source, date_trunc('second', max(ingested_at)) as last_delivery,
        round(epoch(now() - max(ingested_at)) / 3600, 1) as hours_ago,
        count(*) as deliveries, sum(rows_read) as rows_read, sum(rows_rejected) as rejected_on_arrival,
        coalesce(sum(rows_read) filter (rows_rejected is null), 0) as unchecked_on_arrival
      from ops_files
      group by 1
      order by 2, 1
