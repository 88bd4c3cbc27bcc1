version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      # Imports point down the table in docs/architecture.md. Each rule denies one row to the packages below it.
      rules:
        web:
          files: ["**/{pipeline,warehouse,format,internal}/**", "!$test"]
          deny:
            - {pkg: tarn/web}
        pipeline:
          files: ["**/{warehouse,format,internal}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline}
        warehouse:
          files: ["**/{format,internal}/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse}
            - {pkg: github.com/duckdb}
        workspace:
          files: ["**/pipeline/*/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline$}
        generator:
          files: ["**/{web,pipeline}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/generate}
            - {pkg: tarn/pipeline/examples}
        run:
          files: ["**/pipeline/{maintain,delivery,compile,ops,board,notify,telemetry,quality,source,incremental,lineage,pii,project}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/run}
        maintain:
          files: ["**/pipeline/{compile,ops,board,notify,telemetry,quality,source,incremental,lineage,pii,project}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/maintain}
            - {pkg: tarn/pipeline/delivery}
        compile:
          files: ["**/pipeline/{ops,board,notify,telemetry,quality,source,incremental,lineage,pii,project}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/compile}
        ops:
          files: ["**/pipeline/{quality,source,incremental,lineage,pii,project}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/ops}
            - {pkg: tarn/pipeline/activerun}
            - {pkg: tarn/pipeline/notify}
            - {pkg: tarn/pipeline/telemetry}
        quality:
          files: ["**/pipeline/{source,incremental,lineage,pii,project}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/quality}
        source:
          files: ["**/pipeline/{incremental,lineage,pii,project}/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/source/bronze}
            - {pkg: tarn/pipeline/source/decode}
            - {pkg: tarn/pipeline/source/infer}
            - {pkg: tarn/pipeline/source/pull}
            - {pkg: tarn/pipeline/source/silver}
            - {pkg: tarn/pipeline/source/tablefile}
        incremental:
          files: ["**/pipeline/project/**", "!$test"]
          deny:
            - {pkg: tarn/pipeline/incremental}
            - {pkg: tarn/pipeline/lineage}
            - {pkg: tarn/pipeline/pii}
        query:
          files: ["**/warehouse/{serve,sandbox,metrics,guard,audit,diff,results,catalog,tableops,spark,engine,sparksql,duckdb,sqltree,rowstore,metricspec,sparkurl,cache}/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/query$}
            - {pkg: tarn/warehouse/savedquery$}
        serve:
          files: ["**/warehouse/{catalog,tableops,spark,engine,sparksql,duckdb,sqltree,rowstore,metricspec,sparkurl,cache}/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/serve$}
            - {pkg: tarn/warehouse/sandbox$}
            - {pkg: tarn/warehouse/metrics$}
            - {pkg: tarn/warehouse/guard$}
            - {pkg: tarn/warehouse/audit$}
            - {pkg: tarn/warehouse/diff$}
            - {pkg: tarn/warehouse/results$}
        catalog:
          files: ["**/warehouse/{tableops,spark,engine,sparksql,duckdb,sqltree,rowstore,metricspec,sparkurl,cache}/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/catalog$}
        tableops:
          files: ["**/warehouse/{sparksql,duckdb,sqltree,rowstore,metricspec,sparkurl,cache}/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/tableops$}
            - {pkg: tarn/warehouse/spark$}
            - {pkg: tarn/warehouse/engine$}
        sparksql:
          files: ["**/warehouse/{sqltree,rowstore,metricspec,sparkurl,cache}/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/sparksql$}
            - {pkg: tarn/warehouse/duckdb$}
        # These keep a package free of one below it.
        no-engine:
          files: ["**/pipeline/project/**", "**/warehouse/catalog/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/duckdb$}
            - {pkg: tarn/warehouse/engine$}
            - {pkg: tarn/warehouse/spark$}
        no-spark:
          files: ["**/pipeline/source/**", "!$test"]
          deny:
            - {pkg: tarn/warehouse/spark$}
        no-http:
          files: ["**/warehouse/query/**", "!$test"]
          deny:
            - {pkg: net/http}
            - {pkg: github.com/labstack}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tarn]
