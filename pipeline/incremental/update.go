package incremental

import (
	"fmt"
	"slices"
	"time"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// terms returns what adds up to the difference between the stored table and the query's result now.
//
// A projection and simple aggregates follow from the changed rows alone. For the rest, it finds a slice that holds
// every change, and sets the slice as computed now against the slice as stored. That never computes the old state, and
// is right even if doing so would give other floats or other ties.
func (p *planner) terms(root *node, mv MaterializedView) []term {
	key := make([]int, len(mv.Key))
	for i, name := range mv.Key {
		key[i] = mv.Target.Schema().Index(name)
	}
	if root.totals != nil {
		return p.termsOfTotals(root, mv.Target)
	}
	columns := root.sliceColumns(key)
	if mv.Window == nil { // a backfill mends what is stored, and must not build on it
		if root.isSelfMaintainable() && len(key) > 0 {
			return termOf(p.deltaTerms(root, root.allColumns()))
		} else if t, ok := groupAggregatesOf(root.block); ok && root.size > p.largeRelation && p.storesExactly(t, mv.Target.Schema()) {
			return p.termsByAggregates(root, t, mv.Target)
		} else if keys, ok := p.newestKeys(root, columns); ok {
			return p.termsBySlice(root, mv.Target, columns, keys)
		}
	}
	if len(columns) == 0 {
		return p.termsByRow(root, mv.Target, key)
	}
	return p.termsBySlice(root, mv.Target, columns, p.keys(p.affected(root, columns), len(columns)))
}

func (p *planner) termsBySlice(root *node, target *format.Snapshot, columns []int, keys *keySet) []term {
	if keys == nil {
		return nil
	}
	p.requireFew(keys.rows, target.NumRows())
	changed := &slice{columns, keys}
	return []term{
		{query: p.stored(target, changed), weight: "-1", stored: true},
		{query: p.rows(root, after, changed), weight: "1"},
	}
}

// sliceColumns returns the columns by which to pick a slice of a result that has a key, which may be empty.
func (n *node) sliceColumns(key []int) []int {
	if len(key) > 0 && n.allTraceable(key) {
		return key
	}
	// Without a key, only a grouping makes it likely that the columns that are traceable also pick few rows.
	columns := slices.DeleteFunc(n.allColumns(), func(column int) bool { return n.plain || !n.isTraceable(column) })
	// A constant picks no fewer, and is often a NULL, which is slow to match.
	if varying := slices.DeleteFunc(slices.Clone(columns), n.isConstant); len(varying) > 0 {
		return varying
	}
	return columns
}

func termOf(delta string) []term {
	if delta == "" {
		return nil
	}
	return []term{{query: delta, weight: weight}}
}

// termsByRow goes by the result's exact delta. With a key, the rows to remove are found by that alone.
func (p *planner) termsByRow(root *node, target *format.Snapshot, key []int) []term {
	all := root.allColumns()
	delta := p.delta(root, all)
	if delta == "" {
		return nil
	}
	terms := termOf(delta)
	columns := key
	if len(key) == 0 {
		columns = all
	}
	keys := p.keys(project(root, columns, delta, "")+" where "+weight+" < 0", len(columns))
	if keys == nil {
		return terms
	}
	candidates := p.stored(target, &slice{columns, keys})
	if len(key) > 0 {
		toRemove, found := p.materializeEvenIfEmpty(candidates)
		var expected int64
		p.row(fmt.Sprintf("select -sum(%[1]s)::bigint from (%[2]s) where %[1]s < 0", weight, delta), &expected)
		candidates = "from " + toRemove
		if found == expected { // else the key is violated, and does not say which rows
			terms[0].query += " where " + weight + " > 0"
			return append(terms, term{query: candidates, weight: "-1", stored: true})
		}
	}
	return append(terms, term{query: candidates, weight: "0", stored: true}) // they only say where rows are
}

// stored is a query for a slice of the target, or for all of it, with its own column names and each row's position.
func (p *planner) stored(target *format.Snapshot, only *slice) string {
	if only == nil {
		return p.scanAmong(target, true, nil)
	}
	rows := p.scanAmong(target, true, only.values())
	var values, types []string
	for _, column := range only.columns {
		field := target.Schema()[column]
		values, types = append(values, "stored."+duckdb.Ident(field.Name)), append(types, engine.SQLType(field.Type))
	}
	return "from (" + rows + ") stored" + only.keys.semiJoin(values, types...)
}

// withWindow makes terms also recompute the rows of a window, whatever has changed.
func (p *planner) withWindow(terms []term, root *node, target *format.Snapshot, window Window) []term {
	inside := fmt.Sprintf("%[1]s >= timestamp '%[2]s' and %[1]s < timestamp '%[3]s'",
		duckdb.Ident(window.Column), window.From.Format(time.DateTime), window.To.Format(time.DateTime))
	where := func(query, condition string) string {
		return fmt.Sprintf("from (%s) dated(%s) where %s", query, duckdb.Idents(target.Schema().Names()), condition)
	}
	for i, t := range terms {
		terms[i].query = where(t.query, "("+inside+") is not true")
	}
	return append(terms,
		term{query: where(p.stored(target, nil), inside), weight: "-1", stored: true},
		term{query: where(p.rows(root, after, nil), inside), weight: "1"})
}
