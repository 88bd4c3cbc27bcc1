package incremental

import (
	"context"
	"fmt"
	"strings"

	"tarn/format"
	"tarn/warehouse/engine"
)

// A Mismatch is how a stored table differs from what it should be.
type Mismatch struct {
	Columns        string // if they differ; then nothing more is known
	Missing, Extra int64
	// Rows is a query for those rows. Its first column, "problem", says which of the two each is.
	Rows string
}

// Verify rebuilds the job's table and compares the stored one with that. It returns nil if they agree, and commits
// nothing.
func (j Job) Verify(ctx context.Context, s *engine.Session) (*Mismatch, error) {
	scratch := j.Target.Begin("VERIFY")
	defer scratch.Discard(ctx)
	fresh, err := j.stageWhole(ctx, s, scratch)
	if err != nil {
		return nil, err
	}
	return Compare(ctx, s, j.Target, fresh)
}

// A sum of floats varies in its last digits with the order of its rows. So rows that differ only in floats are paired
// off in order, and a pair that is this close counts as equal.
var floatTolerance = map[format.Kind]string{format.Double: "1e-9", format.Float: "1e-4"}

const mismatchedRows = `
	with extra as (select *, row_number() over ({pairing}) as __tarn_pair from ({removed})),
	missing as (select *, row_number() over ({pairing}) as __tarn_pair from ({added}))
	select 'missing' as __tarn_problem, missing.* exclude (__tarn_pair) from missing anti join extra on {alike}
	union all
	select 'extra', extra.* exclude (__tarn_pair) from extra anti join missing on {alike}`

const closeFloats = `(
	extra.{column} is not distinct from missing.{column} or isfinite(extra.{column}) and isfinite(missing.{column}) and
	abs(extra.{column}::double - missing.{column}) <= {tolerance} * greatest(1, abs(extra.{column})))`

// Compare returns nil if stored has the columns and rows of fresh.
func Compare(ctx context.Context, s *engine.Session, stored, fresh *format.Snapshot) (*Mismatch, error) {
	schema := stored.Schema()
	if !schema.Equal(fresh.Schema()) {
		describe := func(f format.Field) string { return f.Name + " " + engine.SQLType(f.Type) }
		return &Mismatch{Columns: fmt.Sprintf("it has (%s), and should have (%s)",
			engine.Join(schema, ", ", describe), engine.Join(fresh.Schema(), ", ", describe))}, nil
	}
	d, err := compare(ctx, s, stored, fresh)
	if err != nil || d.Rows == 0 {
		return nil, err
	}
	exact, floats, alike := []string{"true"}, []string{"true"}, []string{"extra.__tarn_pair = missing.__tarn_pair"}
	for _, field := range schema {
		column := engine.Ident(field.Name)
		if tolerance, isFloat := floatTolerance[field.Type.Kind]; isFloat {
			floats = append(floats, column)
			alike = append(alike, engine.SQL(closeFloats, engine.Holes{"column": column, "tolerance": tolerance}))
		} else {
			exact = append(exact, column)
			alike = append(alike, fmt.Sprintf("(extra.%[1]s is not distinct from missing.%[1]s)", column))
		}
	}
	table, rows, err := s.Materialize(ctx, engine.SQL(mismatchedRows, engine.Holes{
		"removed": d.Removed(schema), "added": d.Added(schema), "alike": strings.Join(alike, " and "),
		"pairing": "partition by " + strings.Join(exact, ", ") + " order by " + strings.Join(floats, ", "),
	}))
	if err != nil || rows == 0 {
		return nil, err
	}
	columns := engine.Idents(schema.Names())
	m := &Mismatch{Rows: fmt.Sprintf("select __tarn_problem as problem, %s from %s order by %[1]s", columns, table)}
	err = s.Row(ctx, "select count(*) from "+table+" where __tarn_problem = 'missing'", &m.Missing)
	m.Extra = rows - m.Missing
	return m, err
}
