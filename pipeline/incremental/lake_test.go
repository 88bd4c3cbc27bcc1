package incremental_test

import (
	"strings"
	"testing"

	"tarn/format"
	"tarn/format/storage"
	"tarn/pipeline/incremental"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/sqltree"
)

// testLake has input tables that a test edits, and models over them.
type testLake struct {
	t       *testing.T
	session *engine.Session
	lake    *catalog.Catalog
	tables  map[string]incremental.Input

	size size
}

// A size is how large a test's small tables are taken to be.
type size int

const (
	medium size = iota // refreshed in part
	large              // through indexes, and with each join cut down first
	small              // taken whole
)

func newLake(t *testing.T) *testLake { return newLakeOf(t, medium) }

func newLakeOf(t *testing.T, size size) *testLake {
	return &testLake{
		t: t, size: size,
		session: enginetest.Session(t, engine.Options{Threads: 1, IndexDir: t.TempDir(), AsIfLarge: size == large}),
		lake:    catalog.Open(storage.Local(t.TempDir()), format.Options{}), tables: map[string]incremental.Input{},
	}
}

func (l *testLake) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *testLake) latest(name string) *format.Snapshot {
	snapshot, err := l.lake.Table(catalog.Silver, name).Latest(l.t.Context())
	l.check(err)
	return snapshot
}

func (l *testLake) set(name string, input incremental.Input) {
	l.tables[name] = input
	l.check(l.session.Scanner.Bind(l.t.Context(), name, input.Snapshot))
}

func (l *testLake) overwrite(name, query string) {
	l.set(name, incremental.Input{Snapshot: enginetest.Overwrite(l.t, l.session, l.latest(name), query)})
}

func (l *testLake) insert(name, query string) {
	l.set(name, incremental.Input{Snapshot: enginetest.Append(l.t, l.session, l.latest(name), query)})
}

// delete offers rowid, to tell copies of a row apart.
func (l *testLake) delete(name, predicate string) {
	predicate = strings.ReplaceAll(predicate, "rowid", engine.PositionColumn)
	l.set(name, incremental.Input{Snapshot: enginetest.Delete(l.t, l.session, l.latest(name), predicate)})
}

type model struct {
	*testLake
	name, query string
	key         []string
	window      *incremental.Window
}

// model builds one.
func (l *testLake) model(name, query string, key ...string) *model {
	l.t.Helper()
	m := &model{testLake: l, name: name, query: query, key: key}
	m.refresh()
	return m
}

// refresh commits a refresh, and requires the table to equal what DuckDB gives for the query as it was written.
func (m *model) refresh() incremental.Result {
	m.t.Helper()
	ctx := m.t.Context()
	job := incremental.MaterializedView{
		SQL: m.query, Key: m.key, Definition: incremental.Definition{incremental.PartQuery: m.query},
		Inputs: map[string]incremental.Input{}, Target: m.latest(m.name), Window: m.window,
	}
	if m.size == medium {
		job = job.InPart()
	}
	tree, err := m.session.Analyzer.Parse(ctx, m.query)
	m.check(err)
	for _, table := range sqltree.Tables(tree) {
		name := sqltree.Fold(sqltree.TableName(table))
		job.Inputs[name] = m.tables[name]
	}
	result, err := job.Refresh(ctx, m.session)
	if err != nil {
		m.t.Fatalf("%s\n%v", m.query, err)
	}
	if result.Tx != nil {
		committed, err := result.Tx.Commit(ctx)
		m.check(err)
		m.set(m.name, incremental.Input{Snapshot: committed, Delta: result.Delta})
	}
	// Sums of floats vary in their last digits with the order of rows.
	columns := duckdb.Join(m.tables[m.name].Snapshot.Schema(), ", ", func(f format.Field) string {
		if f.Type.Kind == format.Double {
			return duckdb.Ident(f.Name) + "::float"
		}
		return duckdb.Ident(f.Name) + "::" + engine.SQLType(f.Type)
	})
	got := enginetest.Rows(m.t, m.session, "select "+columns+" from "+m.name)
	if want := enginetest.Rows(m.t, m.session, "select "+columns+" from ("+m.query+")"); got != want {
		m.t.Fatalf("%s\nkey %v, %s (%s)\ngot  %.600s\nwant %.600s",
			m.query, m.key, result.Strategy, result.Reason, got, want)
	}
	return result
}
