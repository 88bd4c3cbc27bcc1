package quality_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"tarn/format"
	"tarn/format/storage"
	"tarn/pipeline/incremental"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/results"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a table t with some checks, and a table parent.
type fixture struct {
	*testing.T
	session *engine.Session
	lake    *catalog.Catalog
	tables  map[string]*format.Snapshot
	checks  []*quality.Check
}

func newFixture(t *testing.T, header, rows, parentRows string) *fixture {
	dir := t.TempDir()
	f := &fixture{
		T: t, session: enginetest.Session(t, engine.Options{IndexDir: t.TempDir(), AsIfLarge: true}), lake: catalog.Open(storage.Local(dir), format.Options{}),
		tables: map[string]*format.Snapshot{},
	}
	compiler := quality.Compiler{Session: f.session, Tables: map[string]quality.Table{}}
	_ = os.MkdirAll(filepath.Join(dir, "models/gold"), 0o777)
	_ = os.WriteFile(filepath.Join(dir, "tarn.yml"), []byte("name: test"), 0o666)
	_ = os.WriteFile(filepath.Join(dir, "models/gold/t.sql"), []byte("/* tarn"+header+"\n*/ select 1"), 0o666)
	model := must(project.Load(dir)).Models[0]
	for name, query := range map[string]string{"t": rows, "parent": parentRows} {
		f.tables[name] = enginetest.Overwrite(t, f.session, f.empty(name), query)
		compiler.Tables[name] = quality.Table{Name: name, Schema: f.tables[name].Schema(), Key: model.Key}
	}
	var mistakes project.Diagnostics
	if f.checks, mistakes = compiler.Compile(t.Context(), "t", model.File, model.Checks); mistakes != nil {
		t.Fatal(mistakes)
	}
	return f
}

func (f *fixture) empty(name string) *format.Snapshot {
	return must(f.lake.Table(catalog.Gold, name).At(f.Context(), -1))
}

func (f *fixture) append(name, query string) {
	f.tables[name] = enginetest.Append(f, f.session, f.tables[name], query)
}

func (f *fixture) delete(name, predicate string) {
	f.tables[name] = enginetest.Delete(f, f.session, f.tables[name], predicate)
}

func (f *fixture) newEvaluator() *quality.Evaluator {
	evaluator := must(quality.NewEvaluator(f.empty("none")))
	evaluator.ResultsDir = f.TempDir()
	return evaluator
}

// evaluate also reports whether that took a query.
func (f *fixture) evaluate(j *quality.Evaluator, before map[string]*format.Snapshot) (results []quality.Result, queried bool) {
	inputs := map[string]quality.Input{}
	for name, now := range f.tables {
		inputs[name] = quality.Input{Input: incremental.Input{Snapshot: now}, Before: before[name]}
	}
	session := func() (*engine.Session, error) { queried = true; return f.session, nil }
	results = must(j.Evaluate(f.Context(), session, f.checks, inputs))
	j.KeepCommitted(func(table string) *format.Snapshot { return f.tables[table] })
	j.Reported("a run", results)
	return results, queried
}

const everyRowCheck = `
key: [id, part]
checks:
  - not_null: v
  - unique: id
  - range: {column: v, min: 0, max: 9}
  - range: {column: f, min: 0}
  - accepted_values: {column: v, values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
  - expect: v <> 5 or ref <> 5
  - references: {column: ref, to: parent.id}
  - references: {column: ref, to: t.id, name: itself}
  - freshness: {column: at_time, within: 1d}
  - {name: orphans, sql: select t.id from t anti join parent p on p.id = t.ref where t.ref = 2}
  - {name: totals, reconcile: ["select count(*), coalesce(sum(part), 0) from t", "select count(v), count(*) * 0 from t"]}
  - {name: groups, reconcile: ["select v, count(*) from t group by v", "select v, count(*) from t where f >= 0 group by v"]}`

// Whatever the changes, an Evaluator that follows them must agree with one that sees only their outcome, and both with the
// check's own query for its failing rows.
func TestChangedRowsGiveTheAnswerOfAWholeScan(t *testing.T) {
	const row = `select (%s)::bigint as id, (%s)::integer as part, (%s)::integer as v, (%s)::double as f,
		(%s)::bigint as ref, timestamp '2026-01-01' + to_hours(%s) as at_time`
	failed := map[string]int{}
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 0))
		either := func(usual string, odd ...string) string {
			if random.IntN(6) == 0 {
				return odd[random.IntN(len(odd))]
			}
			return usual
		}
		f := newFixture(t, everyRowCheck, fmt.Sprintf(row+" from range(200) r(i)", "i", "0", "i % 5", "i", "i % 9", "i"),
			"select i as id from range(40) r(i)")
		evaluator, before := f.newEvaluator(), f.tables
		for step := range 20 {
			got, _ := f.evaluate(evaluator, before)
			want, _ := f.evaluate(f.newEvaluator(), before)
			for i := range want {
				// The one samples the newest failing rows, and the other any.
				if got[i].Sample != nil && want[i].Sample != nil {
					f.requireAmongFailing(got[i])
					want[i].Sample = got[i].Sample
				}
				if !reflect.DeepEqual(got[i], want[i]) {
					t.Fatalf("seed %d, step %d:\ngot  %+v\nwant %+v", seed, step, got[i], want[i])
				}
			}
			if again, queried := f.evaluate(evaluator, f.tables); queried || !reflect.DeepEqual(again, want) {
				t.Fatalf("seed %d, step %d: with no change, queried = %t and got %+v", seed, step, queried, again)
			}
			for _, result := range got {
				failed[result.Name] += min(int(result.Rows), 1)
			}
			before = maps.Clone(f.tables)
			if random.IntN(3) == 0 {
				f.delete("t", []string{"id >= 200 or id is null", "id % 7 = 1", "id = 200 or ref = 99"}[step%3])
			}
			f.append("t", fmt.Sprintf(row+" from range(2) r(i)",
				either(fmt.Sprint(200+2*step, "+ i"), "null", "200", "i"), either("0", "null"), either("5", "null", "-1", "10"),
				either("0", "'nan'", "-0.5"), either("1", "null", "5", "99", "99"), fmt.Sprint(random.IntN(300))))
			if random.IntN(3) == 0 {
				f.delete("parent", []string{"id = 30", "id = 2"}[step%2])
			}
			if random.IntN(4) == 0 {
				f.append("parent", "select unnest([2, 30, 99])::bigint as id")
			}
		}
	}
	for name, times := range failed {
		if (times == 0 || times == 40) && name != "t.freshness.at_time" {
			t.Errorf("%s failed in %d of 40 steps, so half of it is untested", name, times)
		}
	}
}

func TestAKeptResultIsOnlyACache(t *testing.T) {
	f := newFixture(t, `
checks:
  - reconcile: [select sum(v) from t, select sum(v) from parent]`, "select range as v from range(100)", "select range as v from range(100)")
	evaluator := f.newEvaluator()
	f.evaluate(evaluator, f.tables)
	files := func() []string { return must(filepath.Glob(filepath.Join(evaluator.ResultsDir, "*-0", "*.parquet"))) }
	for _, step := range []struct {
		name, left, right string
		first             func()
		failing           int64
	}{
		{name: "making it", left: "1", right: "1"},
		{name: "refreshing it", left: "2", right: "2"},
		{name: "its files are cut short", left: "3", right: "3", first: func() {
			if len(files()) != 2 {
				t.Fatalf("two versions have the files %v", files())
			}
			for _, path := range files() {
				_ = os.Truncate(path, 10)
			}
		}},
		{name: "it is deleted", left: "4", right: "4", first: func() { _ = os.RemoveAll(evaluator.ResultsDir) }},
		{name: "a difference", left: "5", right: "6", failing: 1},
		{name: "which is made up for", left: "6", right: "5"},
	} {
		if step.first != nil {
			step.first()
		}
		before := maps.Clone(f.tables)
		f.append("t", "select "+step.left+"::bigint as v")
		f.append("parent", "select "+step.right+"::bigint as v")
		if got, _ := f.evaluate(evaluator, before); got[0].Rows != step.failing || got[0].Error != "" {
			t.Errorf("%s: %+v", step.name, got[0])
		}
	}
}

// requireAmongFailing compares a result's count and sample with what its query for the failing rows gives.
func (f *fixture) requireAmongFailing(result quality.Result) {
	for name, snapshot := range f.tables {
		if err := f.session.Scanner.Bind(f.Context(), name, snapshot); err != nil {
			f.Fatal(err)
		}
	}
	query := "select " + duckdb.Idents(result.Sample.Columns) + " from (" + result.SQL + ")"
	failing := must(results.Text(f.Context(), f.session, query, 0)).Rows
	for _, row := range result.Sample.Rows {
		if !slices.ContainsFunc(failing, func(other []*string) bool { return reflect.DeepEqual(row, other) }) {
			f.Fatalf("%s samples a row that does not fail", result.Name)
		}
	}
	if len(failing) != int(result.Rows) || len(result.Sample.Rows) == 0 {
		f.Fatalf("%s counts %d rows and samples %d, of %d", result.Name, result.Rows, len(result.Sample.Rows), len(failing))
	}
}

func TestCounts(t *testing.T) {
	const large = " from range(30000) r(i)" // enough for a bitmap
	for _, c := range []struct {
		check, rows string
		want        int64
	}{
		{"unique: a", "select i - 15000 as a" + large, 0},
		{"unique: a", "select i % 29990 as a" + large, 10},
		{"unique: a", "select nullif(i % 29990, 3) as a" + large, 9},
		{"unique: a", "select null::integer as a" + large, 0},
		{"unique: a", "select if(i < 2, -9223372036854775808, 9223372036854775807 - i)::bigint as a" + large, 1},
		{"unique: [a, b]", "select i // 3 as a, (i % 3 - 1)::tinyint as b" + large, 0},
		{"unique: [a, b]", "select i // 3 as a, i % 2 as b" + large, 10000},
		{"range: {column: a, min: 0.5}", "select unnest([0, 1]) as a", 1},
		{"range: {column: a, max: 1_000}", "select unnest([1000, 1000.01]) as a", 1},
		{"range: {column: a, min: 0.001}", "select unnest([0, 0.01]) as a", 1},
		{"range: {column: a, max: 0.1}", "select unnest([0.1, 0.11])::float as a", 1},
		{"range: {column: a, min: 0}", "select unnest(['inf', '1', 'nan'])::float as a", 1},
		{"range: {column: a, max: 9007199254740992}", "select 9007199254740993 as a", 1},
		{"accepted_values: {column: a, values: [\"it's\", no, '007']}", "select unnest(['it''s', 'no', '007', '7']) as a", 1},
		{"accepted_values: {column: a, values: true}", "select unnest([true, false, null]) as a", 1},
		{"not_null: A", "select unnest([{x: null}, null]::struct(x integer)[]) as a", 1},
		{"expect: a > (select min(id) from parent) -- not the first", "select unnest([1, 2]) as a", 1},
		{"expect: t.a > 1;", "select unnest([1, 2]) as a", 1},
		{"sql: select a, a from t;", "select unnest([1, 2]) as a", 2},
		{"reconcile: [from t, from t order by a desc]", "select unnest([1, 1, null, 2]) as a", 0},
		{"reconcile: [from t, select distinct a from t]", "select unnest(['x', 'x', null, null]) as a", 2},
		{"reconcile: [select sum(a) from t, select 0.3::double]", "select unnest([0.1, 0.2])::double as a", 0},
		{"reconcile: [from t, select 'inf'::double]", "select 1::double as a", 1},
		{"reconcile: {left: from t, right: 'values (100, 50), (101, 70)', within: 2%}", "from (values (101, 71)) v(a, b)", 1},
	} {
		t.Run(c.check, func(t *testing.T) {
			f := newFixture(t, "\nchecks:\n  - "+c.check, c.rows, "select 1 as id")
			if results, _ := f.evaluate(f.newEvaluator(), f.tables); results[0].Rows != c.want || results[0].Error != "" {
				t.Errorf("over %s: got %+v, want %d failing", c.rows, results[0], c.want)
			}
		})
	}
}

func TestStatisticsSettleChecksWithoutAQuery(t *testing.T) {
	f := newFixture(t, `
checks:
  - not_null: [a, b]
  - range: {column: a, min: 0, max: 9}
  - range: {column: b, min: 0}
  - row_count: {min: 10}`, "select i as a, (i / 4)::decimal(9,2) as b from range(10) r(i)", "select 1 as id")
	if results, queried := f.evaluate(f.newEvaluator(), f.tables); queried {
		t.Errorf("took a query: %+v", results)
	}
}

// An acceptance of more rows than it can list holds for exactly those.
func TestAcceptingManyRows(t *testing.T) {
	f := newFixture(t, "\nchecks:\n  - expect: a >= 0", "select -1 - i as a from range(10001) r(i)", "select 1 as id")
	evaluator := f.newEvaluator()
	f.evaluate(evaluator, f.tables)
	evaluator.Request.Checks = []string{f.checks[0].Name}
	for _, step := range []struct {
		row  string
		want quality.Status
	}{{"1", quality.Accepted}, {"2", quality.Accepted}, {"-1", quality.Failed}} {
		before := maps.Clone(f.tables)
		f.append("t", "select "+step.row+"::bigint as a")
		if results, _ := f.evaluate(evaluator, before); results[0].Status != step.want {
			t.Fatalf("after the row %s: %+v", step.row, results[0])
		}
		evaluator.Request = quality.AcceptRequest{}
	}
}
