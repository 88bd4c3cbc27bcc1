path: landing/accounts/*.csv
mode: upsert
key: account
sequence: revision
columns: {account: varchar, revision: bigint, kind: varchar, tariff: varchar}
