package incremental

import "tarn/warehouse/sqltree"

// selectorAggregates are the aggregates whose result is a value that their first argument has in some row, by their
// number of arguments.
var selectorAggregates = map[string]int{
	"min": 1, "max": 1, "any_value": 1, "arbitrary": 1, "first": 1, "last": 1, "mode": 1,
	"arg_min": 2, "arg_max": 2, "argmin": 2, "argmax": 2, "min_by": 2, "max_by": 2,
}

// reduceGroups spares a probe from computing all groups of a relation, such as sessions made of clicks. If the probe
// matches a column that is a value of the group's rows, only the groups that have a matching row can match.
// It reports whether it applied, and if so whether there is such a group.
func (p *planner) reduceGroups(pr *probe, s *joinStep) (applied, found bool) {
	b := s.node.block
	if b == nil || b.partition == nil {
		return false, false
	}
	for _, conjunct := range pr.on {
		column, other := conjunct.Child("left"), conjunct.Child("right")
		if reads(sqltree.Refs(other), s.relation) {
			column, other = other, column
		}
		ref, _ := sqltree.RefOf(column)
		if conjunct.Type() != "COMPARE_EQUAL" || ref.Relation != s.relation ||
			!readsOnly(sqltree.Refs(other), pr.relation) {
			continue
		}
		value := b.query.Outputs[ref.Index]
		arguments := sqltree.Arguments(value)
		count, picks := selectorAggregates[sqltree.FunctionName(value)]
		if picks && count == len(arguments) && sqltree.IsAggregate(value) {
			value = arguments[0]
		}
		if !rowLevel(value) {
			continue
		}
		matching := " semi join " + pr.changes + " on " + p.sql(sqltree.Compare("COMPARE_EQUAL", value, other), after)
		how := joinOptions{last: matching}
		if own, isColumn := sqltree.RefOf(value); isColumn && len(b.steps) == 1 && own.Relation == b.driver().relation {
			equal := []sqltree.Node{sqltree.Compare("COMPARE_EQUAL", value, other)}
			how.driver = p.reachableRows(b.driver(), after, equal, map[*sqltree.Relation]string{pr.relation: pr.changes})
		}
		from := p.joined(b, after, how)
		keys := p.keys("select "+p.selectList(b.partition, after)+" "+from, len(b.partition))
		if keys != nil {
			s.reducedRows = as(s.relation, s.node.allColumns(), p.restricted(b, after, b.partition, keys))
		}
		return true, keys != nil
	}
	return false, false
}
