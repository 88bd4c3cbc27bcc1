package incremental

import (
	"context"
	"errors"
	"fmt"
	"strings"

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
}

// Added is a query for the rows that were added.
func (d *Delta) Added(schema format.Schema) string {
	return copies(d.Table, engine.Idents(schema.Names()), +1)
}

// Removed is a query for the rows that were removed.
func (d *Delta) Removed(schema format.Schema) string {
	return copies(d.Table, engine.Idents(schema.Names()), -1)
}

// Nearly every weight is 1 or -1, and those rows are spared the unnest.
const selectCopies = `
	select {columns} from {table} where {weight} = {sign}
	union all
	select {columns} from (select *, unnest(range({weight} * {sign})) from {table} where {weight} * {sign} > 1)`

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

// A term is one side of a difference: a query, and the weight of each of its rows.
type term struct {
	query, weight string
	stored        bool // the query has engine.PositionColumn
}

const netRows = `
	select {columns}, sum({weight})::bigint as {weight}, max({position}) as {position}
	from ({terms})
	group by all having sum({weight}) <> 0`

const countNetRows = `
	select
		coalesce(sum({weight}) filter ({weight} > 0), 0)::bigint,
		coalesce(-sum({weight}) filter ({weight} < 0), 0)::bigint,
		count(*) filter ({weight} < -1 or {weight} < 0 and {position} is null) = 0
	from {table}`

// net adds up the terms, which have the columns of target. Rows are compared in their stored types.
func net(ctx context.Context, s *engine.Session, target *format.Snapshot, terms ...term) (difference, error) {
	asStored := engine.Join(target.Schema(), ", ", func(f format.Field) string {
		return fmt.Sprintf("%[1]s::%[2]s as %[1]s", engine.Ident(f.Name), engine.SQLType(f.Type))
	})
	holes := engine.Holes{
		"columns": engine.Idents(target.Schema().Names()), "weight": weight, "position": engine.PositionColumn,
		"terms": engine.Join(terms, " union all ", func(t term) string {
			position := "null::bigint as " + engine.PositionColumn
			if t.stored {
				position = engine.PositionColumn
			}
			return fmt.Sprintf("select %s, %s as %s, %s from (%s)", asStored, t.weight, weight, position, t.query)
		}),
	}
	d := difference{Delta: Delta{From: target.Version()}}
	var err error
	if d.Table, d.Rows, err = s.Share(ctx, engine.SQL(netRows, holes)); err != nil || d.Rows == 0 {
		return d, err
	}
	holes["table"] = d.Table
	return d, s.Row(ctx, engine.SQL(countNetRows, holes), &d.added, &d.removed, &d.located)
}

// errOutOfStep means that the stored table is not what the query gave for its old inputs.
var errOutOfStep = errors.New("a row that should be removed is not in the table")

const locateCopies = `
	select stored.{position}
	from ({stored}) stored join (from {table} where {weight} < 0) doomed on {same}
	qualify row_number() over (partition by doomed.{row}) <= -doomed.{weight}`

// apply stages the difference.
func (d difference) apply(ctx context.Context, s *engine.Session, tx *format.Transaction) error {
	target := tx.Base()
	if d.removed > 0 {
		positions := fmt.Sprintf("select %s from %s where %s < 0", engine.PositionColumn, d.Table, weight)
		if !d.located {
			stored, err := s.Scan(ctx, target, engine.ScanOptions{Positions: true})
			if err != nil {
				return err
			}
			var same, row []string
			for _, name := range target.Schema().Names() {
				same = append(same, fmt.Sprintf("stored.%[1]s is not distinct from doomed.%[1]s", engine.Ident(name)))
				row = append(row, engine.Ident(name))
			}
			positions = engine.SQL(locateCopies, engine.Holes{
				"stored": stored, "table": d.Table, "weight": weight, "position": engine.PositionColumn,
				"same": strings.Join(same, " and "), "row": strings.Join(row, ", doomed."),
			})
		}
		if removed, err := s.Delete(ctx, tx, positions); err != nil {
			return err
		} else if removed != d.removed {
			return errOutOfStep
		}
	}
	if d.added == 0 {
		return nil
	}
	_, err := s.Write(ctx, tx, d.Added(target.Schema()))
	return err
}
