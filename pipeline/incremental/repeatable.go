package incremental

import (
	"slices"

	"tarn/warehouse/sqltree"
)

// An obstacleError names, as a user would, the feature of a query that makes a rebuild necessary.
type obstacleError string

func (e obstacleError) Error() string { return "it has " + string(e) }

// unfollowable returns what makes a whole query unfit for a partial recomputation, if anything does.
func unfollowable(q *sqltree.Query) (obstacle string) {
	q.Visit(func(inner *sqltree.Query) {
		if inner.Irregular == "a sample" {
			obstacle = inner.Irregular
		}
		for _, n := range sqltree.Find(sqltree.IsRandom, inner.Expressions()...) {
			obstacle = sqltree.FunctionName(n) + "(), which gives another value each time"
		}
		// Changes are matched and cancelled by equality, which a collation would blur.
		if len(sqltree.Find(func(n sqltree.Node) bool { return n.Class() == "COLLATE" }, inner.Expressions()...)) > 0 {
			obstacle = "a COLLATE"
		}
	})
	return obstacle
}

// orderDependent are the aggregates whose result, without an ORDER BY of their own, turns on how rows happen to come.
var orderDependent = []string{
	"any_value", "arbitrary", "first", "last", "list", "array_agg", "string_agg", "group_concat", "listagg", "mode",
	"json_group_array", "json_group_object", "reservoir_quantile", "approx_quantile", "approx_top_k",
}

// requireRepeatable fails unless computing a query again in the world before gives what it gave then.
func (p *planner) requireRepeatable(q *sqltree.Query) {
	q.Visit(func(inner *sqltree.Query) {
		for _, call := range sqltree.Find(sqltree.IsAggregate, inner.Expressions()...) {
			name := sqltree.FunctionName(call)
			if slices.Contains(orderDependent, name) && len(call.Child("order_bys").Children("orders")) == 0 {
				p.fail(obstacleError(name + "() without an ORDER BY, whose result the rest of the query depends on"))
			}
		}
	})
}
