/* tarn
description: One row for each visit to the web site or the app, and how far it got.
key: session_id
time: session_date
columns:
  customer_sk: The customer as they were when the visit began. Empty for a visitor who did not sign in.
checks:
  - references: {column: customer_sk, table: dim_customer}
  - name: accounts_for_bronze
    on_fail: warn   # a delivery that was withdrawn stays in bronze
    reconcile:
      left: select coalesce(sum(events), 0) from fact_clickstream_session
      right: select (select count(*) from bronze_clickstream) - (select count(*) from quarantine_clickstream)
*/
with sessions as (
    select
        session_id,
        min(occurred_at) as started_at,
        max(occurred_at) as ended_at,
        min(channel) as channel,
        min(referrer) as referrer,
        min(customer_id) as customer_id,
        count(*) as events,
        bool_or(event_type = 'product_view') as viewed_product,
        bool_or(event_type = 'add_to_cart') as added_to_cart,
        bool_or(event_type = 'checkout') as checked_out,
        bool_or(event_type = 'purchase') as purchased
    from silver_clickstream
    group by session_id
)

select
    s.session_id,
    year(s.started_at) * 10000 + month(s.started_at) * 100 + day(s.started_at) as date_key,
    s.started_at::date as session_date,
    s.started_at,
    date_diff('second', s.started_at, s.ended_at) as seconds,
    case when s.customer_id is not null then coalesce(c.customer_sk, surrogate_key(s.customer_id)) end as customer_sk,
    ch.channel_key,
    s.referrer,
    s.events,
    s.viewed_product,
    s.added_to_cart,
    s.checked_out,
    s.purchased
from sessions s
left join dim_customer c on c.customer_id = s.customer_id and s.started_at >= c.valid_from and s.started_at < c.valid_to
left join dim_channel ch on ch.channel = s.channel
