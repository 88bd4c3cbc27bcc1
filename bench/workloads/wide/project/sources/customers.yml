path: landing/customers/*.jsonl
mode: upsert
key: customer_id
sequence: revision
columns:
  customer_id: varchar
  revision: bigint
  name: varchar
  plan: varchar
  industry: varchar
  email: {type: varchar, from: contact.email, pii: true}
  country: {type: varchar, from: contact.country}
