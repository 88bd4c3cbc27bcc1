path: landing/customers/*.csv
mode: cdc
key: customer_id
sequence: seq
op: op
history: {time: changed_at}
columns:
  customer_id: bigint
  seq: bigint
  changed_at: timestamp
  name: varchar
  segment: varchar
  country: varchar
