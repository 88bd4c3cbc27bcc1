path: landing/stores/*.csv
mode: cdc
key: store_id
sequence: seq
op: op
columns:
  store_id: bigint
  seq: bigint
  changed_at: timestamp
  name: varchar
  region: varchar
