-- One delivery of change events for each source: {events} in all, to a shop of about {size} events.
--
-- Delivery 0 is the history: nine events in ten create a row, and the rest change or delete one. In each later one,
-- {inserted} of the events create a row, and the rest pick one among the newest {reach} of them.
-- Orders are spread over three years, and each later delivery follows on from the one before.

create macro draw(i, salt, n) as (hash(i, salt, {delivery}) % greatest(n, 1)::ubigint)::bigint;
create macro inserts(share) as ({events} * share * {inserted})::bigint;
create macro existing(share) as
    if({delivery} = 0, 0, ({size} * share * 0.9)::bigint + ({delivery} - 1) * inserts(share));
create macro total(share) as existing(share) + inserts(share);
create macro order_time(id) as timestamp '2023-01-01' + to_seconds((id * 94608000 / ({size} * 0.252))::bigint);

create macro events(share, reach) as table
    select
        i, {delivery} * 10000000000 + i as seq,
        case when i < inserts(share) then 'I' when draw(i, 'op', 10) = 0 then 'D' else 'U' end as op,
        if(op = 'I', existing(share) + i, total(share) - 1 - draw(i, 'id', total(share) * reach)) as id,
        order_time(total(0.28)) as present
    from range(({events} * share)::bigint) r(i);

-- A dimension's rows exist from the start, and change at any time in the history; later, they change now, unless the
-- delivery reaches all the way back.
create macro dimension_time(i, op, present) as case
    when op = 'I' then if({delivery} = 0, timestamp '2022-12-01', present)
    when {reach} = 1 then order_time(draw(i, 'time', total(0.28)))
    else present end;

copy (
    select op, seq, dimension_time(i, op, present) as changed_at, id as customer_id, 'Customer ' || id as name,
        ['consumer', 'corporate', 'home office', 'reseller'][draw(i, 'segment', 4) + 1] as segment,
        ['Kenya', 'Uganda', 'Tanzania', 'Rwanda', 'United States'][draw(i, 'country', 5) + 1] as country
    from events(0.06, 1)
) to '{landing}/customers/{name}.csv';

copy (
    select op, seq, dimension_time(i, op, present) as changed_at, id as product_id, 'Product, model ' || id as name,
        'category ' || draw(i, 'category', 20) as category, (draw(i, 'price', 50000) * 0.01)::decimal(12,2) as list_price
    from events(0.01, 1)
) to '{landing}/products/{name}.csv';

copy (
    select op, seq, present as changed_at, id as store_id, 'Store ' || id as name, 'region ' || id % 8 as region
    from events(0.00005, 1)
) to '{landing}/stores/{name}.csv';

copy (
    select op, seq, if(op = 'I', order_time(id), present) as changed_at, id as order_id,
        hash(id, 'customer') % ({size} * 0.054)::ubigint as customer_id,
        hash(id, 'store') % greatest({size} * 0.000045, 1)::ubigint as store_id, order_time(id) as ordered_at,
        ['web', 'mobile', 'store', 'partner'][(hash(id, 'channel') % 4)::bigint + 1] as channel,
        if(op = 'I', 'placed', ['shipped', 'delivered', 'cancelled'][draw(i, 'status', 3) + 1]) as status
    from events(0.28, {reach})
) to '{landing}/orders/{name}.csv';

copy (
    select op, seq, if(op = 'I', order_time(id * 28 // 65), present) as changed_at, id as line_id,
        id * 28 // 65 as order_id, hash(id, 'product') % ({size} * 0.009)::ubigint as product_id,
        if(draw(i, 'defect', 1000) = 0, -1, draw(i, 'quantity', 5) + 1) as quantity,
        (draw(i, 'price', 50000) * 0.01)::decimal(12,2) as unit_price
    from events(0.65, {reach})
) to '{landing}/lines/{name}.csv';
