description: Electricity from renewables, by country and year. It is small, so each pull takes all of it.
http:
  url: ${EIA_API_URL:-https://api.eia.gov/v2}/international/data/
  query:
    api_key: ${EIA_API_KEY:?get a free key at https://www.eia.gov/opendata/register.php}
    frequency: annual
    data[0]: value
    facets[productId][]: 29    # renewables
    facets[activityId][]: 12   # generation
    facets[unit][]: BKWH
    facets[countryRegionId][]: [BRA, CHN, HKG, IND, JPN, KEN, USA]
    sort[0][column]: period
    sort[0][direction]: asc
    sort[1][column]: countryRegionId
    sort[1][direction]: asc
  paging: {type: offset, size_param: length, size: 5000}
  total: response.total
records: response.data
mode: snapshot
key: [country_id, year]
history: {track: [billion_kwh]}
columns:
  country_id: {type: varchar, from: countryRegionId}
  year: {type: integer, from: period}
  country: {type: varchar, from: countryRegionName}
  # A figure that is withheld comes as NA. It is quarantined, and the last one that was published stands.
  billion_kwh: {type: double, from: value}
rules:
  - not_null: [country, billion_kwh]
  - {name: not_negative, expect: billion_kwh >= 0}
