package sqltree

import (
	"cmp"
	"slices"
	"strings"
)

// Tables returns the BASE_TABLE nodes of a query that name a table rather than a CTE, in the order written.
func Tables(query Node) []Node {
	var tables []Node
	collectTables(query, nil, &tables)
	slices.SortStableFunc(tables, func(a, b Node) int {
		first, _ := a.Span()
		second, _ := b.Span()
		return cmp.Compare(first.Offset, second.Offset)
	})
	return tables
}

// TableName is the name that a BASE_TABLE node gives, with any qualifiers.
func TableName(table Node) string {
	return strings.Join(table.Child("qualified_name").Strings("path"), ".")
}

// collectTables follows SQL's scoping: a CTE is visible to the CTEs after it and to the query's body, and to itself
// only in the recursive half of a recursive CTE.
func collectTables(n Node, ctes []string, tables *[]Node) {
	for _, cte := range n.Child("cte_map").Children("map") {
		collectTables(cte.Child("value"), ctes, tables)
		ctes = append(slices.Clip(ctes), Fold(cte.Text("key")))
	}
	switch n.Type() {
	case "BASE_TABLE":
		path := n.Child("qualified_name").Strings("path")
		isCTE := len(path) == 1 || len(path) == 2 && Fold(path[0]) == "recurring"
		if !isCTE || !slices.Contains(ctes, Fold(path[len(path)-1])) {
			*tables = append(*tables, n)
		}
	case "RECURSIVE_CTE_NODE":
		collectTables(n.Child("right"), append(slices.Clip(ctes), Fold(n.Text("cte_name"))), tables)
		n = n.without("right")
	}
	if n["cte_map"] != nil {
		n = n.without("cte_map")
	}
	n.eachChild(func(child Node) { collectTables(child, ctes, tables) })
}

// Fold gives the form in which DuckDB compares identifiers: only ASCII letters lose their case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
