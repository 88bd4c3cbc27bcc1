package incremental_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tarn/pipeline/incremental"
)

var (
	cases     = flag.Int("cases", 150, "how many random queries to refresh")
	firstSeed = flag.Int("seed", 0, "the seed of the first")
)

// Every generated query has the integer columns a, b and c, as the tables t1, t2 and t3 do, so any can nest in any.
// $1 and $2 stand for inputs. A key that follows "key:" is unique in the result, unless it is c alone.
var shapes = []string{
	`select a, b + c as b, c from $1 where b > 0 or c is null`,
	`select b as a, a as b, c from $1 key:c`,
	`select a, b, c from $1 where a = 1 union all select b, c, a from $2 key:c`,
	`select * from (from $1 where c = 1 qualify row_number() over (partition by a order by b desc) = 1) where b = 2 key:a`,
	`select x.a, count(*) as b, min(x.b) as c from $1 x anti join $2 y on x.a = y.a and x.b = y.b group by x.a key:a`,
	`select x.a, x.b, y.c from $1 x left join (select a, max(c) as c from $2 group by a) y on x.a = y.a`,
	`select * replace (a % 2 as a) from $1`,
	`select a + 1 as a, b * 2 as z, z - c as c from $1`,
	`select a % 2 as k, sum(b)::int + k as s, s * s - count(*)::int + k as t from $1 group by k`,
	`select a, sum(b) over (partition by a)::int as w, w + w + c as total from $1 qualify total is distinct from 3`,
	`select 7 as a, b, unnest([a, c]) as c from $1`,
	`select x.a, u as b, c from $1 x, unnest([x.b, 1]) v(u)`,
	`select x.a, y.b, x.c from $1 x join $2 y on x.b = y.a`,
	`select a, x.b, y.c from $1 x left join $2 y using (a)`,
	`select a, x.b, y.c from $1 x right join $2 y using (a)`,
	`select x.a, y.a as b, z.c from $1 x left join $2 y on x.b = y.b and y.c > 0 left join t3 z on z.a = y.c`,
	`select x.a, y.b, z.c from $1 x, t2 z, $2 y where x.a = y.a and y.b = z.b and z.c <> 1`,
	`select x.a, z.b, y.c from $1 x left join $2 y on x.a = y.a join t1 z on z.b = coalesce(y.b, 0)`,
	`select x.a, x.b, y.c from $1 x left join $2 y on x.a = y.a where y.b is null`,
	`select x.a, x.b, y.c from $1 x join $2 y on x.a is not distinct from y.a and x.b between y.b and y.c`,
	`select x.a, x.c as b, y.a as c from $1 x left join $2 y on x.b >= y.b and x.b < y.c`,
	`select x.a, x.c as b, z.a as c from $1 x join $2 y on x.a = y.a left
		 join t3 z on z.a = x.b and y.c > z.b and z.c > y.c`,
	`select x.a, y.b, z.a as c from $1 x join t1 y on x.c = y.a left
		 join $2 z on z.a = y.b and y.c between z.b and z.c`,
	`select x.a, y.b, x.c from (select a, min(b) as b, max(c) as c from $1 group by a) x left join $2 y on y.a = x.b`,
	`select x.b as a, y.c as b, z.c from t1 x, $1 y, $2 z, t2 w where x.a = y.a and y.b = z.a and z.b = w.b`,
	`select x.a, x.b, y.c from (from $1 where a = 1) x cross join (from $2 where b = 2) y`,
	`select x.a, y.b, x.c + y.c as c from t1 x join t1 y on x.b = y.a`,
	`select a, x.b, y.c from $1 x full join $2 y using (a)`,
	`select x.a, y.b, z.c from $1 x join t1 y on x.b = y.a full join $2 z on z.a = x.a and z.b > y.c where z.c is distinct from 1`,
	`select a, x.b, z.c from $1 x full join t2 y using (a) full join $2 z using (a) anti join t3 w on w.b = y.b and w.c = x.c`,
	`select a, sum(x.b)::int as b, count(y.c)::int as c from $1 x full join $2 y using (a) group by a key:a`,
	`select a, x.b, y.c from (select a, max(b) as b from $1 group by a) x
		 full join (select a, min(c) as c from $2 group by a) y using (a)`,
	`select * from $1 x semi join $2 y on x.a = y.b`,
	`select * from $1 x anti join $2 y on x.a = y.b and x.c < y.c`,
	`select x.a, x.b, y.c from $1 x asof left join (select a, b, max(c) as c from $2 group by all)
		 y on x.a = y.a and x.b >= y.b`,
	`select a, b, y.c from $1 x asof join (select a, b, sum(c)::int as c from $2 group by 1, 2) y using (a, b)`,
	`select * from $1 x where exists (from $2 y where y.a = x.b and y.c > 0)`,
	`select * from $1 x where not exists (select 1 from $2 y where y.a = x.a and y.b <> x.b)`,
	`select * from $1 where a in (select b from $2 where c is not null)`,
	`select * from $1 where a not in (select b from $2 where c = 1)`,
	`select * from $1 where (a, b) in (select b, c from $2)`,
	`select a, b, ((a, c) not in (select b, a from $2 where c = 1))::int as c from $1`,
	`select a, b, (select y.b from $2 y where y.a = x.a order by y.c, y.b limit 1 offset 0) as c from $1 x`,
	`select a, b, (c in (select a from $2 where b = 2))::int as c from $1`,
	`select a, b, (select sum(y.c)::int from $2 y where y.a = x.a) as c from $1 x`,
	`select * from $1 x where c >= (select avg(y.c) from $2 y join t3 z on y.b = z.b where y.a = x.a)`,
	`with w as (select * from $1 where c is not null) select x.a, y.b, x.c from w x join w y on x.b = y.a`,
	`with t1(c, b, a) as (from $1), v as (from t1 where a <> 1) select a, b, c from v`,
	`select a, b, c from $1 union all select c, a, b from $2`,
	`select a, 1 as b, c from $1 union all select b::bigint, 2, null from $2`,
	`select a, b, c from $1 union select a, b, 0 from $2`,
	`select a, b, 0 as c from $1 except all select b, a, 0 from $2`,
	`select a, b, 0 as c from $1 intersect select a, c, 0 from $2`,
	`select a, sum(b)::int as b, count(*)::int as c from $1 group by a key:a`,
	`select a, b, count(distinct c)::int as c from $1 group by all having count(*) > 1 key:a,b`,
	`select a % 2 as a, min(b) as b, median(c)::int as c from $1 where b <> 2 group by 1 key:a`,
	`select a, sum(b - 1) as b, max(c) filter (b <> 2) as c from $1 group by a key:a`,
	`select a, coalesce(sum(b - 1), 0) as b, coalesce(sum(c) filter (b = 2), 0)::int as c from $1 group by a key:a`,
	`select a, min(b) as b, sum(distinct c) as c from $1 where b is distinct from 3 group by a key:a`,
	`select y.b as a, count(distinct x.c) as b, sum(y.c - 2) filter (x.b > 0) as c
		 from t1 x left join $2 y on x.a = y.a group by 1 key:a`,
	`select a, count(distinct b) as b, min(c) as c from $1 where c is distinct from 1 group by a key:a`,
	`select a, b, sum(c / 2)::int as c from $1 group by all key:a,b`,
	`select a, b, sum(c * 0.5)::int as c from $1 group by all key:a,b`,
	`select a, b, c from $1 group by all key:a,b,c`,
	`select max(b) as a, count(c)::int as b, min(c) as c from $1 group by a`,
	`select y.a, sum(x.b)::int as b, count(y.c)::int as c from $1 x left join $2 y on x.b = y.b group by all key:a`,
	`select x.a, y.b, sum(x.c)::int as c from $1 x join $2 y on x.a = y.a
		 group by x.a, y.b having sum(x.c) > 1 key:a,b`,
	`select a, max(b) as b, min(c) as c from $1 group by a having b > 1 key:a`,
	`select distinct a, b, c % 2 as c from $1 key:a,b,c`,
	`select distinct on (a) a, b, c from $1 order by a, b desc nulls first, c key:a`,
	`select a, b, sum(c) over (partition by a order by b)::int as c from $1`,
	`select a, rank() over (partition by a, c order by b)::int as b, count(*) over (partition by a)::int as c from $1`,
	`select * from $1 qualify row_number() over (partition by a order by b desc, c) = 1 key:a`,
	`select a, b, lag(sum(c)) over (partition by a order by b)::int as c from $1 group by a, b key:a,b`,
	`select x.a, x.b, y.c from $1 x
		 join (from $2 qualify dense_rank() over (partition by a order by b) = 1) y on x.b = y.a`,
	`select a + 10 as a, b, c from (select a, max(b) as b, min(c) as c from $1 group by a) key:a`,
}

// totals are refreshed only as the whole of a query, and over tables.
var totals = []string{
	`select count(*) as a, sum(b::int - 1) as b, max(c) as c from t1 where a is distinct from '2'`,
	`select count(distinct x.a) as a, min(y.b) as b, sum(x.c::int) filter (y.c = '1') as c from t2 x left join t3 y on x.b = y.a`,
	`select count(distinct a) as a, sum(c::int * 0.5)::int as b from t3`,
	`select coalesce(sum(a::int - 1), 0) as a from t2 where b = '1'`,
}

// generate returns a query, and its key if it has one.
func generate(random *rand.Rand, depth int) (query string, key []string) {
	query, keyList, keyed := strings.Cut(shapes[random.IntN(len(shapes))], " key:")
	if keyed && random.IntN(4) > 0 {
		key = strings.Split(keyList, ",")
	}
	for _, placeholder := range []string{"$1", "$2"} {
		input := fmt.Sprintf("t%d", 1+random.IntN(3))
		if depth > 0 && random.IntN(2) == 0 {
			inner, _ := generate(random, depth-1)
			input = "(select * from (" + inner + ") q(a, b, c))"
		}
		query = strings.ReplaceAll(query, placeholder, input)
	}
	return query, key
}

var smallNumbers = []string{"null", "0", "1", "2", "3", "1", "2"}

func randomRows(random *rand.Rand, n int, values []string, sqlType string) string {
	value := func() string { return values[random.IntN(len(values))] + "::" + sqlType }
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%s, %s, %s)", value(), value(), value())
		if i > 0 && random.IntN(5) == 0 {
			rows[i] = rows[i-1]
		}
	}
	return "from (values " + strings.Join(rows, ", ") + ") v(a, b, c)"
}

func TestIncrementalEqualsRebuilt(t *testing.T) {
	for first := *firstSeed; first < *firstSeed+*cases; first += perLake {
		t.Run(fmt.Sprint("seed ", first), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(first), 0))
			l := newLakeOf(t, []size{large, medium, large, medium, large, small}[first/perLake%6])
			sqlType := []string{"int", "int", "varchar"}[random.IntN(3)]
			rows := func(n int) string { return randomRows(random, n, smallNumbers, sqlType) }
			for _, name := range []string{"t1", "t2", "t3"} {
				l.overwrite(name, rows(8))
			}
			models := make([]*model, perLake)
			for i := range models {
				query, key := generate(random, random.IntN(3))
				for sqlType == "varchar" && l.session.Exec(t.Context(), "describe "+query) != nil {
					query, key = generate(random, random.IntN(2))
				}
				models[i] = l.model(fmt.Sprint("m", i), query, key...)
			}
			for i, query := range totals {
				models = append(models, l.model(fmt.Sprint("total", i), query))
			}
			for range batches {
				for range 1 + random.IntN(3) {
					name := fmt.Sprintf("t%d", 1+random.IntN(3))
					kind := random.IntN(3) // insert, delete, or both, which is an update
					if kind > 0 {
						l.delete(name, fmt.Sprintf("%c is not distinct from %s and (rowid + %d) %% 3 > 0",
							'a'+random.IntN(3), []string{"null", "0", "1", "2"}[random.IntN(4)], random.IntN(3)))
					}
					if kind != 1 {
						l.insert(name, rows(1+random.IntN(3)))
					}
				}
				refreshInPart(t, models)
			}
		})
	}
}

const batches, perLake = 3, 10

func refreshInPart(t *testing.T, models []*model) {
	t.Helper()
	for _, m := range models {
		if result := m.refresh(); result.Strategy == incremental.Full {
			t.Errorf("%s\nwas rebuilt: %s (%v)", m.query, result.Reason, result.FallbackCause)
		}
	}
}
