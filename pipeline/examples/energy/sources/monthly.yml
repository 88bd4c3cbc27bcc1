description: Series of the Monthly Energy Review, with every revision of each figure.
http:
  url: ${EIA_API_URL:-https://api.eia.gov/v2}/total-energy/data/
  query:
    api_key: ${EIA_API_KEY:?get a free key at https://www.eia.gov/opendata/register.php}
    frequency: monthly
    data[0]: value
    facets[msn][]:
      - TEPRBUS   # primary energy production
      - TETCBUS   # primary energy consumption
      - RETCBUS   # renewable energy consumption
      - PATWPUS   # crude oil wells drilled
    # Offsets are safe only in an order that has no ties.
    sort[0][column]: period
    sort[0][direction]: asc
    sort[1][column]: msn
    sort[1][direction]: asc
  paging: {type: offset, size_param: length, size: 5000}
  total: response.total
  # Recent months are revised, so each pull asks for two years. Only figures that changed reach bronze.
  watermark: {field: period, format: month, from_param: start, to_param: end, lookback: 730d}
records: response.data
mode: upsert
key: [series_id, month]
history: {track: [value, unit]}
columns:
  series_id: {type: varchar, from: msn}
  month: {type: date, from: period, format: "%Y-%m"}
  series: {type: varchar, from: seriesDescription}
  value: {type: double, null_values: [Not Available, No Data Reported]}
  unit: varchar
rules:
  - not_null: [series, unit]
  - {name: not_negative, expect: value >= 0}
checks:
  - freshness: {column: month, within: 200d}
