package sqltree

import (
	"slices"
	"strings"
)

func nameSet(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

// A call's tree does not say whether it aggregates, and asking DuckDB would cost each run 15 ms. A test keeps this list
// equal to DuckDB's; those from geomean on are macros.
var aggregates = nameSet(`
	any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last
	arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg bool_and
	bool_or combine_aggr corr count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first
	fsum group_concat histogram histogram_exact kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by
	mean median min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count
	regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop
	stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp variance variant_group_object
	geomean geometric_mean json_group_array json_group_object json_group_structure variant_group_array
	wavg weighted_avg`)

// repeatingMacros says how often a macro's body has each argument, for those that have any more than once. A test keeps
// it up with DuckDB's. The last two are Tarn's own, and the last count stands for any further arguments.
var repeatingMacros = map[string][]int{
	"array_pop_back": {2}, "array_to_string": {2, 1}, "array_to_string_comma_default": {2, 1}, "fmod": {2, 2},
	"format_pg_type": {15, 1}, "format_type": {2, 3}, "json_group_array": {2}, "json_group_object": {2, 2},
	"json_group_structure": {2}, "map_to_pg_oid": {19}, "nullif": {2, 1},
	"pg_get_constraintdef": {2}, "split_part": {2, 2, 2}, "wavg": {2, 2}, "weighted_avg": {2, 2},
	"mask": {3}, "surrogate_key": {3},
}

// usesOfArgument is how many times DuckDB writes out a call's i-th argument. One that is passed by name may be any.
func usesOfArgument(call Node, i int, argument Node) int {
	uses := repeatingMacros[FunctionName(call)]
	switch {
	case uses == nil:
		return 1
	case argument.Text("name") != "":
		return slices.Max(uses)
	}
	return uses[min(i, len(uses)-1)]
}

// unnesting functions make several rows of one, in a select list.
var unnesting = nameSet(`unnest unlist generate_subscripts regexp_split_to_table`)

// keywordFunctions are called without parentheses, and so parse as columns.
var keywordFunctions = nameSet(`
	current_date current_time current_timestamp localtime localtimestamp
	current_catalog current_role current_schema current_user session_user user`)

// duckdb_functions() is no guide to these two lists: it calls current_localtimestamp consistent.
var (
	clockFunctions = nameSet(`
		now today ago get_current_time get_current_timestamp transaction_timestamp current_localtime
		current_localtimestamp current_date current_time current_timestamp localtime localtimestamp`)
	randomFunctions = nameSet(`random uuid uuidv4 uuidv7 gen_random_uuid nextval currval`)
)

// IsAggregate reports whether an expression is a call of an aggregate function, other than over a window.
func IsAggregate(expression Node) bool {
	return expression.Class() == "FUNCTION" && aggregates[FunctionName(expression)]
}

// IsWindow reports whether an expression is a call over a window.
func IsWindow(expression Node) bool { return expression.Class() == "WINDOW" }

// IsUnnest reports whether an expression is a call that makes several rows of one.
func IsUnnest(expression Node) bool { return unnesting[FunctionName(expression)] }

// ReadsClock reports whether a node, bound or not, may read the current time.
func ReadsClock(n Node) bool {
	if path := n.Strings("column_names"); len(path) == 1 {
		return keywordFunctions[Fold(path[0])] && clockFunctions[Fold(path[0])]
	}
	name := FunctionName(n)
	return clockFunctions[name] || name == "age" && len(Arguments(n)) < 2
}

// ReadsTimeOfDay is ReadsClock, but is false of what reads only the date.
func ReadsTimeOfDay(n Node) bool {
	name := FunctionName(n)
	if path := n.Strings("column_names"); len(path) == 1 {
		name = Fold(path[0])
	}
	return ReadsClock(n) && name != "current_date" && name != "today" && name != "age"
}

// IsRandom reports whether a node gives another result each time.
func IsRandom(n Node) bool {
	if sample := n.Child("sample"); sample != nil {
		return true
	}
	return randomFunctions[FunctionName(n)]
}

// MakesVariant reports whether a node is the type VARIANT, or a call of one of that type's functions.
func MakesVariant(n Node) bool {
	return n.Class() == "TYPE" && Fold(n.Text("type_name")) == "variant" || strings.HasPrefix(FunctionName(n), "variant_")
}

// IsWrite reports whether a node is a statement that writes, which a SELECT can hold in a CTE.
func IsWrite(n Node) bool { return strings.HasSuffix(n.Type(), "_QUERY_NODE") }

// tableFunctions are those whose rows depend on their arguments alone, with their columns.
var tableFunctions = map[string][]string{
	"range":           {"range"},
	"generate_series": {"generate_series"},
	"unnest":          {"unnest"},
	"json_each":       {"key", "value", "type", "atom", "id", "parent", "fullkey", "path"},
	"json_tree":       {"key", "value", "type", "atom", "id", "parent", "fullkey", "path"},
}

// ReadsOutside reports whether a node yields rows from somewhere other than tables and constants, such as a file.
func ReadsOutside(n Node) bool {
	return n.Type() == "SHOW_REF" ||
		n.Type() == "TABLE_FUNCTION" && tableFunctions[FunctionName(n.Child("function"))] == nil
}
