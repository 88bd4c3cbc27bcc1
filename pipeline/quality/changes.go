package quality

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// An Input is a table as a run leaves it, committed or staged, and as the run found it.
type Input struct {
	incremental.Input
	Before *format.Snapshot
}

// A change is an Input with what the log says has happened to it.
type change struct {
	Input
	comparable     bool // it existed before, with the same columns
	removed, added []format.FileRows
}

func compare(ctx context.Context, in Input) (c *change, err error) {
	c = &change{Input: in}
	c.comparable = in.Before.Exists() && in.Before.ID() == in.Snapshot.ID() &&
		in.Before.Schema().Equal(in.Snapshot.Schema())
	if c.comparable && in.Before != in.Snapshot {
		c.removed, c.added, err = format.Diff(ctx, in.Before, in.Snapshot)
	}
	return c, err
}

func (c *change) none() bool { return c.comparable && len(c.removed)+len(c.added) == 0 }

// small reports whether the changed rows are fewer to look at than the table's.
func (c *change) small() bool {
	if delta := c.delta(); c.comparable && delta != nil { // a file that was rewritten would count whole
		return delta.Rows <= c.Snapshot.NumRows()
	}
	return c.comparable && format.CountRows(c.added)+format.CountRows(c.removed) <= c.Snapshot.NumRows()
}

// delta returns the net change, if that is in memory.
func (c *change) delta() *incremental.Delta {
	if c.Delta != nil && c.Delta.From == c.Before.Bookmark() {
		return c.Delta
	}
	return nil
}

// A part is some rows of a changed table. A row that only moved may be in both addedRows and removedRows.
type part int

const (
	allRows part = iota
	addedRows
	removedRows
	formerRows // all that it had before
)

func (c *change) files(p part) (*format.Snapshot, []format.FileRows) {
	switch p {
	case addedRows:
		return c.Snapshot, c.added
	case removedRows:
		return c.Before, c.removed
	}
	snapshot := c.Snapshot
	if p == formerRows {
		snapshot = c.Before
	}
	all := make([]format.FileRows, len(snapshot.Files()))
	for i, file := range snapshot.Files() {
		all[i].File = file
	}
	return snapshot, all
}

// rows returns a query for a part of a table.
func (e *tableEvaluation) rows(ctx context.Context, c *change, p part) (string, error) {
	s, err := e.session()
	snapshot, files := c.files(p)
	switch delta := c.delta(); {
	case err != nil:
		return "", err
	case len(files) == 0:
		return engine.NoRows(snapshot.Schema()), nil
	case delta != nil && p == addedRows:
		return delta.Added(snapshot.Schema()), nil
	case delta != nil && p == removedRows:
		return delta.Removed(snapshot.Schema()), nil
	}
	return s.Scanner.ScanRows(ctx, snapshot, files)
}

// rowsLike is rows, for a whole table that is about to be matched with the rows of a query on some pairs of columns,
// by an operator. It may leave out those that do not match.
func (e *tableEvaluation) rowsLike(
	ctx context.Context, snapshot *format.Snapshot, columns []string, operator, query string, queryColumns []string,
) (string, error) {
	s, err := e.session()
	if err != nil {
		return "", err
	}
	var options engine.ScanOptions
	for i, name := range columns {
		values := "select " + duckdb.Ident(queryColumns[i]) + " from " + query
		options.Lookups = append(options.Lookups, engine.Lookup{Column: name, Values: values, Equal: operator == "="})
	}
	rows, err := s.Scanner.Scan(ctx, snapshot, options)
	return "(" + rows + ")", err
}

var partNames = []string{allRows: "now", addedRows: "added", removedRows: "removed", formerRows: "before"}

// fill fills a template's placeholders: the given ones, and those named like {child.added} with that part of a table.
func (e *tableEvaluation) fill(
	ctx context.Context, template duckdb.Template, fragments duckdb.Fragments, tables map[string]*change,
) (string, error) {
	all := maps.Clone(fragments)
	for role, table := range tables {
		for p, name := range partNames {
			if hole := role + "." + name; strings.Contains(string(template), "{"+hole+"}") {
				rows, err := e.rows(ctx, table, part(p))
				all[hole] = "(" + rows + ")"
				if err != nil {
					return "", err
				}
			}
		}
	}
	return duckdb.SQL(template, all), nil
}

// aggregate returns the value of the check's scanner over a part of its table. The scan that finds it also serves the
// table's other checks that are going to ask for the same part.
func (e *checkEvaluation) aggregate(ctx context.Context, p part) (sql.NullInt64, error) {
	if _, known := e.scanned[p]; !known {
		sharing := []*checkEvaluation{e}
		for _, other := range e.checks {
			if _, known := other.scanned[p]; other != e && !known && other.wants(p) {
				sharing = append(sharing, other)
			}
		}
		err := e.scan(ctx, sharing, p)
		if isAboutData(err) && len(sharing) > 1 { // it may be another's doing
			err = e.scan(ctx, sharing[:1], p)
		}
		if err != nil {
			return sql.NullInt64{}, err
		}
	}
	return e.scanned[p], nil
}

func (e *checkEvaluation) wants(p part) bool {
	if _, scans := e.check.rule.(scanner); !scans || !e.pending {
		return false
	}
	return e.incremental == (p != allRows) && (p != removedRows || e.Failing > 0)
}

// scan takes no query for checks that the files' statistics decide, as they do most not_null and range checks.
func (e *checkEvaluation) scan(ctx context.Context, checks []*checkEvaluation, p part) error {
	snapshot, files := e.own().files(p)
	var toScan []*checkEvaluation
	for _, each := range checks {
		suspect := each.check.rule.(scanner).fileFilter(snapshot)
		if slices.ContainsFunc(files, func(f format.FileRows) bool { return suspect(f.File) }) {
			toScan = append(toScan, each)
		} else {
			each.scanned[p] = sql.NullInt64{}
		}
	}
	if len(toScan) == 0 {
		return nil
	}
	rows, err := e.rows(ctx, e.own(), p)
	if err != nil {
		return err
	}
	values := make([]sql.NullInt64, len(toScan))
	aggregates := duckdb.Join(toScan, ", ", func(each *checkEvaluation) string { return each.check.rule.(scanner).aggregate() })
	query := "select " + aggregates + " from (" + rows + ") " + duckdb.Ident(e.check.table.Name)
	if err := e.row(ctx, query, pointers(values)...); err != nil {
		return err
	}
	for i, each := range toScan {
		each.scanned[p] = values[i]
	}
	return nil
}
