-- One delivery of JSON Lines for each source: {events} in all, to a parcel carrier of about {size} events.
--
-- Delivery 0 is the history: nine documents in ten describe a new shipment or customer, and the rest an old one.
-- In each later one, {inserted} of the events belong to new shipments, and the rest to one among the newest {reach}.
-- Shipments are spread over three years. Their keys are random, so nothing about a key says how old it is.

create macro draw(i, salt, n) as (hash(i, salt, {delivery}) % greatest(n, 1)::ubigint)::bigint;
create macro trait(id, salt, n) as (hash(id, salt) % greatest(n, 1)::ubigint)::bigint;
create macro one_of(id, salt, choices) as choices[trait(id, salt, len(choices)) + 1];
create macro inserts(share) as ({events} * share * {inserted})::bigint;
create macro existing(share) as
    if({delivery} = 0, 0, ({size} * share * 0.9)::bigint + ({delivery} - 1) * inserts(share));
create macro total(share) as existing(share) + inserts(share);
create macro booking_time(id) as timestamp '2023-01-01' + to_seconds((id * 94608000 / ({size} * 0.315))::bigint);
create macro iso(t) as strftime(t, '%Y-%m-%dT%H:%M:%SZ');
create macro guid(kind, id) as md5(kind || id)::uuid::varchar;
create macro customer_key(id) as 'cus_' || left(md5('customer' || id), 14);
create macro cents(n) as (n * 0.01)::decimal(12,2);
create macro place(id, salt) as {
    name: 'Contact ' || trait(id, salt || 'name', 100000), street: trait(id, salt || 'street', 400) || ' Harbour Road',
    city: 'City ' || trait(id, salt, 120), postcode: lpad(trait(id, salt || 'code', 99999)::varchar, 5, '0'),
    country: ['DE', 'FR', 'NL', 'PL', 'ES', 'IT'][trait(id, salt, 120) % 6 + 1]
};

create macro events(share) as table
    select
        i, {delivery} * 10000000000 + i as revision, i < inserts(share) as is_new,
        if(is_new, existing(share) + i, total(share) - 1 - draw(i, 'id', total(share) * {reach})) as id
    from range(({events} * share)::bigint) r(i);

copy (
    select customer_key(id) as customer_id, revision, 'Trader ' || id || ' GmbH' as name,
        ['free', 'standard', 'plus', 'enterprise'][draw(i, 'plan', 4) + 1] as plan,
        one_of(id, 'industry', ['fashion', 'books', 'food', 'parts', 'pharmacy', 'toys']) as industry,
        {email: 'post@trader' || id || '.example', country: one_of(id, 'country', ['DE', 'FR', 'NL'])} as contact
    from events(0.02)
) to '{landing}/customers/{name}.jsonl' (format json);

copy (
    select guid('shipment', id) as shipment_id, revision,
        customer_key(trait(id, 'customer', {size} * 0.018)) as customer_id,
        'TRK' || trait(id, 'tracking', 1e12) as tracking_number, 'PO-' || trait(id, 'reference', 1e7) as reference,
        if(is_new, 'booked', ['in_transit', 'delivered', 'returned', 'cancelled'][draw(i, 'status', 4) + 1]) as status,
        one_of(id, 'service', ['economy', 'standard', 'express']) as service,
        one_of(id, 'carrier', ['road', 'rail', 'air', 'partner']) as carrier,
        one_of(id, 'channel', ['api', 'web', 'import']) as channel, iso(booking_time(id)) as booked_at,
        iso(booking_time(if(is_new, id, total(0.35)))) as updated_at,
        booking_time(id)::date + 1 + trait(id, 'promise', 5)::integer as promised_on,
        place(id, 'from') as origin, place(id, 'to') as destination,
        {
            kind: one_of(id, 'kind', ['box', 'envelope', 'tube', 'pallet']), pieces: 1 + trait(id, 'pieces', 3),
            weight_kg: if(draw(i, 'defect', 1000) = 0, -1, cents(10 + trait(id, 'weight', 3000))),
            size_cm: {length: 10 + trait(id, 'l', 90), width: 10 + trait(id, 'w', 50), height: 1 + trait(id, 'h', 50)}
        } as parcel,
        {
            currency: 'EUR', freight: cents(400 + draw(i, 'freight', 4000)), fuel: cents(trait(id, 'fuel', 300)),
            insurance: if(trait(id, 'insured', 5) = 0, cents(trait(id, 'insurance', 900)), null),
            tax: cents(trait(id, 'tax', 800)), discount: cents(trait(id, 'discount', 4) * 50)
        } as charges,
        cents(trait(id, 'value', 90000)) as declared_value, one_of(id, 'terms', ['DAP', 'DDP', 'EXW']) as incoterm,
        trait(id, 'signature', 4) = 0 as needs_signature, trait(id, 'fragile', 9) = 0 as is_fragile,
        trait(id, 'return', 20) = 0 as is_return, draw(i, 'attempts', 3) as attempts,
        (trait(id, 'co2', 100000) / 997)::double as co2_kg,
        if(trait(id, 'note', 4) = 0, 'Leave with "reception", door ' || trait(id, 'door', 90), null) as instructions,
        ['b2c', 'priority', 'green'][:trait(id, 'tags', 3) + 1] as tags
    from events(0.35)
) to '{landing}/shipments/{name}.jsonl' (format json);

copy (
    select guid('scan', revision) as scan_id, guid('shipment', shipment) as shipment_id,
        iso(booking_time(shipment) + to_seconds(draw(i, 'delay', 400000))) as scanned_at,
        ['picked_up', 'sorted', 'loaded', 'out_for_delivery', 'delivered'][draw(i, 'kind', 5) + 1] as kind,
        {code: 'HUB-' || draw(i, 'hub', 60), lat: 45 + draw(i, 'hub', 60) / 8, lon: draw(i, 'hub', 60) / 4} as hub,
        {id: 'dev-' || draw(i, 'device', 5000), battery: draw(i, 'battery', 101)} as device,
        if(draw(i, 'exception', 50) = 0, 'damaged label', null) as exception
    from (
        select *, if(is_new, id * 35 // 63, total(0.35) - 1 - draw(i, 'shipment', total(0.35) * {reach})) as shipment
        from events(0.63)
    )
) to '{landing}/scans/{name}.jsonl' (format json);
