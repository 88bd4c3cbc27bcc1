package incremental

import (
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// An aggregateRule says how an aggregate's new value follows from its stored one and its values over the rows that its
// group has {gained} and {lost}. Each part is SQL.
type aggregateRule struct {
	value   duckdb.Template
	isExact duckdb.Template // value is right
	hasRows duckdb.Template // an exact value shows that the group has a row
}

const adjustedValue = `(coalesce({stored}, 0) + coalesce({gained}, 0) - coalesce({lost}, 0))`

// A sum that has lost rows and comes to zero may now be of none, and so NULL.
var aggregateRules = map[string]aggregateRule{
	"count": {value: adjustedValue, isExact: "true", hasRows: adjustedValue + " <> 0"},
	"sum": {
		value:   "if({gained} is null and {lost} is null, {stored}, " + adjustedValue + ")",
		isExact: "{gained} is not null or {lost} is null or " + adjustedValue + " <> 0", hasRows: adjustedValue + " <> 0",
	},
	sumOrZero: {value: adjustedValue, isExact: "true", hasRows: adjustedValue + " <> 0"},
	"min":     {"least({stored}, {gained})", "{lost} is null or {lost} > {stored} or {gained} <= {stored}", hasValue},
	"max":     {"greatest({stored}, {gained})", "{lost} is null or {lost} < {stored} or {gained} >= {stored}", hasValue},
}

// sumOrZero is the name of coalesce(sum(x), 0).
const sumOrZero = "sum or zero"

const hasValue = "{stored} is not null"

// A groupAggregates is a GROUP BY whose other columns all have an aggregateRule. A change anywhere in a large group
// then takes no reading of the rest of it.
type groupAggregates struct {
	block      *block
	groups     []int                // the columns that tell groups apart
	aggregates map[int]sqltree.Node // of the others, less any cast
	// distinct is what some aggregates take the distinct values of. They add up over rows that differ in it.
	distinct sqltree.Node
}

// totals returns the aggregates of a query that has them over all rows, as one group. It is nil for any other query,
// and unless each has an aggregateRule.
func (a *analysis) totals(q *sqltree.Query) *groupAggregates {
	if q.Kind != sqltree.Selection || q.UnmodeledFeature != "" || !q.Grouped || len(q.GroupBy) > 0 {
		return nil
	}
	b, _ := a.blockOf(q, nil)
	if t, ok := groupAggregatesOf(b); ok {
		return &t
	}
	return nil
}

// sums returns the columns that are sums.
func (t groupAggregates) sums() (columns []int) {
	for column, aggregate := range t.aggregates {
		if aggregateName(withoutZero(aggregate)) == "sum" {
			columns = append(columns, column)
		}
	}
	return columns
}

// groupAggregatesOf is given a block, or nil.
func groupAggregatesOf(b *block) (t groupAggregates, ok bool) {
	if b == nil {
		return t, false
	}
	q := b.query
	// The old state is computed, so it must come out as it did.
	if !q.Grouped || q.Distinct || q.Having != nil || q.Qualify != nil || len(b.partition) != len(q.GroupBy) ||
		len(sqltree.Subqueries(q.Expressions()...)) > 0 ||
		slices.ContainsFunc(b.steps, func(s *joinStep) bool { return !s.node.isSelfMaintainable() }) {
		return t, false
	}
	t = groupAggregates{block: b, aggregates: map[int]sqltree.Node{}}
	for column, output := range q.Outputs {
		if slices.ContainsFunc(q.GroupBy, sameAs(output)) {
			t.groups = append(t.groups, column)
			continue
		} else if output.Class() == "CAST" && !output.Bool("try_cast") {
			output = output.Child("child")
		}
		call := withoutZero(output)
		arguments := sqltree.Arguments(call)
		if _, known := aggregateRules[aggregateName(output)]; !known || !sqltree.IsAggregate(call) || len(arguments) > 1 {
			return t, false
		} else if call.Bool("distinct") {
			if len(arguments) == 0 || !rowLevel(arguments[0]) || len(sqltree.Refs(arguments[0])) == 0 ||
				t.distinct != nil && !sqltree.Same(t.distinct, arguments[0]) {
				return t, false
			}
			t.distinct = arguments[0]
		}
		t.aggregates[column] = output
	}
	isLeftOut := func(group sqltree.Node) bool { return !slices.ContainsFunc(q.Outputs, sameAs(group)) }
	return t, !slices.ContainsFunc(q.GroupBy, isLeftOut)
}

// withoutZero returns the sum within coalesce(sum(x), 0), and any other expression as it is.
func withoutZero(expression sqltree.Node) sqltree.Node {
	operands := expression.Children("children")
	if expression.Type() == "OPERATOR_COALESCE" && len(operands) == 2 && sqltree.FunctionName(operands[0]) == "sum" &&
		operands[1].Child("literal").Text("text") == "0" {
		return operands[0]
	}
	return expression
}

func aggregateName(aggregate sqltree.Node) string {
	if aggregate.Class() != withoutZero(aggregate).Class() {
		return sumOrZero
	}
	return strings.TrimSuffix(sqltree.FunctionName(aggregate), "_star")
}

// storesExactly reports whether a table holds the aggregates without rounding them.
func (p *planner) storesExactly(t groupAggregates, target format.Schema) bool {
	expressions := slices.Clone(t.block.query.Outputs)
	for column, aggregate := range t.aggregates {
		expressions[column] = aggregate
	}
	own := *t.block.query
	own.Outputs = expressions
	variant := *t.block
	variant.query = &own
	columns := p.describe(p.evaluate(&variant, noRows, joinOptions{}))
	if p.err != nil {
		return false
	}
	for column, aggregate := range t.aggregates {
		stored, name := target[column].Type, aggregateName(withoutZero(aggregate))
		computed, err := engine.DeltaType(columns[column].Type)
		exact := func(t format.Type) bool { return t.IsInteger() || t.Kind == format.Decimal }
		adds := (name == "count" || name == "sum") && err == nil && exact(computed) && exact(stored) &&
			stored.Scale >= computed.Scale
		if picks := columns[column].Type == engine.SQLType(stored) && ordersExactly(stored); !adds && !picks {
			return false
		}
	}
	return true
}

const (
	changedGroups = `
		select {groups}, {sides}, bool_or(__tarn_side = 1) as __tarn_gains
		from ({rows}) sides({columns}, __tarn_side) group by all`
	newTotals = `
		select {values}, coalesce({sure} and (__tarn_gains or {lives}), false) as __tarn_sure
		from {changed} changed left join {stored} stored({columns}) on {same}`
)

// termsByAggregates adds each group's change to its stored row. It recomputes only the groups where that does not
// settle the value, such as one whose least row has gone.
func (p *planner) termsByAggregates(root *node, t groupAggregates, target *format.Snapshot) []term {
	fragments, names := t.fragments(target.Schema()), keyNames(len(root.query.Outputs))
	fragments["rows"] = p.sides(t)
	if fragments["rows"] == "" {
		return nil
	}
	fragments["changed"] = p.materialize(duckdb.SQL(changedGroups, fragments))
	if fragments["changed"] == "" {
		return nil
	}
	affected := p.keys("select "+fragments["groups"]+" from "+fragments["changed"], len(t.groups))
	if affected == nil {
		return nil
	}
	fragments["stored"], _ = p.materializeEvenIfEmpty(p.stored(target, &slice{t.groups, affected}))
	now, _ := p.materializeEvenIfEmpty(duckdb.SQL(newTotals, fragments))
	terms := []term{
		{query: "from " + fragments["stored"], weight: "-1", stored: true},
		{query: "select " + strings.Join(names, ", ") + " from " + now + " where __tarn_sure", weight: "1"},
	}
	inexact := p.keys("select "+fragments["groups"]+" from "+now+" where not __tarn_sure", len(t.groups))
	if inexact != nil {
		terms = append(terms, term{query: p.rows(root, after, &slice{t.groups, inexact}), weight: "1"})
	}
	return terms
}

// termsOfTotals is termsByAggregates for the one row of aggregates over all rows.
func (p *planner) termsOfTotals(root *node, target *format.Snapshot) []term {
	stored := term{query: p.stored(target, nil), weight: "-1", stored: true}
	if !p.storesExactly(*root.totals, target.Schema()) || target.NumRows() != 1 {
		return []term{stored, {query: p.rows(root, after, nil), weight: "1"}}
	}
	fragments := root.totals.fragments(target.Schema())
	if fragments["rows"] = p.sides(*root.totals); fragments["rows"] == "" {
		return nil
	}
	fragments["groups"], fragments["same"], fragments["lives"] = "true", "true", "true"
	fragments["changed"], fragments["stored"] = "("+duckdb.SQL(changedGroups, fragments)+")", "("+stored.query+")"
	now := p.materialize("from (" + duckdb.SQL(newTotals, fragments) + ") where __tarn_sure")
	if now == "" {
		return []term{stored, {query: p.rows(root, after, nil), weight: "1"}}
	}
	return []term{stored, {query: "from " + now, weight: "1"}}
}

// sides is the aggregates over the rows that have changed: as they are with a 1, and as they were with a -1.
func (p *planner) sides(t groupAggregates) string {
	var sides, drivers [2]string
	b, parts := t.block, append(slices.Clone(t.block.partition), t.distinct)
	if t.distinct == nil {
		drivers = p.drivers(b)
	} else if keys := p.keys(p.affectedBy(b, parts), len(parts)); keys != nil && len(b.steps) == 1 {
		drivers = p.driversWhere(b, parts, keys)
	} else if keys != nil {
		sides = [2]string{p.restricted(b, before, parts, keys), p.restricted(b, after, parts, keys)}
	}
	for in, rows := range drivers {
		if rows != "" {
			sides[in] = p.evaluate(b, inputState(in), joinOptions{driver: rows})
		}
	}
	for in, rows := range sides {
		if rows != "" {
			sides[in] = fmt.Sprintf("select *, %d from (%s)", 2*in-1, rows)
		}
	}
	return unionAll(sides[:]...)
}

// driversWhere is driverWhere in each state, for keys that cover every changed row which counts. It reads the table
// once: the rows before follow from those now.
func (p *planner) driversWhere(b *block, expressions []sqltree.Node, keys *keySet) [2]string {
	driver := b.driver()
	used := columnsIn(driver.relation, b.refs(nil))
	now, _ := p.materializeEvenIfEmpty("select " + columnList(driver.relation, used) + " from " +
		p.driverWhere(b, after, expressions, keys) + p.where(driver.filters, after))
	changed, then := p.changedRows(driver, used), "from "+now
	if changed[after] != "" {
		then = unionAll(engine.ExceptAll(then, changed[after], p.typed(driver.relation, used)), changed[before])
	}
	return [2]string{as(driver.relation, used, then), as(driver.relation, used, "from "+now)}
}

// fragments are those of the two templates that the query alone decides. Its columns go by keyNames.
func (t groupAggregates) fragments(target format.Schema) duckdb.Fragments {
	names := keyNames(len(target))
	groups, sides, values, same := []string{}, []string{"true"}, []string{}, []string{}
	isExact, hasRows := []string{"true"}, []string{"false"}
	for column, name := range names {
		aggregate, hasRule := t.aggregates[column]
		if !hasRule {
			groups, values = append(groups, name), append(values, "changed."+name)
			same = append(same, fmt.Sprintf("(changed.%[1]s::%[2]s is not distinct from stored.%[1]s)",
				name, engine.SQLType(target[column].Type)))
			// Only the rows that are left can say whether a group goes by 0.0 or by -0.0.
			if sqlType := engine.SQLType(target[column].Type); engine.HasInexactEquality(sqlType) {
				isExact = append(isExact, "not "+engine.HasEqualVariant("changed."+name, sqlType))
			}
			continue
		}
		sides = append(sides, fmt.Sprintf(
			"min(%[1]s) filter (__tarn_side = 1) as gained_%[1]s, min(%[1]s) filter (__tarn_side = -1) as lost_%[1]s", name))
		rule := aggregateRules[aggregateName(aggregate)]
		parts := duckdb.Fragments{"stored": "stored." + name, "gained": "gained_" + name, "lost": "lost_" + name}
		values = append(values, duckdb.SQL(rule.value, parts)+" as "+name)
		isExact = append(isExact, "("+duckdb.SQL(rule.isExact, parts)+")")
		hasRows = append(hasRows, duckdb.SQL(rule.hasRows, parts))
	}
	return duckdb.Fragments{
		"columns": strings.Join(names, ", "), "groups": strings.Join(groups, ", "), "sides": strings.Join(sides, ", "),
		"values": strings.Join(values, ", "), "same": strings.Join(same, " and "),
		"sure": strings.Join(isExact, " and "), "lives": strings.Join(hasRows, " or "),
	}
}
