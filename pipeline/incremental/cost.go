package incremental

import (
	"cmp"
	"errors"

	"tarn/warehouse/sqltree"
)

// Following a change costs several times more a row than building does, but has no rebuilt table to compare with the
// stored one. Below the floor, a rebuild's own fixed cost is the greater.
const (
	rebuildShare = 0.5
	rebuildFloor = 100_000
)

// errMostChanged is the cost rule.
var errMostChanged = errors.New("so much that a rebuild is quicker")

// requireFew fails if so many of a total of rows have changed that a rebuild is quicker.
func (p *planner) requireFew(changed, total int64) {
	if changed > rebuildFloor && float64(changed) > rebuildShare*float64(total) {
		p.fail(errMostChanged)
	}
}

// Following a change through a relation takes a few statements, which cost about as much as computing and comparing
// rowsPerRelation rows does. A changed row costs as much as changedRowCost others.
const (
	rowsPerRelation = 4_000
	changedRowCost  = 4
	mostWholeRows   = 500_000 // past which a rebuild, which holds less in memory, is the better way
)

// InputRows counts the rows of all the view's inputs.
func (mv MaterializedView) InputRows() (rows int64) {
	for _, input := range mv.Inputs {
		rows += input.Snapshot.NumRows()
	}
	return rows
}

// isWholeQuicker reports whether it costs less to take the whole table for the slice than to find a smaller one.
func (mv MaterializedView) isWholeQuicker(root *node, changed int64) bool {
	rows := mv.Target.NumRows() + mv.InputRows()
	var relations int64
	root.query.Visit(func(q *sqltree.Query) { relations += int64(len(q.Relations)) })
	return rows <= min(relations*rowsPerRelation+changed*changedRowCost, mostWholeRows)
}

// termsOfWhole sets the whole result, as it is now, against the stored table.
func (p *planner) termsOfWhole(mv MaterializedView) []term {
	query, err := p.session.Scanner.Over(p.ctx, mv.snapshots(), cmp.Or(mv.FullSQL, mv.SQL))
	p.fail(err)
	return []term{{query: p.stored(mv.Target, nil), weight: "-1", stored: true}, {query: query, weight: "1"}}
}
