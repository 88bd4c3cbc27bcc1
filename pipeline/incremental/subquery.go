package incremental

import (
	"slices"

	"tarn/warehouse/sqltree"
)

// subquerySteps returns, for each changed subquery in a block's expressions, joins that find every row for which its
// value may have changed.
func (a *analysis) subquerySteps(b *block) (steps []*joinStep, unsupported string) {
	q := b.query
	expressions := slices.Concat(q.Outputs, b.where, q.DistinctOn, b.orderBy(), []sqltree.Node{q.Having, q.Qualify})
	for _, expression := range sqltree.Subqueries(expressions...) {
		inner := sqltree.QueryOf(expression)
		operand := expression.Child("child")
		operands := []sqltree.Node{operand}
		if sqltree.FunctionName(operand) == "row" && len(inner.Names) > 1 {
			operands = sqltree.Arguments(operand)
		}
		switch {
		case !a.node(inner).changed:
		case len(inner.Outer) > 0:
			s, ok := a.correlatedStep(inner)
			if !ok {
				return nil, "a subquery that reads the outer row other than in the WHERE of a simple SELECT"
			}
			steps = append(steps, s)
		case expression.Text("comparison_type") == "COMPARE_EQUAL" && rowLevel(operand) &&
			len(operands) == len(inner.Names):
			mustBeTrue := slices.ContainsFunc(b.where, sameAs(expression))
			steps = append(steps, a.membershipSteps(inner, operands, mustBeTrue)...)
		default:
			return nil, "a subquery whose value bears on every row"
		}
	}
	return steps, ""
}

// membershipSteps serve `operand IN (inner)`, and the same of a row of operands. Unless it only has to be true, it
// matters whether it is false or NULL, which depends on inner's rows with a NULL, and for a NULL operand on all of them.
func (a *analysis) membershipSteps(inner *sqltree.Query, operands []sqltree.Node, mustBeTrue bool) []*joinStep {
	relation, join := a.newRelation(inner), sqltree.Semi
	if len(operands) > 1 {
		join = sqltree.Left // beside a NULL, a member's other values count too
	}
	conditions := [][]sqltree.Node{nil}
	for i, operand := range operands {
		member := sqltree.Ref{Relation: relation, Index: i}.Node()
		conditions[0] = append(conditions[0], sqltree.Compare("COMPARE_EQUAL", operand, member))
		for _, value := range []sqltree.Node{operand, member} {
			if !mustBeTrue {
				conditions = append(conditions, []sqltree.Node{sqltree.Operator("OPERATOR_IS_NULL", value)})
			}
		}
	}
	steps := make([]*joinStep, len(conditions))
	for i, on := range conditions {
		steps[i] = &joinStep{relation: relation, node: a.node(inner), join: join, on: on}
	}
	return steps
}

// correlatedStep serves any subquery that is a function of the rows of its own FROM that pass its WHERE. Those rows,
// less the conjuncts that read the outer row, become a relation, and those conjuncts the condition that joins it.
func (a *analysis) correlatedStep(inner *sqltree.Query) (*joinStep, bool) {
	if inner.Kind != sqltree.Selection || inner.UnmodeledFeature != "" && inner.UnmodeledFeature != "LIMIT" {
		return nil, false
	}
	isOuter := func(ref sqltree.Ref) bool { return slices.Contains(inner.Outer, ref) }
	var correlated, own []sqltree.Node
	for _, conjunct := range inner.Where {
		if slices.ContainsFunc(sqltree.Refs(conjunct), isOuter) {
			correlated = append(correlated, conjunct)
		} else {
			own = append(own, conjunct)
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
	rows := selection(inner.Relations, used)
	rows.Where = own
	// Having no text of its own, it cannot be computed whole.
	if len(used) == 0 || a.node(rows).block == nil {
		return nil, false
	}
	s := &joinStep{relation: a.newRelation(rows), node: a.node(rows), join: sqltree.Left}
	to := rebinding{}
	to.columns(used, s.relation)
	s.on = to.all(correlated)
	return s, true
}

// newRelation makes one that the query's text does not have. Its ID is below any of the resolver's.
func (a *analysis) newRelation(q *sqltree.Query) *sqltree.Relation {
	a.lastID--
	return &sqltree.Relation{ID: a.lastID, Query: q, Names: q.Names}
}
