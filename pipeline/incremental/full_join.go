package incremental

import (
	"slices"

	"tarn/warehouse/sqltree"
)

// withoutFullJoin returns a query that has the same rows as q, in which the relations up to its last FULL JOIN are one.
// It returns q if that has no such join, or if it cannot be done.
func (a *analysis) withoutFullJoin(q *sqltree.Query) *sqltree.Query {
	at := -1
	for i, relation := range q.Relations {
		if relation.Join == sqltree.Full {
			at = i
		}
	}
	if at < 0 || q.Relations[at].AsOf || !canRebind(q) {
		return q
	}
	rewritten := *q
	rewritten.Relations = q.Relations[at:] // the conditions of earlier joins move into the union
	used := refsTo(q.Relations[:at+1], sqltree.Refs(rewritten.Expressions()...))
	if len(refsTo(q.Relations[:at], used)) == 0 {
		return q
	}
	union := a.newRelation(a.fullJoinAsUnion(q.Relations[:at], q.Relations[at], used))
	union.Join = sqltree.Inner

	to := rebinding{}
	to.columns(used, union)
	rewritten.Relations = []*sqltree.Relation{union}
	for _, relation := range q.Relations[at+1:] {
		later := *relation
		to.relation(relation, &later)
		later.On = to.all(relation.On)
		rewritten.Relations = append(rewritten.Relations, &later)
	}
	rewritten.Outputs, rewritten.Where, rewritten.GroupBy = to.all(q.Outputs), to.all(q.Where), to.all(q.GroupBy)
	rewritten.DistinctOn, rewritten.OrderBy = to.all(q.DistinctOn), to.all(q.OrderBy)
	rewritten.Having, rewritten.Qualify = to.one(q.Having), to.one(q.Qualify)
	return &rewritten
}

// fullJoinAsUnion is some columns of a FULL JOIN of a relation to those before it, as
//
//	(earlier left join last) union all (last anti join earlier left join earlier on false)
//
// The join on false only gives the NULLs their types.
func (a *analysis) fullJoinAsUnion(before []*sqltree.Relation, last *sqltree.Relation, used []sqltree.Ref) *sqltree.Query {
	earlierUsed := refsTo(before, used)
	earlier := selection(before, earlierUsed)
	use := func(q *sqltree.Query, join sqltree.JoinType) *sqltree.Relation {
		relation := a.newRelation(q)
		relation.Join = join
		return relation
	}
	between := func(left, right *sqltree.Relation) rebinding {
		to := rebinding{}
		to.columns(earlierUsed, left)
		to.relation(last, right)
		return to
	}
	branch := func(to rebinding, relations ...*sqltree.Relation) *sqltree.Relation {
		q := selection(relations, used)
		q.Outputs = to.all(q.Outputs)
		return a.newRelation(q)
	}

	left, right := use(earlier, sqltree.Inner), use(last.Query, sqltree.Left)
	right.On = between(left, right).all(last.On)
	withEarlier := branch(between(left, right), left, right)

	right, matches, nulls := use(last.Query, sqltree.Inner), use(earlier, sqltree.Anti), use(earlier, sqltree.Left)
	matches.On = between(matches, right).all(last.On)
	nulls.On = []sqltree.Node{sqltree.Operator("OPERATOR_IS_NULL", sqltree.Text(""))}
	alone := branch(between(nulls, right), right, matches, nulls)

	union := &sqltree.Query{
		Kind: sqltree.SetOperation, Operator: "UNION ALL", Names: withEarlier.Names,
		Relations: []*sqltree.Relation{withEarlier, alone},
	}
	for i := range used {
		union.Outputs = append(union.Outputs, sqltree.Ref{Relation: withEarlier, Index: i}.Node())
	}
	return union
}

// selection is a query for some columns of relations. It has no text.
func selection(relations []*sqltree.Relation, columns []sqltree.Ref) *sqltree.Query {
	q := &sqltree.Query{Kind: sqltree.Selection, Relations: relations}
	for _, ref := range columns {
		q.Names, q.Outputs = append(q.Names, ref.Relation.Names[ref.Index]), append(q.Outputs, ref.Node())
	}
	return q
}

func refsTo(relations []*sqltree.Relation, refs []sqltree.Ref) []sqltree.Ref {
	return slices.DeleteFunc(slices.Clone(refs), func(ref sqltree.Ref) bool { return !slices.Contains(relations, ref.Relation) })
}

// canRebind reports whether a query's columns can be replaced by others. Those that its subqueries reach out for cannot,
// as they are in those queries' text, and a long chain of aliases would be copied many times over.
func canRebind(q *sqltree.Query) bool {
	copies := 0
	for _, expression := range q.Expressions() {
		inlined, distinct := sqltree.Terms(expression)
		copies += inlined - distinct
	}
	isLateral := func(relation *sqltree.Relation) bool { return len(relation.Query.Outer) > 0 }
	isCorrelated := func(subquery sqltree.Node) bool { return len(sqltree.QueryOf(subquery).Outer) > 0 }
	return copies <= manyCopies && len(q.Outer) == 0 && !slices.ContainsFunc(q.Relations, isLateral) &&
		!slices.ContainsFunc(sqltree.Subqueries(q.Expressions()...), isCorrelated)
}

// A rebinding replaces some columns by others.
type rebinding map[sqltree.Ref]sqltree.Ref

// columns replaces each of some columns by a relation's in the same place.
func (r rebinding) columns(from []sqltree.Ref, to *sqltree.Relation) {
	for i, ref := range from {
		r[ref] = sqltree.Ref{Relation: to, Index: i}
	}
}

func (r rebinding) relation(from, to *sqltree.Relation) {
	for i := range from.Names {
		r[sqltree.Ref{Relation: from, Index: i}] = sqltree.Ref{Relation: to, Index: i}
	}
}

func (r rebinding) one(expression sqltree.Node) sqltree.Node {
	return sqltree.Rewrite(expression, func(n sqltree.Node) (sqltree.Node, bool) {
		ref, _ := sqltree.RefOf(n)
		other, replaced := r[ref]
		return other.Node(), replaced
	})
}

func (r rebinding) all(expressions []sqltree.Node) (rebound []sqltree.Node) {
	for _, expression := range expressions {
		rebound = append(rebound, r.one(expression))
	}
	return rebound
}
