package sqltree

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Find returns the nodes within the given ones that match, parents first.
func Find(match func(Node) bool, within ...Node) []Node {
	var found []Node
	for _, root := range within {
		Walk(root, func(n Node) bool {
			if match(n) {
				found = append(found, n)
			}
			return true
		})
	}
	return found
}

// Rewrite returns a copy of n in which each node that replace answers for is replaced, along with all below it.
func Rewrite(n Node, replace func(Node) (Node, bool)) Node {
	if n == nil {
		return nil
	}
	if replacement, ok := replace(n); ok {
		return replacement
	}
	return rewriteChildren(n, replace)
}

func rewriteChildren(n Node, replace func(Node) (Node, bool)) Node {
	var rewriteValue func(value any) any
	rewriteValue = func(value any) any {
		switch value := value.(type) {
		case Node:
			return Rewrite(value, replace)
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = rewriteValue(item)
			}
			return items
		}
		return value
	}
	copied := maps.Clone(n)
	for _, field := range n.branches(make([]string, 0, usualBranches)) {
		copied[field] = rewriteValue(n[field])
	}
	return copied
}

// Same reports whether two expressions are alike but for their aliases and where they were written.
func Same(a, b Node) bool {
	for _, n := range []Node{a, b} {
		for field := range n {
			ignored := field == "alias" || field == "query_location" || field == "query_location_length"
			if !ignored && !sameValue(a[field], b[field]) {
				return false
			}
		}
	}
	return true
}

// Fingerprint is a text that two unbound trees share if they differ only in where things were written.
func Fingerprint(tree Node) string {
	var text strings.Builder
	var write func(value any)
	write = func(value any) {
		switch value := value.(type) {
		case Node:
			text.WriteByte('{')
			for _, field := range slices.Sorted(maps.Keys(value)) {
				if !strings.HasPrefix(field, "query_location") {
					text.WriteString(field)
					write(value[field])
				}
			}
			text.WriteByte('}')
		case []any:
			text.WriteByte('[')
			for _, item := range value {
				write(item)
			}
			text.WriteByte(']')
		case string:
			text.WriteString(strconv.Quote(value) + ",")
		default:
			fmt.Fprintf(&text, "%#v,", value)
		}
	}
	write(tree)
	return text.String()
}

func sameValue(a, b any) bool {
	switch a := a.(type) {
	case Node:
		b, ok := b.(Node)
		return ok && Same(a, b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	}
	return a == b
}

// Conjuncts splits a condition, which may be nil, at its ANDs.
func Conjuncts(condition Node) []Node {
	if condition == nil {
		return nil
	} else if condition.Type() != "CONJUNCTION_AND" {
		return []Node{condition}
	}
	var conjuncts []Node
	for _, child := range condition.Children("children") {
		conjuncts = append(conjuncts, Conjuncts(child)...)
	}
	return conjuncts
}

// with returns a shallow copy of n in which a field has another value.
func (n Node) with(field string, value any) Node {
	copied := maps.Clone(n)
	copied[field] = value
	return copied
}

func list[T any](items ...T) []any {
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = item
	}
	return values
}

// Compare is a comparison, such as "COMPARE_EQUAL".
func Compare(comparison string, left, right Node) Node {
	return Node{"class": "COMPARISON", "type": comparison, "left": left, "right": right}
}

// Operator is an expression such as "OPERATOR_IS_NULL" or "OPERATOR_COALESCE".
func Operator(operator string, operands ...Node) Node {
	return Node{"class": "OPERATOR", "type": operator, "children": list(operands...)}
}

// Text is a string constant.
func Text(text string) Node {
	return Node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": Node{"kind": "STRING", "text": text}}
}

// Select is a query of the given expressions. from may be nil.
func Select(from Node, expressions ...Node) Node {
	if from == nil {
		from = Node{"type": "EMPTY"}
	}
	return Node{
		"type": "SELECT_NODE", "cte_map": Node{}, "select_list": list(expressions...), "from_table": from,
		"aggregate_handling": "STANDARD_HANDLING",
	}
}

func selectAll(from Node) Node { return Select(from, Node{"class": "STAR", "type": "STAR"}) }

// Column is a reference to a column by its name, which is not bound.
func Column(name string) Node {
	return Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(name)}
}

func tableNamed(name string) Node {
	return Node{"type": "BASE_TABLE", "table_name": name, "qualified_name": Node{"path": list(name)}}
}

func subqueryTable(query Node) Node { return Node{"type": "SUBQUERY", "subquery": Node{"node": query}} }

// call is a function call. An argument with a name is passed as name := value.
func call(function string, names []string, values []Node) Node {
	arguments := make([]any, len(values))
	for i, value := range values {
		arguments[i] = Node{"name": names[i], "expression": value.with("alias", names[i])}
	}
	return Node{
		"class": "FUNCTION", "type": "FUNCTION", "function_name": function, "arguments": arguments,
		"qualified_name": Node{"path": list(function)}, "order_bys": Node{"type": "ORDER_MODIFIER"},
	}
}

// CountDistinct counts the combinations of values, NULLs included, among the rows that pass filter, which may be nil.
func CountDistinct(values []Node, filter Node) Node {
	values = append([]Node{Text("")}, values...) // a row cannot be empty
	count := call("count", []string{""}, []Node{call("row", make([]string, len(values)), values)}).with("distinct", true)
	if filter != nil {
		count["filter"] = filter
	}
	return count
}

// Arguments returns those of a function call.
func Arguments(call Node) []Node {
	var values []Node
	for _, argument := range call.Children("arguments") {
		values = append(values, argument.Child("expression"))
	}
	return values
}

// FunctionName is the folded name of the function that an expression calls, or empty if it is no call.
func FunctionName(expression Node) string { return Fold(expression.Text("function_name")) }
