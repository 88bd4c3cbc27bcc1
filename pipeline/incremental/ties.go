package incremental

import (
	"slices"

	"tarn/warehouse/sqltree"
)

// Ties returns a node within each row_number() and DISTINCT ON of a query whose order is not known to be total. Which
// of two tied rows those pick is chance, so a refresh and a rebuild may differ. keysOf gives the sets of columns that
// tell a stored table's rows apart.
func Ties(q *sqltree.Query, keysOf func(table string) [][]string) (doubtful []sqltree.Node) {
	q.Visit(func(inner *sqltree.Query) {
		total := func(by []sqltree.Node, orders []sqltree.Node) bool {
			for _, order := range orders {
				by = append(slices.Clip(by), order.Child("expression"))
			}
			return covers(inner, by, keysOf)
		}
		for _, window := range sqltree.Find(sqltree.IsWindow, inner.Expressions()...) {
			if sqltree.FunctionName(window) == "row_number" &&
				!total(window.Children("partitions"), window.Children("orders")) {
				doubtful = append(doubtful, window)
			}
		}
		if len(inner.DistinctOn) > 0 && !total(inner.DistinctOn, inner.OrderBy) {
			doubtful = append(doubtful, inner.DistinctOn[0])
		}
	})
	return doubtful
}

// covers reports whether rows of a query that agree in some expressions are alike, for all that can be seen. In a join,
// it takes the key of any one relation for enough.
func covers(q *sqltree.Query, by []sqltree.Node, keysOf func(string) [][]string) bool {
	coversAll := func(expressions []sqltree.Node) bool {
		return !slices.ContainsFunc(expressions, func(e sqltree.Node) bool {
			return !slices.ContainsFunc(by, sameAs(e))
		})
	}
	if q.Grouped {
		return coversAll(q.GroupBy)
	}
	var read []sqltree.Node
	for _, ref := range sqltree.Refs(q.Outputs...) {
		read = append(read, ref.Node())
	}
	return coversAll(read) || slices.ContainsFunc(q.Relations, func(relation *sqltree.Relation) bool {
		for choice := range 2 { // a source's table has its own key, and its rows' places
			key := ImpliedKey(relation.Query, func(table string) []string {
				if keys := keysOf(table); choice < len(keys) {
					return keys[choice]
				}
				return nil
			})
			columns := make([]sqltree.Node, len(key))
			for i, column := range key {
				columns[i] = sqltree.Ref{Relation: relation, Index: column}.Node()
			}
			if len(key) > 0 && coversAll(columns) {
				return true
			}
		}
		return false
	})
}
