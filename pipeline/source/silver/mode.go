package silver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/pipeline/source/bronze"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// A Mode is the query that makes a source's silver table of its events. It reads them as Source.EventsTable.
type Mode struct {
	// SQL has every window partitioned by the key, so that an incremental refresh can restrict it to some keys.
	SQL string
	// Rebuild gives the same rows, and may be faster over the whole table.
	Rebuild string
	// LeftOut is set if the result is the first columns of some events, and the other columns hold nothing of the source's.
	// It selects the engine.PositionColumn of the other events.
	LeftOut string
	Key     []string // of the result; nil if it has none

	// applied selects the _arrival of each event that is in effect.
	applied string
}

// Query returns a source's mode, given the snapshot of its events table, or nil if that table is silver itself.
func Query(source *project.Source, events *format.Snapshot) (*Mode, error) {
	return duckDB.mode(source, events)
}

func (d dialect) mode(source *project.Source, events *format.Snapshot) (*Mode, error) {
	if isPlain(source) {
		return nil, nil
	}
	e := eventLog{dialect: d, source: source, summary: readSummary(events), schema: events.Schema()}
	if e.Definition == "" {
		return nil, fmt.Errorf("%s has not been built yet", source.EventsTable())
	}
	if slices.Contains(e.Sequence, timeColumn) {
		e.Sequence = logOrder(e.Reranked)
	}
	keyless := len(e.Key) == 0
	if keyless { // a Debezium source has none until its first event comes
		e.Key = []string{arrivalColumn}
	}
	var mode Mode
	switch {
	case keyless && source.Mode == project.Snapshot && source.History == nil:
		mode = e.wholeSnapshot()
	case source.Mode == project.Append:
		mode = e.distinct(e.table())
	case source.History != nil:
		mode = e.history()
	case source.Mode == project.Snapshot:
		mode = e.keyedSnapshot()
	default:
		mode = e.latest()
	}
	if keyless {
		mode.Key = nil
	}
	if mode.Rebuild == "" {
		mode.Rebuild = mode.SQL
	}
	return &mode, nil
}

// eventLog describes an events table to the modes.
type eventLog struct {
	summary
	dialect
	source *project.Source
	schema format.Schema
}

func (e *eventLog) table() string {
	if e.Reranked {
		return ranked(duckdb.Ident(e.source.EventsTable()), e.Key)
	}
	return duckdb.Ident(e.source.EventsTable())
}

// data returns the columns of silver that come from the rows.
func (e *eventLog) data() []string { return e.schema.Names()[:e.schema.Index(bronze.FileColumn)] }

// identity returns expressions in which two values of a column are equal only if they are identical. A float needs
// nothing more unless it is nested, since its cast reads -0.0 as 0.0.
func (e *eventLog) identity(qualifier, name string) []string {
	column, stored := qualifier+duckdb.Ident(name), e.schema[e.schema.Index(name)].Type
	if !stored.Nested() || !engine.HasInexactEquality(engine.SQLType(stored)) {
		return []string{column}
	}
	return []string{column, e.discriminator(column, engine.SQLType(stored))}
}

// order sorts a key's events: a later snapshot, then a higher sequence, then a later arrival is newer.
func (e *eventLog) order(newestFirst bool) string {
	columns := slices.Concat(e.Sequence, []string{arrivalColumn})
	if e.source.Mode == project.Snapshot {
		columns = slices.Insert(columns, 0, loadColumn)
	}
	return duckdb.Join(columns, ", ", func(name string) string {
		if newestFirst {
			return duckdb.Ident(name) + " desc nulls last"
		}
		return duckdb.Ident(name) + " asc nulls first"
	})
}

// fragments returns the fragments that every mode's template may use.
func (e *eventLog) fragments() duckdb.Fragments {
	fragments := duckdb.Fragments{
		"events": e.filled(), "key": duckdb.Idents(e.Key), "newest_first": e.order(true), "oldest_first": e.order(false),
		"columns": duckdb.Idents(append(e.data(), bronze.FileColumn, bronze.RowColumn)),
	}
	maps.Copy(fragments, e.words)
	return fragments
}

// inherit gives a value that Debezium left out the one that the key had before.
const (
	inherit       = `case when array_contains(_unchanged, {name}) then {last_set} else {column} end as {column}`
	inheritSet    = `not (_deleted or coalesce(array_contains(_unchanged, {name}), false))`
	inheritWindow = `over (partition by {key} order by {oldest_first} rows unbounded preceding)`
)

// filled returns the events, with the values that Debezium left out.
func (e *eventLog) filled() string {
	if len(e.Unchanged) == 0 {
		return e.table()
	}
	columns := e.replacing(e.Unchanged, func(name string) string {
		fragments := duckdb.Fragments{
			"name": duckdb.Literal(name), "column": duckdb.Ident(name), "key": duckdb.Idents(e.Key),
			"oldest_first": e.order(false),
		}
		fragments["set"], fragments["window"] = duckdb.SQL(inheritSet, fragments), duckdb.SQL(inheritWindow, fragments)
		fragments["last_set"] = duckdb.SQL(e.lastSet, fragments)
		return duckdb.SQL(inherit, fragments)
	})
	return "(select " + columns + " from " + e.table() + ")"
}

// selecting returns the mode of a template with the placeholder {columns}, and {unless_deleted} if it has deletes in effect.
func selecting(template duckdb.Template, fragments duckdb.Fragments, key []string) Mode {
	mode := Mode{Key: key}
	fragments["unless_deleted"] = "where not _deleted"
	mode.SQL = strings.TrimSpace(duckdb.SQL(template, fragments))
	columns := fragments["columns"]
	fragments["columns"], fragments["unless_deleted"] = arrivalColumn, ""
	mode.applied = duckdb.SQL(template, fragments)
	fragments["columns"], fragments["unless_deleted"] = columns, "where not _deleted"
	return mode
}

// A Tally accounts for every row of a delivery: Rows is the sum of the other three.
type Tally struct {
	Rows, Applied, Superseded, Quarantined int64
}

// Tallies returns the tally of each delivery that silver is made of, by its ID. A row is applied if it is in silver, or
// is a delete that is in effect. There are none while the source's file differs from the one that silver was made with.
func Tallies(
	ctx context.Context, s *engine.Session, p *project.Project, source *project.Source, events *format.Snapshot,
) (map[int64]Tally, error) {
	state := readSummary(events)
	records, err := readRecords(events, state)
	if err != nil || state.Definition != digestWith(source, state.Typing, p.Timezone) { // of whichever version of Tarn typed them
		return nil, err
	}
	applied := map[int64]int64{}
	mode, err := Query(source, events)
	if err == nil && mode != nil {
		if err = s.Scanner.Bind(ctx, source.EventsTable(), events); err == nil {
			var rank, rows int64
			query := "select " + rankOfRow + ", count(*) from (" + mode.applied + ") where _arrival is not null group by 1"
			err = s.Each(ctx, query, func() error {
				applied[rank] = rows
				return nil
			}, &rank, &rows)
		}
	}
	tallies := map[int64]Tally{}
	for id, a := range records {
		t := Tally{Rows: a.Rows, Applied: a.Rows - a.Quarantined, Quarantined: a.Quarantined}
		if mode != nil {
			t.Applied, t.Superseded = applied[a.rank()], t.Applied-applied[a.rank()]
		}
		t.Rows, t.Superseded = t.Rows+a.CutRows, t.Superseded+a.CutRows
		tallies[id] = t
	}
	return tallies, err
}
