package quality

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/format/storage"
	"tarn/pipeline/incremental"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// The result of a check's query over large tables is kept as a small table in Evaluator.ResultsDir, and refreshed as a
// model's is. Such a table can only show that a check passes: a failure is always worked out from the tables themselves.
const (
	// keptFrom is the rows that a query reads, times the tables, from which refreshing its result is the quicker way.
	keptFrom = 4_000_000
	// A table is made anew after so many versions, which spares it compaction and vacuum.
	keptVersions = 200
	keptUnused   = 7 * 24 * time.Hour
)

// passesByKeptResults reports whether the check is sure to have no failing row. failing makes the query for those rows
// of its own queries.
func (e *checkEvaluation) passesByKeptResults(
	ctx context.Context, queries []userQuery, failing func(queries []string) string,
) bool {
	if e.evaluator.ResultsDir == "" || !e.incremental || e.Failing > 0 || e.check.personal {
		return false
	}
	texts, dirs := make([]string, len(queries)), []string{}
	for i, q := range queries {
		dir := filepath.Join(e.evaluator.ResultsDir, fmt.Sprint(digest(e.check.Name, e.Digest, engine.MaskKeyID()), "-", i))
		rows, err := e.keptResult(ctx, q, dir)
		if err != nil || rows == "" { // the query itself says what is wrong with it
			_ = os.RemoveAll(dir)
			texts[i] = q.sql
			continue
		}
		texts[i], dirs = rows, append(dirs, dir)
	}
	var count int64
	if len(dirs) > 0 && e.count(ctx, "("+failing(texts)+")", &count) == nil && count == 0 {
		return true
	}
	for _, dir := range dirs {
		_ = os.RemoveAll(dir) // it may be at fault
	}
	return false
}

// keptResult refreshes the table of a query's result, and returns a subquery for its rows. That is empty text if the
// query is quicker to run.
func (e *checkEvaluation) keptResult(ctx context.Context, q userQuery, dir string) (string, error) {
	s, err := e.session()
	if err != nil {
		return "", err
	}
	view, err := e.viewOf(q)
	if err != nil || !s.AsIfLarge() && view.InputRows()*int64(len(view.Inputs)) < keptFrom {
		return "", err
	}
	if view.Target, err = openKeptTable(ctx, dir); err != nil {
		return "", err
	}
	if reason, err := view.RebuildReason(ctx, s, slices.Collect(maps.Keys(view.Inputs))); reason != "" || err != nil {
		return "", err
	}
	refreshed, err := view.Refresh(ctx, s)
	table := view.Target
	if err == nil && refreshed.Tx != nil {
		table, err = refreshed.Tx.Commit(ctx)
	}
	if err != nil {
		return "", err
	}
	rows, err := s.Scanner.Scan(ctx, table, engine.ScanOptions{})
	columns := make([]string, len(q.columns))
	for i, column := range q.columns {
		columns[i] = table.Schema()[i].Name + "::" + column.Type
	}
	now := time.Now()
	return "(select " + strings.Join(columns, ", ") + " from (" + rows + "))",
		errors.Join(err, os.Chtimes(dir, now, now))
}

// viewOf is a query as a view with no target. Its columns get plain names, as their own may not suit a table.
func (e *checkEvaluation) viewOf(q userQuery) (view incremental.MaterializedView, err error) {
	view = incremental.MaterializedView{
		SQL: q.text, Definition: incremental.Definition{incremental.PartQuery: q.text}, Inputs: map[string]incremental.Input{},
	}
	for _, name := range q.reads {
		view.Inputs[name] = e.tables[name].Input.Input
	}
	columns := slices.Clone(q.columns)
	for i := range columns {
		columns[i].Name = fmt.Sprint("c", i)
	}
	view.Schema, err = engine.DeltaSchema(columns)
	view.FullSQL = "from " + q.sql + " result(" + duckdb.Idents(view.Schema.Names()) + ")"
	return view, err
}

func openKeptTable(ctx context.Context, dir string) (*format.Snapshot, error) {
	open := func() (*format.Snapshot, error) {
		return format.NewTable(storage.Local(dir), parquet.Format{}, format.Options{}).Latest(ctx)
	}
	if table, err := open(); err == nil && table.Version() < keptVersions {
		return table, nil
	} else if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return open()
}

// PruneResults removes from ResultsDir the tables that no check has used for long.
func (ev *Evaluator) PruneResults() {
	entries, _ := os.ReadDir(ev.ResultsDir) // whatever is left only takes room
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptUnused {
			_ = os.RemoveAll(filepath.Join(ev.ResultsDir, entry.Name()))
		}
	}
}
