package incremental

import (
	"slices"

	"tarn/format"
	"tarn/warehouse/sqltree"
)

// A node is an uncorrelated query within the view's, as the planner sees it. It is exactly one of a stored table,
// a set operation, a block, or opaque.
type node struct {
	query       *sqltree.Query
	branches    []*node // of a set operation
	block       *block
	self        *sqltree.Relation // names its columns, where no block does
	unsupported string            // why it is opaque: then all that can be done is to compute it whole

	changed bool  // it reads a table that has
	size    int64 // the rows of the largest table that it reads
	// plain: each of its rows comes from one row of each input, with no grouping, window or DISTINCT on the way.
	plain bool
	// stored is the columns of a stored table.
	stored format.Schema
	// totals is set for an opaque node that is the whole of a view's query, and whose aggregates can follow a change.
	totals *groupAggregates
}

// An analysis turns resolved queries into nodes. It needs no engine.
type analysis struct {
	inputs  map[string]Input
	changed []string
	nodes   map[*sqltree.Query]*node
	lastID  int
}

func (a *analysis) node(q *sqltree.Query) *node {
	if n, ok := a.nodes[q]; ok {
		return n
	}
	n := &node{query: q}
	a.nodes[q], n.self = n, a.newRelation(q)
	q.Visit(func(inner *sqltree.Query) {
		if inner.Kind == sqltree.Stored {
			n.changed = n.changed || slices.Contains(a.changed, inner.Table)
			n.size = max(n.size, a.inputs[inner.Table].Snapshot.NumRows())
		}
	})
	switch {
	case q.Kind == sqltree.Stored:
		n.plain, n.stored = true, a.inputs[q.Table].Snapshot.Schema()
	case q.UnmodeledFeature != "":
		n.unsupported, n.plain = q.UnmodeledFeature, !n.changed
	case q.Kind == sqltree.SetOperation:
		n.plain = q.Operator == "UNION ALL"
		for _, relation := range q.Relations {
			branch := a.node(relation.Query)
			n.branches, n.plain = append(n.branches, branch), n.plain && branch.plain
		}
	default:
		rewritten := a.withoutFullJoin(q)
		if n.block, n.unsupported = a.block(rewritten); n.block != nil {
			n.query = rewritten
		}
		n.plain = !n.changed || n.block != nil && n.block.plain()
	}
	return n
}

func (n *node) allColumns() []int { return firstColumns(len(n.query.Names)) }

func firstColumns(count int) []int {
	columns := make([]int, count)
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// isTraceable reports whether the values that a column has in n's changed rows follow from those of n's inputs, without
// computing n. A filter on such a column also reaches the inputs.
func (n *node) isTraceable(column int) bool {
	switch {
	case n.query.Kind == sqltree.Stored:
		return true
	case n.branches != nil:
		return !slices.ContainsFunc(n.branches, func(branch *node) bool { return !branch.isTraceable(column) })
	case n.block == nil:
		return false
	}
	b, output := n.block, n.query.Outputs[column]
	if b.partition != nil {
		return slices.ContainsFunc(b.partition, sameAs(output))
	}
	ref, isColumn := sqltree.RefOf(output)
	return output.Class() == "CONSTANT" ||
		isColumn && ref.Relation == b.driver().relation && b.driver().node.isTraceable(ref.Index)
}

func (n *node) allTraceable(columns []int) bool {
	return !slices.ContainsFunc(columns, func(column int) bool { return !n.isTraceable(column) })
}

// typeOf returns the type of a column that passes unchanged from stored ones, and the zero type for any other.
func (n *node) typeOf(column int) format.Type {
	switch {
	case n.stored != nil:
		return n.stored[column].Type
	case n.branches != nil:
		first := n.branches[0].typeOf(column)
		if !slices.ContainsFunc(n.branches, func(branch *node) bool { return !branch.typeOf(column).Equal(first) }) {
			return first
		}
	case n.block != nil:
		ref, _ := sqltree.RefOf(n.query.Outputs[column])
		for _, s := range n.block.steps {
			if s.relation == ref.Relation {
				return s.node.typeOf(ref.Index)
			}
		}
	}
	return format.Type{}
}

// isConstant reports whether a column is a constant, or is one in some branch.
func (n *node) isConstant(column int) bool {
	return slices.ContainsFunc(n.branches, func(branch *node) bool { return branch.isConstant(column) }) ||
		n.block != nil && n.query.Outputs[column].Class() == "CONSTANT"
}

// isSelfMaintainable reports whether n's changes follow from its inputs' changes alone, with no table to read.
func (n *node) isSelfMaintainable() bool {
	if b := n.block; b != nil {
		return b.partition == nil && len(b.steps) == 1 && len(sqltree.Subqueries(n.query.Expressions()...)) == 0 &&
			b.driver().node.isSelfMaintainable()
	}
	return n.stored != nil ||
		n.query.Operator == "UNION ALL" && n.branches != nil &&
			!slices.ContainsFunc(n.branches, func(b *node) bool { return !b.isSelfMaintainable() })
}

// An opaque node is computed twice over, before and after, to find what changed in it. That is worth it only if it
// is at most this share of the whole query.
const opaqueShare = 0.25

// unsupportedPart returns why a change within n cannot be followed, if it cannot, in a query whose size is whole.
func (n *node) unsupportedPart(whole int64) string {
	if !n.changed {
		return ""
	}
	// A part of a FULL JOIN has no text by which to compute it whole.
	if n.unsupported != "" && n.totals == nil && (!n.query.HasText() || float64(n.size) >= opaqueShare*float64(whole)) {
		return n.unsupported
	}
	inputs := n.branches
	if n.block != nil {
		for _, s := range slices.Concat(n.block.steps, n.block.subqueries) {
			inputs = append(inputs, s.node)
		}
	}
	for _, input := range inputs {
		if unsupported := input.unsupportedPart(whole); unsupported != "" {
			return unsupported
		}
	}
	return ""
}

func sameAs(expression sqltree.Node) func(sqltree.Node) bool {
	return func(other sqltree.Node) bool { return sqltree.Same(expression, other) }
}
