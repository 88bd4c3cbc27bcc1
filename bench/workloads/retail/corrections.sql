-- {events} corrections to rows from anywhere in the history, which `tarn generate` does not make: it changes only the
-- last month's orders. They outrank every event of the generator's.

create macro sample(source, share) as table
    select * replace ('U' as op, {delivery} * 1000000000000 + seq::bigint as seq)
    from read_csv('{landing}/' || source || '/000001*.csv', all_varchar = true, union_by_name = true)
    where op = 'I'
    order by hash(seq, {delivery})
    limit greatest({events} * share, 1)::bigint;

copy (
    select * replace (if(hash(seq) % 10 = 0, 'D', op) as op, quantity::integer + 1 as quantity)
    from sample('order_lines', 0.6)
    where quantity not like '%.%' and quantity::integer > 0 and unit_price::decimal >= 0
) to '{landing}/order_lines/corrections_{delivery}.csv';

copy (
    select * replace (if(hash(seq) % 3 = 0, 'cancelled', 'delivered') as status)
    from sample('orders', 0.3)
    where order_id::bigint < 900000000
) to '{landing}/orders/corrections_{delivery}.csv';

copy (
    select * replace (committed_at::timestamp + interval 3 day as committed_at, 'Business' as segment)
    from sample('customers', 0.1)
    where customer_id is not null
) to '{landing}/customers/corrections_{delivery}.csv';
