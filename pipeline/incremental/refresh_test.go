package incremental_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/warehouse/engine/enginetest"
)

// Each query is refreshed after one batch of changes to sales. The result must equal a rebuild, as always, and have
// been reached in the way that the case says.
func TestStrategies(t *testing.T) {
	t.Parallel()
	cases := []struct{ query, key, want string }{
		{`select * from sales limit 1000`, "", "it has LIMIT"},
		{`select * from sales full join shops using (shop)`, "", ""},
		{`select *, (from range(id, id + 1)) as n from sales full join shops using (shop)`, "", "a FULL JOIN"},
		{`select o.name, s.id, h.shop from shops o, sales s full join shops h on s.id = h.shop + 4`, "", "after a comma"},
		{`select o.name, s.id, h.shop from shops o join (sales s full join shops h on s.id = h.shop + 4) on o.shop <= h.shop`,
			"", "a join in parentheses"},
		{`select o.name, s.id from shops o join (shops h join shops i using (shop)) on o.shop = h.shop
		  full join sales s on s.id = o.shop`, "", "a join in parentheses"},
		{`select o.name, s.id, h.shop from sales s full join shops h on s.id = h.shop + 4, shops o`, "", ""},
		{`select count(*) as n, sum(id) as ids, min(day) as since from sales`, "", ""},
		{`select count(*) as n, sum(id / 3) as thirds from sales`, "", "an aggregate over all rows"},
		{`select avg(id) as mean from sales`, "", "an aggregate over all rows"},
		{`select shop, sum(amount) as total from sales group by rollup (shop)`, "", "grouping sets"},
		{`select id, rank() over (order by amount) as r from sales`, "", "a window without PARTITION BY"},
		{`select id from sales where amount > (select avg(amount) from sales)`, "", "bears on every row"},
		{`select id from sales where random() < 2`, "", "random(), which gives another value each time"},
		{`select count(*) as n from sales group by note collate nocase`, "", "a COLLATE"},
		{`select len(l) as n from (select list(id) as l from sales group by shop)`, "", "list() without an ORDER BY"},
		{`select "(id + 1)" as next from (select id + 1 from sales)`, "", "Tarn cannot follow what (id + 1) refers to"},
		{`pivot sales on shop in (0, 1) using sum(amount) group by day`, "", "PIVOT"},
		{`select shop, first(id) as latest from (from sales order by id desc) group by shop`,
			"shop", "over a sorted subquery"},
		{`select distinct on (shop) shop, id from (from sales order by id desc)`, "shop", "over a sorted subquery"},
		{`select id, lag(id) over (partition by shop) as n from (from sales order by id desc)`,
			"", "over a sorted subquery"},
		{`select shop, count(s.*) as n from shops left join sales s using (shop) group by shop`, "", "count(TABLE.*)"},
		{`select * from (from sales using sample 100% (bernoulli) limit 99), (from shops limit 9) s(s)`,
			"", "a sample"},
		{`select shop, max(id) as top, (select count(*) from sales where id < top) as n from sales group by shop`,
			"", "reads the outer row"},

		// What cannot be followed does no harm where it reads nothing that changed.
		{`with recursive days(day) as (select date '2026-03-01' union all select day + 1
		 from days where day < '2026-03-09')
		  select day, count(id) as n from days left join sales using (day) group by day`, "day", ""},
		{`select id, top from sales, (select max(shop) as top from shops)`, "id", ""},

		{`select shop, avg(amount / 7) as mean, len(list(id)) as n from sales group by shop`, "shop", ""},
		{`select 'sales' as kind, avg(amount / 3) as mean from sales group by shop having shop = 1
		  union all select 'shops', avg(shop) from shops`, "kind", ""},
		{`select day::varchar as label, sum(amount / 3) as total from sales group by day`, "label", ""},
		{`select note from sales union all select shop from shops`, "", ""},
		{`select struct_pack(id, shop) as pair, [nullif(shop, 1)] as list, count(*) as n from sales group by all`,
			"pair", ""},
		{`select s as whole, note.upper() as loud, list_transform([1], lambda id: id + s.id) as l from sales s`,
			"", ""},
		{`select shop, max(columns('^(id|amount)$')) as "top_\1" from sales group by shop`, "shop", ""},
		{`select * exclude (note) rename (id as sale) from sales natural join shops`, "sale", ""},
		{`select id, '{"a": 1}' -> 'a' as j, 'it''s, ''x'', ' || note as quoted from sales`, "id", ""},
		{`select note::enum('x', 'Y', 'y') as kind, sum(id) as total from sales group by all`, "kind", ""},
		{`select id // 8 as part, count(*) as n from sales group by all having part > 0`, "", ""},
		{`select id // 8 as id, count(*) as n from sales group by 1
		  qualify rank() over (partition by id // 8 order by n) = 1 and id // 8 < 2`, "id", ""},
		{`select shop, (select id
		 from sales s where s.shop = h.shop order by day desc, id limit 1) as latest from shops h`, "", ""},
		{`select shop, (select sum(id) from sales s where s.shop = h.shop limit 1 offset 0) as total from shops h`,
			"", ""},
		{`select date_trunc('week', day)::date as week, sum(id) as total from sales where id < 50 group by all`,
			"week", ""},
		{`select date_trunc('month', day) as month, sum(id) as total from sales group by all`, "month", ""},
		{`select seen::date as day, count(*) as n from visits group by all`, "day", ""},
		{`select id from sales where shop = any([id, 2])`, "id", ""},
		{`select code, count(*) as n from (select note as code from sales union all select id from sales
		  union all select null from sales union all select 'none' from sales) group by code`, "code", ""},
		{`with numbers as (select id as n from sales union all select amount from sales)
		  select n from numbers union select note from sales`, "", ""},
		{`select replace(note, 'x', '1')::int as n, count(name) as k from sales join shops using (shop)
		  where note = 'x' group by 1`, "n", ""},
	}
	l := newLake(t)
	l.overwrite("shops", `select range::int as shop, 'shop ' || range as name from range(3)`)
	l.overwrite("sales", `select range::int as id, (range % 3)::int as shop,
		 date '2026-03-01' + (range % 7)::int as day,
		(range * 1.25)::decimal(9,2) as amount, ['x', 'Y', 'y', null][range % 4 + 1] as note from range(40)`)
	for _, day := range []string{"2026-03-01", "2026-03-05", "2026-03-09"} {
		write := l.overwrite
		if l.latest("visits").Exists() {
			write = l.insert
		}
		write("visits", `select timestamptz '`+day+`' + to_hours(range) as seen from range(48)`)
	}
	models := make([]*model, len(cases))
	for i, c := range cases {
		models[i] = l.model(fmt.Sprint("m", i), c.query, strings.Fields(c.key)...)
	}
	l.insert("visits", `select timestamptz '2026-03-06 23:59:00' as seen`)
	l.delete("sales", "id in (4, 7)")
	l.insert("sales", `from (values (7, 1, date '2026-03-09', 3.10, 'x'), (50, null, null, null, null))
		 v(id, shop, day, amount, note)`)
	for i, c := range cases {
		result := models[i].refresh()
		if (result.Strategy == incremental.Incremental) != (c.want == "") || !strings.Contains(result.Reason, c.want) {
			t.Errorf("%s\n%s: %s (%v)\nwant %q", c.query, result.Strategy, result.Reason, result.FallbackCause, c.want)
		}
	}
}

func TestOnlyDifferingRowsAreWritten(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.overwrite("t", `select range as id, range % 1000 as bucket, 'unused' as note from range(60000)`)
	rebuilt := l.model("rebuilt", `select id, bucket from t limit 1000000`)
	downstream := l.model("downstream", `select bucket, count(*) as n from rebuilt group by bucket`, "bucket")

	l.delete("t", "id < 3")
	l.insert("t", `from (values (0, 0, 'edited'), (1, 5, 'moved')) v(id, bucket, note)`)
	for _, joinStep := range []struct {
		model          *model
		strategy       incremental.Strategy
		added, removed int64
	}{
		{rebuilt, incremental.Full, 1, 2},
		{downstream, incremental.Incremental, 3, 3},
		{downstream, incremental.Unchanged, 0, 0},
	} {
		got := joinStep.model.refresh()
		if got.Strategy != joinStep.strategy || got.Added != joinStep.added || got.Removed != joinStep.removed {
			t.Errorf("%s: %s +%d -%d", joinStep.model.name, got.Strategy, got.Added, got.Removed)
		}
	}
	if first := l.latest("rebuilt").Files()[0]; first.NumRecords() != 60000 || first.NumDeleted() != 2 {
		t.Errorf("the large file was rewritten: %+v", first)
	}

	l.overwrite("t", `select range as id, 0::bigint as bucket, 'all new' as note from range(60000, 200000)`)
	l.insert("t", `select -1 as id, 0::bigint as bucket, '' as note`)
	rebuilt.refresh()
	if got := downstream.refresh(); !strings.Contains(got.Reason, "a rebuild is quicker") {
		t.Errorf("after most rows changed: %s, %s", got.Strategy, got.Reason)
	}
}

func TestATableThatIsOutOfStepIsRebuilt(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.overwrite("t", `select range as id from range(5)`)
	m := l.model("m", `select id * 2 as twice from t`)
	l.delete("m", "twice = 4")
	l.delete("t", "id = 2 or id = 3")
	if got := m.refresh(); got.Strategy != incremental.Full || got.FallbackCause == nil {
		t.Errorf("%s: %s", got.Strategy, got.Reason)
	}
}

func TestAWindowIsRecomputed(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.overwrite("t", `select date '2026-03-01' + range::int % 3 as day, range as n from range(9)`)
	m := l.model("m", `select day, sum(n) as total from t group by day`, "day")
	l.delete("m", "day = '2026-03-02'")
	l.insert("t", `from (values (date '2026-03-02', 100), (date '2026-03-03', 200)) v(day, n)`)
	day := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	m.window = &incremental.Window{Column: "day", From: day, To: day.AddDate(0, 0, 1)}
	m.refresh()
	if got := enginetest.Rows(t, l.session, "from m"); got != "2026-03-01 9; 2026-03-02 112; 2026-03-03 215" {
		t.Error(got)
	}
	if again := m.refresh(); again.ChangesRows() {
		t.Errorf("a second time: +%d -%d", again.Added, again.Removed)
	}
}

func TestAViolatedKeyIsMendedIncrementally(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.overwrite("t", `from (values ('a', 1), ('A', 2), ('b', 3)) v(code, n)`)
	m := l.model("m", `select upper(code) as code, n from t`, "code")
	l.delete("t", "n = 2")
	if got := m.refresh(); got.Strategy != incremental.Incremental || got.Removed != 1 {
		t.Errorf("%s -%d: %s", got.Strategy, got.Removed, got.Reason)
	}
}

func TestCTEsThatMultiplyAreRebuilt(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.overwrite("t", `select range as id from range(3)`)
	ctes := []string{"with c0 as (from t)"}
	for i := range 30 {
		ctes = append(ctes, fmt.Sprintf("c%d as (select id from c%d a join c%[2]d b using (id))", i+1, i))
	}
	m := l.model("m", strings.Join(ctes, ", ")+" from c30")
	l.delete("t", "id = 1")
	if got := m.refresh(); !strings.Contains(got.Reason, "too many times over") {
		t.Errorf("%s: %s", got.Strategy, got.Reason)
	}
}

func TestFloatsAreComparedCloselyAtAnyDepth(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for i, shape := range []string{"$", "{'n': 1, 'x y': $}", "[null, $]", "[[{'x': [$]}], null]", "map {'k': $}"} {
		with := func(value string) *format.Snapshot {
			name := fmt.Sprint("t", i)
			l.overwrite(name, "select "+strings.ReplaceAll(shape, "$", value+"::double")+" as v")
			return l.latest(name)
		}
		stored := with("1")
		for value, equal := range map[string]bool{"1.000000000001": true, "1.001": false, "null": false} {
			mismatch, err := incremental.Compare(t.Context(), l.session, stored, with(value))
			l.check(err)
			if (mismatch == nil) != equal {
				t.Errorf("%s with 1 and with %s: %+v", shape, value, mismatch)
			}
		}
	}
}
