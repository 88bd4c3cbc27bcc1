package guard

import (
	"slices"
	"strings"

	"tarn/warehouse/sqltree"
)

// expressionClasses compute a value and do nothing else.
var expressionClasses = []string{
	"BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "FUNCTION", "LAMBDA",
	"OPERATOR", "PARAMETER", "POSITIONAL_REFERENCE", "STAR", "SUBQUERY", "TYPE", "WINDOW",
}

// nodeTypes are the other parts of a query that only reads.
var nodeTypes = []string{
	"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE",
	"BASE_TABLE", "EMPTY", "EXPRESSION_LIST", "JOIN", "PIVOT", "SHOW_REF", "SUBQUERY", "TABLE_FUNCTION",
	"DISTINCT_MODIFIER", "LIMIT_MODIFIER", "ORDER_MODIFIER", "ORDER_DEFAULT", "ASCENDING", "DESCENDING",
	"DECIMAL_TYPE_INFO", "LIST_TYPE_INFO", "STRUCT_TYPE_INFO", // of the constants in a PIVOT or a SAMPLE
}

// tableFunctions make rows from their arguments alone.
var tableFunctions = []string{"generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest"}

// bannedFunctions read settings or the catalog, bind SQL that the guard has not seen, leave something behind, or hold
// a thread for nothing. The bounds that stats gives may be the values of rows that have been removed.
var bannedFunctions = []string{
	"current_setting", "getvariable", "json_serialize_plan",
	"format_type", "get_block_size", "pg_get_constraintdef", "pg_get_viewdef", "stats",
	"currval", "nextval", "setval", "setseed", "write_log", "sleep_ms", "pg_sleep",
	"mask", "__tarn_mask",
}

// checkNode checks one node, without those below it. A node with neither class nor type is a plain record, such as a
// WHEN and its THEN.
func checkNode(n sqltree.Node, text string) error {
	if class := n.Class(); class != "" {
		if !slices.Contains(expressionClasses, class) {
			return refuse(spanOf(n, text), "an expression of the kind %s is not allowed", class)
		}
		if name := sqltree.Fold(n.Text("function_name")); slices.Contains(bannedFunctions, name) {
			return refuse(spanOf(n, text), "the function %s is not allowed", name)
		}
		if n.Bool("export_state") {
			return refuse(spanOf(n, text), "EXPORT_STATE is not allowed")
		}
		return nil
	}
	kind := n.Type()
	if sqltree.IsWrite(n) {
		statement, _, _ := strings.Cut(kind, "_")
		return refuse(spanOf(n, text), "%s is not allowed, inside a SELECT or not: queries only read", statement)
	}
	if kind != "" && !slices.Contains(nodeTypes, kind) {
		return refuse(spanOf(n, text), "a clause of the kind %s is not allowed", kind)
	}
	switch kind {
	case "TABLE_FUNCTION":
		name := sqltree.Fold(sqltree.TableName(n.Child("function")))
		if !slices.Contains(tableFunctions, strings.TrimPrefix(name, "main.")) {
			return refuse(spanOf(n, text), "the table function %s is not allowed; these are: %s",
				name, strings.Join(tableFunctions, ", "))
		}
	case "BASE_TABLE":
		if n.Child("at_clause") != nil {
			return refuse(spanOf(n, text), "AT is not supported: to go back in time, ask for an earlier release")
		}
	case "SHOW_REF":
		if !slices.Contains([]string{"DESCRIBE", "SUMMARY", "SHOW"}, n.Text("show_type")) {
			return refuse(spanOf(n, text), "SHOW is allowed only as SHOW TABLES, or with a table's name")
		}
	}
	return nil
}
