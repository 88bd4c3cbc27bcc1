path: landing/readings/*.csv
mode: upsert
key: [meter, read_on]
sequence: revision
columns:
  meter: varchar
  read_on: date
  revision: bigint
  register_kwh: decimal(14,2)
  is_estimate: boolean
