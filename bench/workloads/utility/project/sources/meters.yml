path: landing/meters/*.csv
mode: upsert
key: meter
sequence: revision
columns: {meter: varchar, revision: bigint, account: varchar, grid: varchar}
