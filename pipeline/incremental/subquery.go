package incremental

import (
	"slices"

	"tarn/warehouse/sqltree"
)

// subquerySteps returns, for each changed subquery in a block's expressions, joins that find every row for which its
// value may have changed.
func (a *analysis) subquerySteps(b *block) (steps []*step, obstacle string) {
	q := b.query
	expressions := slices.Concat(q.Outputs, b.where, q.DistinctOn, b.orderBy(), []sqltree.Node{q.Having, q.Qualify})
	for _, expression := range sqltree.Subqueries(expressions...) {
		inner := sqltree.QueryOf(expression)
		mustBeTrue := slices.ContainsFunc(b.where, sameAs(expression))
		switch operand := expression.Child("child"); {
		case !a.node(inner).changed:
		case len(inner.Outer) > 0:
			s, ok := a.correlatedStep(inner)
			if !ok {
				return nil, "a subquery that reads the outer row other than in the WHERE of a simple SELECT"
			}
			steps = append(steps, s)
		case expression.Text("comparison_type") == "COMPARE_EQUAL" && len(inner.Names) == 1 && rowLevel(operand):
			steps = append(steps, a.membershipSteps(inner, operand, mustBeTrue)...)
		case expression.Text("comparison_type") == "COMPARE_EQUAL" && sqltree.FunctionName(operand) == "row" &&
			len(sqltree.Arguments(operand)) == len(inner.Names) && rowLevel(operand):
			steps = append(steps, a.rowMembershipSteps(inner, operand, mustBeTrue)...)
		default:
			return nil, "a subquery whose value bears on every row"
		}
	}
	return steps, ""
}

// membershipSteps serve `operand IN (inner)`. Unless it only has to be true, it matters whether it is false or NULL,
// which turns on whether inner has a NULL, and for a NULL operand on whether it has any row.
func (a *analysis) membershipSteps(inner *sqltree.Query, operand sqltree.Node, mustBeTrue bool) []*step {
	relation := a.newRelation(inner)
	member := sqltree.Ref{Relation: relation}.Node()
	conditions := []sqltree.Node{sqltree.Compare("COMPARE_EQUAL", operand, member)}
	if !mustBeTrue {
		conditions = append(conditions,
			sqltree.Operator("OPERATOR_IS_NULL", operand), sqltree.Operator("OPERATOR_IS_NULL", member))
	}
	steps := make([]*step, len(conditions))
	for i, condition := range conditions {
		steps[i] = &step{relation: relation, node: a.node(inner), join: sqltree.Semi, on: []sqltree.Node{condition}}
	}
	return steps
}

// rowMembershipSteps serve `(a, b) IN (inner)` in the same way. Only a member that equals it can make it true, but one
// with a NULL can make it NULL, and so can any member if it has a NULL itself.
func (a *analysis) rowMembershipSteps(inner *sqltree.Query, row sqltree.Node, mustBeTrue bool) []*step {
	relation := a.newRelation(inner)
	equal := &step{relation: relation, node: a.node(inner), join: sqltree.Left}
	steps := []*step{equal}
	for i, operand := range sqltree.Arguments(row) {
		member := sqltree.Ref{Relation: relation, Index: i}.Node()
		equal.on = append(equal.on, sqltree.Compare("COMPARE_NOT_DISTINCT_FROM", operand, member))
		for _, value := range []sqltree.Node{operand, member} {
			if !mustBeTrue {
				isNull := []sqltree.Node{sqltree.Operator("OPERATOR_IS_NULL", value)}
				steps = append(steps, &step{relation: relation, node: equal.node, join: sqltree.Left, on: isNull})
			}
		}
	}
	return steps
}

// correlatedStep serves any subquery that is a function of the rows of its own FROM that pass its WHERE. Those rows,
// less the conjuncts that read the outer row, become a relation, and those conjuncts the condition that joins it.
func (a *analysis) correlatedStep(inner *sqltree.Query) (*step, bool) {
	if inner.Kind != sqltree.Selection || inner.Irregular != "" && inner.Irregular != "LIMIT" {
		return nil, false
	}
	isOuter := func(ref sqltree.Ref) bool { return slices.Contains(inner.Outer, ref) }
	rows := &sqltree.Query{Kind: sqltree.Selection, Relations: inner.Relations}
	var correlated []sqltree.Node
	for _, conjunct := range inner.Where {
		if slices.ContainsFunc(sqltree.Refs(conjunct), isOuter) {
			correlated = append(correlated, conjunct)
		} else {
			rows.Where = append(rows.Where, conjunct)
		}
	}
	for _, relation := range inner.Relations {
		if slices.ContainsFunc(append(sqltree.Refs(relation.On...), relation.Query.Outer...), isOuter) {
			return nil, false
		}
	}
	rest := slices.Concat(correlated, inner.Outputs, inner.GroupBy, inner.DistinctOn, inner.OrderBy, inner.Limits,
		[]sqltree.Node{inner.Having, inner.Qualify})
	aggregated := slices.ContainsFunc(correlated, func(conjunct sqltree.Node) bool { return !rowLevel(conjunct) })
	if len(correlated) == 0 || aggregated || len(sqltree.Subqueries(rest...)) > 0 {
		return nil, false
	}
	used := slices.DeleteFunc(sqltree.Refs(rest...), isOuter)
	for _, ref := range used {
		rows.Names, rows.Outputs = append(rows.Names, ref.Relation.Names[ref.Index]), append(rows.Outputs, ref.Node())
	}
	// Having no text of its own, it cannot be computed whole.
	if len(used) == 0 || a.node(rows).block == nil {
		return nil, false
	}
	s := &step{relation: a.newRelation(rows), node: a.node(rows), join: sqltree.Left}
	for _, conjunct := range correlated {
		s.on = append(s.on, sqltree.Rewrite(conjunct, func(n sqltree.Node) (sqltree.Node, bool) {
			ref, _ := sqltree.RefOf(n)
			at := slices.Index(used, ref)
			return sqltree.Ref{Relation: s.relation, Index: at}.Node(), at >= 0
		}))
	}
	return s, true
}

// newRelation makes one that the query's text does not have. Its ID is below any of the resolver's.
func (a *analysis) newRelation(q *sqltree.Query) *sqltree.Relation {
	a.lastID--
	return &sqltree.Relation{ID: a.lastID, Query: q, Names: q.Names}
}
