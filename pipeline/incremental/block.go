package incremental

import (
	"cmp"
	"slices"

	"tarn/format"
	"tarn/warehouse/sqltree"
)

// A block is a SELECT rearranged as one driving relation to which the others are joined in turn. Every such join
// keeps, repeats or drops each row so far and never adds one of its own, so up to its grouping the block is a sum over
// the driver's rows: only those that changed, or that meet a changed row in a join, need computing again.
type block struct {
	query *sqltree.Query
	steps []*joinStep    // the first is the driver
	where []sqltree.Node // the conjuncts that hold a subquery, and so wait until all is joined

	// subqueries stand for those in expressions, as if each were joined last. They are only ever probed.
	subqueries []*joinStep

	// partition is what the GROUP BY, every PARTITION BY and the DISTINCT have in common: rows that differ in it never
	// meet. It is nil if the block has none of those.
	partition []sqltree.Node
}

// A joinStep joins one relation.
type joinStep struct {
	relation *sqltree.Relation
	node     *node
	join     sqltree.JoinType
	on       []sqltree.Node
	filters  []sqltree.Node // conjuncts of WHERE that can be applied straight after it

	// bounds, in a probe, are true of the only rows of a stored relation that matter.
	bounds      []format.Condition
	reducedRows string // in a probe, a table reference for the only rows of the relation that matter
}

func (b *block) driver() *joinStep { return b.steps[0] }

func (b *block) plain() bool {
	return b.partition == nil && !slices.ContainsFunc(b.steps, func(s *joinStep) bool { return !s.node.plain })
}

// isReorderable reports whether a step can go anywhere in the order, with whatever conjuncts then fit as its condition.
func (s *joinStep) isReorderable() bool {
	return s.join == sqltree.Inner && !s.relation.AsOf && !s.lateral()
}

func (s *joinStep) lateral() bool { return len(s.relation.Query.Outer) > 0 }

// needs returns the columns that a step reads to do its join.
func (s *joinStep) needs() []sqltree.Ref {
	return append(sqltree.Refs(s.on...), s.relation.Query.Outer...)
}

// block returns what is unsupported in its place if the query cannot be one.
func (a *analysis) block(q *sqltree.Query) (b *block, unsupported string) {
	partition, unsupported := partitionOf(q)
	if unsupported != "" {
		return nil, unsupported
	}
	return a.blockOf(q, partition)
}

func (a *analysis) blockOf(q *sqltree.Query, partition []sqltree.Node) (b *block, unsupported string) {
	b = &block{query: q, partition: partition}
	if len(q.Relations) == 0 {
		return nil, "a SELECT without FROM"
	}
	conjuncts := slices.Clone(q.Where)
	var steps []*joinStep
	for i, relation := range q.Relations {
		s := &joinStep{relation: relation, node: a.node(relation.Query), join: relation.Join, on: relation.On}
		switch {
		case s.join == sqltree.Right && i == 1 && !relation.AsOf && !s.lateral():
			steps[0].join, steps[0].on, s.join, s.on = sqltree.Left, s.on, sqltree.Inner, nil
		case s.join == sqltree.Right || s.join == sqltree.Full:
			return nil, "a " + string(s.join) + " JOIN"
		case s.lateral() && s.node.changed:
			return nil, "a lateral join to a table"
		case s.join == sqltree.Inner && !relation.AsOf:
			conjuncts, s.on = append(conjuncts, s.on...), nil
		}
		steps = append(steps, s)
	}
	for _, s := range steps {
		for _, subquery := range sqltree.Subqueries(s.on...) {
			if a.node(sqltree.QueryOf(subquery)).changed {
				return nil, "a subquery in the condition of an outer join"
			}
		}
	}
	conjuncts = slices.DeleteFunc(conjuncts, func(conjunct sqltree.Node) bool {
		waits := len(sqltree.Subqueries(conjunct)) > 0
		if waits {
			b.where = append(b.where, conjunct)
		}
		return waits
	})
	b.order(steps, conjuncts)
	if b.subqueries, unsupported = a.subquerySteps(b); unsupported != "" {
		return nil, unsupported
	}
	return b, ""
}

// order makes the largest relation the driver, since a change to one of its rows touches the least, and then takes the
// others so that each has a condition to join by wherever that is possible.
func (b *block) order(steps []*joinStep, conjuncts []sqltree.Node) {
	placed := map[*sqltree.Relation]bool{}
	fits := func(refs []sqltree.Ref, with *joinStep) bool {
		return !slices.ContainsFunc(refs, func(r sqltree.Ref) bool {
			return !placed[r.Relation] && r.Relation != with.relation
		})
	}
	priority := func(s *joinStep) int64 {
		switch {
		case !fits(s.needs(), s) || len(b.steps) == 0 && !s.isReorderable():
			return -1
		case len(b.steps) == 0:
			return s.node.size
		case !s.isReorderable():
			return 1
		}
		for _, conjunct := range conjuncts {
			refs := sqltree.Refs(conjunct)
			if fits(refs, s) && reads(refs, s.relation) && !readsOnly(refs, s.relation) {
				return 2
			}
		}
		return 0
	}
	for len(steps) > 0 {
		next := slices.MaxFunc(steps, func(a, b *joinStep) int { return cmp.Compare(priority(a), priority(b)) })
		conjuncts = slices.DeleteFunc(conjuncts, func(conjunct sqltree.Node) bool {
			switch {
			case !fits(sqltree.Refs(conjunct), next):
				return false
			case next.isReorderable() && len(b.steps) > 0:
				next.on = append(next.on, conjunct)
			default:
				next.filters = append(next.filters, conjunct)
			}
			return true
		})
		placed[next.relation], b.steps = true, append(b.steps, next)
		steps = slices.DeleteFunc(steps, func(s *joinStep) bool { return s == next })
	}
}

func reads(refs []sqltree.Ref, relation *sqltree.Relation) bool {
	return slices.ContainsFunc(refs, func(r sqltree.Ref) bool { return r.Relation == relation })
}

func readsOnly(refs []sqltree.Ref, relation *sqltree.Relation) bool {
	return !slices.ContainsFunc(refs, func(r sqltree.Ref) bool { return r.Relation != relation })
}

// columnsIn returns, in order, the columns of a relation that are among refs.
func columnsIn(relation *sqltree.Relation, refs []sqltree.Ref) []int {
	var columns []int
	for _, ref := range refs {
		if ref.Relation == relation {
			columns = append(columns, ref.Index)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// refs returns the columns that the block reads, leaving aside the join of one step, which may be nil.
func (b *block) refs(except *joinStep) []sqltree.Ref {
	q := b.query
	refs := sqltree.Refs(slices.Concat(q.Outputs, q.GroupBy, q.DistinctOn, b.orderBy(), b.where,
		[]sqltree.Node{q.Having, q.Qualify})...)
	for _, s := range b.steps {
		refs = append(refs, sqltree.Refs(s.filters...)...)
		if s != except {
			refs = append(refs, s.needs()...)
		}
	}
	return refs
}

// orderBy is the part of ORDER BY that matters: a table has no order, but DISTINCT ON picks by it.
func (b *block) orderBy() []sqltree.Node {
	if len(b.query.DistinctOn) == 0 {
		return nil
	}
	return b.query.OrderBy
}

// rowLevel reports whether an expression's value follows from one joined row alone.
func rowLevel(expression sqltree.Node) bool {
	return len(sqltree.Find(func(n sqltree.Node) bool {
		return sqltree.IsAggregate(n) || sqltree.IsWindow(n) || sqltree.IsUnnest(n) || sqltree.QueryOf(n) != nil
	}, expression)) == 0
}

func partitionOf(q *sqltree.Query) (partition []sqltree.Node, unsupported string) {
	intersect := func(expressions []sqltree.Node, whenNone string) {
		usable := slices.DeleteFunc(slices.Clone(expressions), func(e sqltree.Node) bool {
			return !rowLevel(e) || len(sqltree.Refs(e)) == 0
		})
		if unsupported != "" || len(usable) == 0 {
			unsupported = cmp.Or(unsupported, whenNone)
			return
		}
		if partition != nil {
			usable = slices.DeleteFunc(usable, func(e sqltree.Node) bool {
				return !slices.ContainsFunc(partition, sameAs(e))
			})
		}
		partition = usable
		if len(usable) == 0 {
			unsupported = "groupings and windows that have no column in common"
		}
	}
	if slices.ContainsFunc(q.GroupBy, func(e sqltree.Node) bool { return !rowLevel(e) }) {
		return nil, "a subquery or an unnest in GROUP BY"
	}
	if q.Grouped {
		intersect(q.GroupBy, "an aggregate over all rows")
	}
	for _, window := range sqltree.Find(sqltree.IsWindow, q.Expressions()...) {
		intersect(window.Children("partitions"), "a window without PARTITION BY")
	}
	if len(q.DistinctOn) > 0 {
		intersect(q.DistinctOn, "DISTINCT ON a computed value")
	} else if q.Distinct {
		intersect(q.Outputs, "DISTINCT over computed values")
	}
	return partition, unsupported
}
