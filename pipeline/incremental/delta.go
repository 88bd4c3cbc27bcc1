package incremental

import (
	"context"
	"errors"
	"fmt"

	"tarn/format"
	"tarn/warehouse/engine"
)

// weight is the column that says how many copies of a row were added, or, below zero, removed.
const weight = "__tarn_weight"

// A Delta is the net change from one version of a table to the next, kept in the engine's memory.
type Delta struct {
	From  int64  // the earlier version
	Table string // has the table's columns and a weight, which is never zero
	Rows  int64  // of Table

	repeats bool // some weight is neither 1 nor -1
}

// Added is a query for the rows that were added.
func (d *Delta) Added(schema format.Schema) string {
	return d.side(schema, +1)
}

// Removed is a query for the rows that were removed.
func (d *Delta) Removed(schema format.Schema) string {
	return d.side(schema, -1)
}

func (d *Delta) side(schema format.Schema, sign int) string {
	if d.repeats {
		return copies(d.Table, engine.Idents(schema.Names()), sign)
	}
	return fmt.Sprintf("select %s from %s where %s = %d", engine.Idents(schema.Names()), d.Table, weight, sign)
}

const selectCopies = `select {columns} from (select *, unnest(range({weight} * {sign})) from {table})`

// copies is a query for the rows of a weighted table that have the given sign, each as often as its weight says.
func copies(table, columns string, sign int) string {
	return engine.SQL(selectCopies, engine.Holes{
		"table": table, "columns": columns, "weight": weight, "sign": fmt.Sprintf("(%d)", sign),
	})
}

// A difference is a Delta that has yet to be applied to its table.
type difference struct {
	Delta
	added, removed int64
	// located: each removed row occurs once, and its engine.PositionColumn says where it is stored.
	located bool
}

// A term is one part of a difference: a query that has the table's columns, in order, and maybe more after them.
type term struct {
	query, weight string
	stored        bool // the query has engine.PositionColumn, and the stored types
}

const netRows = `
	select {columns}, sum({weight})::bigint as {weight}, max({position}) as {position}
	from ({terms}) terms({columns}, {weight}, {position})
	group by all having sum({weight}) <> 0`

const countNetRows = `
	select
		coalesce(sum({weight}) filter ({weight} > 0), 0)::bigint,
		coalesce(-sum({weight}) filter ({weight} < 0), 0)::bigint,
		count(*) filter ({weight} < -1 or {weight} < 0 and {position} is null) = 0,
		max(abs({weight})) > 1
	from {table}`

// net adds up the terms, which have the columns of target. Rows are compared in their stored types.
func net(ctx context.Context, s *engine.Session, target *format.Snapshot, terms ...term) (difference, error) {
	names := engine.Idents(target.Schema().Names())
	asStored := engine.Join(target.Schema(), ", ", func(f format.Field) string {
		return engine.Ident(f.Name) + "::" + engine.SQLType(f.Type)
	})
	holes := engine.Holes{
		"columns": names, "weight": weight, "position": engine.PositionColumn,
		"terms": engine.Join(terms, " union all ", func(t term) string {
			if t.stored {
				return fmt.Sprintf("select %s, %s, %s from (%s)", names, t.weight, engine.PositionColumn, t.query)
			}
			return fmt.Sprintf("select %s, %s, null::bigint from (%s) term(%s)", asStored, t.weight, t.query, names)
		}),
	}
	d := difference{Delta: Delta{From: target.Version()}}
	var err error
	if d.Table, d.Rows, err = s.Share(ctx, engine.SQL(netRows, holes)); err != nil || d.Rows == 0 {
		return d, err
	}
	holes["table"] = d.Table
	return d, s.Row(ctx, engine.SQL(countNetRows, holes), &d.added, &d.removed, &d.located, &d.repeats)
}

// errOutOfStep means that the stored table is not what the query gave for its old inputs.
var errOutOfStep = errors.New("a row that should be removed is not in the table")

const locateCopies = `
	select stored.{position}
	from ({stored}) stored join (from {table} where {weight} < 0) doomed on {same}
	qualify row_number() over (partition by doomed.{row}) <= -doomed.{weight}`

// apply stages the difference.
func (d difference) apply(ctx context.Context, s *engine.Session, tx *format.Transaction) (err error) {
	var positions, added string
	if d.removed > 0 {
		if positions, err = d.positions(ctx, s, tx.Base()); err != nil {
			return err
		}
	}
	if d.added > 0 {
		added = d.Added(tx.Base().Schema())
	}
	removed, err := s.Replace(ctx, tx, positions, added, d.added)
	if err == nil && removed != d.removed {
		return errOutOfStep
	}
	return err
}

// positions is a query for where the removed rows are stored.
func (d difference) positions(ctx context.Context, s *engine.Session, target *format.Snapshot) (string, error) {
	if d.located {
		return fmt.Sprintf("select %s from %s where %s < 0", engine.PositionColumn, d.Table, weight), nil
	}
	stored, err := s.Scan(ctx, target, engine.ScanOptions{Positions: true})
	columns := target.Schema().Names()
	return engine.SQL(locateCopies, engine.Holes{
		"stored": stored, "table": d.Table, "weight": weight, "position": engine.PositionColumn,
		"same": engine.Join(columns, " and ", func(name string) string {
			return fmt.Sprintf("(stored.%[1]s is not distinct from doomed.%[1]s)", engine.Ident(name))
		}),
		"row": engine.Join(columns, ", doomed.", engine.Ident),
	}), err
}
