-- One delivery of CSV for each source: {events} in all, to an energy supplier of about {size} events.
--
-- Delivery 0 is the history: nine events in ten create a row, and the rest correct or cancel one. In each later one,
-- {inserted} of the events create a row, and the rest pick one among the newest {reach} of them.
-- Accounts are skewed: a hundredth of them has a third of the meters, and of the invoices.

create macro draw(i, salt, n) as (hash(i, salt, {delivery}) % greatest(n, 1)::ubigint)::bigint;
create macro trait(id, salt, n) as (hash(id, salt) % greatest(n, 1)::ubigint)::bigint;
create macro inserts(share) as ({events} * share * {inserted})::bigint;
create macro existing(share) as
    if({delivery} = 0, 0, ({size} * share * 0.9)::bigint + ({delivery} - 1) * inserts(share));
create macro total(share) as existing(share) + inserts(share);
create macro meters() as greatest({size} * 0.0018, 1)::bigint;
create macro meter_code(id) as 'M-' || lpad(id::varchar, 8, '0');
create macro account_code(id) as 'ACC/' || hex(id * 2654435761 % 4294967296);
create macro skewed_account(id, salt) as account_code(floor(pow(trait(id, salt, 1000000) / 1e6, 4) * {size} * 0.009)::bigint);
create macro invoice_no(id) as (2023e0::decimal(22,0) * 1000000000000000000 + id * 7)::decimal(22,0);
create macro invoice_day(id) as date '2023-01-01' + (id * 1000 // ({size} * 0.225))::integer;
create macro billed(id) as (500 + trait(id, 'amount', 40000)) * 0.01;

create macro events(share) as table
    select
        i, {delivery} * 10000000000 + i as revision, i < inserts(share) as is_new,
        if(is_new, existing(share) + i, total(share) - 1 - draw(i, 'id', total(share) * {reach})) as id
    from range(({events} * share)::bigint) r(i);

copy (
    select account_code(id) as account, revision, ['home', 'business', 'public'][trait(id, 'kind', 3) + 1] as kind,
        ['fixed', 'variable', 'night', 'green'][draw(i, 'tariff', 4) + 1] as tariff
    from events(0.01)
) to '{landing}/accounts/{name}.csv';

copy (
    select meter_code(id) as meter, revision, skewed_account(id, 'meter') as account, 'grid ' || draw(i, 'grid', 12) as grid
    from events(0.002)
) to '{landing}/meters/{name}.csv';

-- Every meter is read each day, and its register rises.
copy (
    select meter_code(id % meters()) as meter, date '2023-01-01' + (id // meters())::integer as read_on, revision,
        (id // meters() * 20 + draw(i, 'use', 2000) * 0.01)::decimal(14,2) as register_kwh, is_new as is_estimate
    from events(0.538)
) to '{landing}/readings/{name}.csv';

copy (
    select case when is_new then 'I' when draw(i, 'op', 5) = 0 then 'D' else 'U' end as op, revision,
        invoice_no(id) as invoice_no, skewed_account(id, 'invoice') as account, invoice_day(id) as issued_on,
        (billed(id) - if(is_new, 0, draw(i, 'credit', 5)))::decimal(12,2) as amount
    from events(0.25)
) to '{landing}/invoices/{name}.csv';

-- A payment in fifty quotes a number that no invoice has.
copy (
    select revision as payment_id, invoice_no(invoice) + (draw(i, 'typo', 50) = 0)::integer as invoice_no,
        invoice_day(total(0.25) * (i + 1) // ({events} * 0.2)::bigint * ({delivery} = 0)::integer + existing(0.25)) as paid_on,
        (billed(invoice) / (1 + draw(i, 'part', 2)))::decimal(12,2) as amount
    from (select *, id * 5 // 4 as invoice from events(0.2))
) to '{landing}/payments/{name}.csv';
