package silver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tarn/format"
	"tarn/format/storage"
	"tarn/pipeline/project"
	"tarn/pipeline/source/bronze"
	"tarn/pipeline/source/silver"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

// feed is a project with one source, s, whose tables are the views bronze, quarantine and silver.
type feed struct {
	*testing.T
	session *engine.Session
	dir     string
	lake    *catalog.Catalog
	now     time.Time
	project *project.Project
	source  *project.Source
	tables  silver.Tables
}

func newFeed(t *testing.T, session *engine.Session, source string) *feed {
	f := &feed{T: t, session: session, dir: t.TempDir(), now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
	f.lake = catalog.Open(storage.Local(filepath.Join(f.dir, "lake")), format.Options{})
	f.write("tarn.yml", "name: test\n")
	f.define(source)
	return f
}

func (f *feed) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *feed) write(name, text string) {
	path := filepath.Join(f.dir, name)
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(text), 0o644))
	f.now = f.now.Add(time.Second)
	f.must(os.Chtimes(path, f.now, f.now))
}

func (f *feed) define(source string)   { f.write("sources/s.yml", "path: landing\n"+source) }
func (f *feed) land(name, text string) { f.write("landing/"+name, text) }

func (f *feed) commit(table *format.Snapshot, tx *format.Transaction) *format.Snapshot {
	f.Helper()
	if tx == nil {
		return table
	}
	next, err := tx.Commit(f.Context())
	f.must(err)
	return next
}

func (f *feed) latest(layer catalog.Layer, name string) *format.Snapshot {
	table, err := f.lake.Table(layer, name).Latest(f.Context())
	f.must(err)
	return table
}

func (f *feed) run() {
	f.Helper()
	f.must(f.try())
}

func (f *feed) try() error {
	f.Helper()
	ctx := f.Context()
	p, err := project.Load(f.dir)
	if err != nil {
		return err
	}
	f.project, f.source, f.now = p, p.Sources[0], f.now.Truncate(time.Hour).Add(time.Hour)
	t := silver.Tables{
		Bronze: f.latest(catalog.Bronze, "bronze_s"), Events: f.latest(catalog.Silver, f.source.EventsTable()),
		Quarantine: f.latest(catalog.Quarantine, "quarantine_s"),
	}
	tx, _, err := bronze.Ingest(ctx, f.session, p, f.source, t.Bronze, bronze.Run{ID: "run", Time: f.now})
	if err != nil {
		return err
	}
	t.Bronze = f.commit(t.Bronze, tx)
	typed, err := silver.Type(ctx, f.session, p, f.source, t, false)
	if err != nil {
		return err
	}
	t.Events, t.Quarantine = f.commit(t.Events, typed.Events), f.commit(t.Quarantine, typed.Quarantine)
	f.tables = t
	f.must(f.session.Scanner.Bind(ctx, "bronze", t.Bronze))
	f.must(f.session.Scanner.Bind(ctx, "quarantine", t.Quarantine))
	f.must(f.session.Scanner.Bind(ctx, f.source.EventsTable(), t.Events))
	mode, err := silver.Query(f.source, t.Events)
	f.must(err)
	query := "from silver_s"
	if mode != nil {
		query = mode.SQL
		if mode.Rebuild != query && f.rows(query) != f.rows(mode.Rebuild) {
			f.Errorf("the mode's two queries differ:\n%s\n%s", f.rows(query), f.rows(mode.Rebuild))
		}
		f.checkLeftOut(mode, t.Events)
	}
	return f.session.Exec(ctx, "create or replace temp view silver as "+query)
}

// checkLeftOut requires the events that a mode does not leave out to be its rows.
func (f *feed) checkLeftOut(mode *silver.Mode, events *format.Snapshot) {
	if mode.LeftOut == "" {
		return
	}
	rows, err := f.session.Scanner.Scan(f.Context(), events, engine.ScanOptions{Positions: true})
	f.must(err)
	columns := duckdb.Idents(events.Schema().Names()[:events.Schema().Index(bronze.RowColumn)+1])
	kept := fmt.Sprintf("with %[1]s as (%[2]s) select %[3]s from %[1]s where %[4]s not in (%[5]s)",
		f.source.EventsTable(), rows, columns, engine.PositionColumn, mode.LeftOut)
	if got, want := f.rows(kept), f.rows(mode.SQL); got != want {
		f.Errorf("the events that are not left out are\n%s\nbut the mode has\n%s", got, want)
	}
}

func (f *feed) withdraw(id int64, restore bool) {
	table := f.latest(catalog.Bronze, "bronze_s")
	tx, err := bronze.Withdraw(table, []int64{id}, restore, f.now)
	f.must(err)
	f.commit(table, tx)
}

func (f *feed) rows(query string) string {
	f.Helper()
	return enginetest.Rows(f, f.session, query)
}

func (f *feed) expect(query, want string) {
	f.Helper()
	if got := f.rows(query); got != want {
		f.Errorf("%s\ngot  %s\nwant %s", query, got, want)
	}
}

// failing lists the findings that do not pass, as in "max_quarantine=2".
func (f *feed) failing() string {
	findings, err := silver.Findings(f.source, f.tables.Events, false)
	f.must(err)
	var failing []string
	for _, finding := range findings {
		if finding.Rows > 0 {
			failing = append(failing, fmt.Sprintf("%s=%d", strings.TrimPrefix(finding.Name, "silver_s."), finding.Rows))
		}
	}
	return strings.Join(failing, " ")
}
