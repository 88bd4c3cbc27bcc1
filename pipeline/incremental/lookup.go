package incremental

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// DuckDB filters a scan by the keys that it is joined to, but passes over a row group only if their bounds rule it
// out. What is here lets it read less where they do not. None of it changes a result.

// scanAmong is a query for a snapshot's rows. among has, by a column's position, a lookup of the values that matter in
// it. A row with any other value there may be left out, as may one that fails a condition.
func (p *planner) scanAmong(
	snapshot *format.Snapshot, positions bool, among map[int]engine.Lookup, conditions ...format.Condition,
) string {
	keep := snapshot.Matcher(slices.Concat(conditions, p.lowerBounds[snapshot])...)
	options := engine.ScanOptions{Positions: positions, Keep: keep}
	for column, field := range snapshot.Schema() {
		if lookup, ok := among[column]; ok {
			lookup.Column, lookup.Values = field.Name, p.finish(lookup.Values)
			options.Lookups = append(options.Lookups, lookup)
		}
	}
	if p.err != nil {
		return ""
	}
	rows, err := p.session.Scanner.Scan(p.ctx, snapshot, options)
	p.fail(err)
	return rows
}

// values returns the slice's keys, by column, for scanAmong.
func (s *slice) values() map[int]engine.Lookup {
	among := map[int]engine.Lookup{}
	for i, column := range s.columns {
		among[column] = s.keys.lookup(i)
	}
	return among
}

// reachableRows is a table reference for the rows of a step's relation that conditions can match with those of some
// small relations, and maybe for more.
func (p *planner) reachableRows(
	s *joinStep, in inputState, conditions []sqltree.Node, small map[*sqltree.Relation]string,
) string {
	if s.reducedRows != "" || s.lateral() || s.node.size <= p.largeRelation {
		return p.whole(s, in)
	}
	among := map[int]engine.Lookup{}
	for _, condition := range conditions {
		own, other, ok := equated(condition, s.relation)
		if !ok || small[other.Relation] == "" {
			continue
		}
		among[own] = engine.Lookup{Values: "select " + columnName(other) + " from " + small[other.Relation], Equal: true}
		if s.node.plain || !s.node.isTraceable(own) {
			continue
		}
		// Its groups or windows are computed only for the keys that are asked for.
		if keys := p.keys(among[own].Values+" where "+columnName(other)+" is not null", 1); keys != nil {
			return as(s.relation, s.node.allColumns(), p.rows(s.node, in, &slice{[]int{own}, keys}))
		}
		return as(s.relation, s.node.allColumns(), "from "+p.whole(s, in)+" where false")
	}
	if s.node.query.Kind != sqltree.Stored {
		return p.whole(s, in)
	}
	return as(s.relation, s.node.allColumns(), p.scanAmong(p.snapshots[in][s.node.query.Table], false, among, s.bounds...))
}

// equated returns the column of a relation, and that of another, that a condition says are equal.
func equated(condition sqltree.Node, relation *sqltree.Relation) (own int, other sqltree.Ref, ok bool) {
	left, leftIsColumn := sqltree.RefOf(condition.Child("left"))
	right, rightIsColumn := sqltree.RefOf(condition.Child("right"))
	if right.Relation == relation {
		left, right = right, left
	}
	return left.Index, right, condition.Type() == "COMPARE_EQUAL" && leftIsColumn && rightIsColumn &&
		left.Relation == relation && right.Relation != relation
}

// storedWhere is a table reference for the rows of a stored driver in which expressions may give one of the keys.
func (p *planner) storedWhere(driver *joinStep, in inputState, expressions []sqltree.Node, keys *keySet) string {
	among := map[int]engine.Lookup{}
	var lowerBounds []string
	var conditions []format.Condition
	for i, expression := range expressions {
		if ref, ok := sqltree.RefOf(expression); ok {
			among[ref.Index] = keys.lookup(i)
		} else if ref, ok := roundedDown(expression); ok && !keys.nullSafe[i] && driver.node.typeOf(ref.Index).IsTime() {
			// A day's margin covers a midnight that a zone has twice.
			day, _ := p.least(fmt.Sprintf("select k%d::date - 1 from %s", i, keys.table), format.Type{Kind: format.Date})
			lowerBounds = append(lowerBounds, columnName(ref)+" >= date "+duckdb.Literal(day))
			field := driver.node.stored[ref.Index]
			if field.Type.Kind != format.Date {
				day += " 00:00:00"
			}
			conditions = append(conditions, atLeast(field, day))
		}
	}
	columns := driver.node.allColumns()
	rows := as(driver.relation, columns, p.scanAmong(p.snapshots[in][driver.node.query.Table], false, among, conditions...))
	if len(lowerBounds) == 0 {
		return rows
	}
	return as(driver.relation, columns, "from "+rows+" where "+strings.Join(lowerBounds, " and "))
}

func atLeast(field format.Field, value string) format.Condition {
	return format.Condition{Column: field.Name, Op: format.AtLeast, Values: []string{value}}
}

var calendarUnits = []string{"year", "quarter", "month", "week", "day", "hour", "minute"}

// roundedDown returns the column of which an expression is the date, or the start of a month or the like.
func roundedDown(expression sqltree.Node) (sqltree.Ref, bool) {
	arguments := sqltree.Arguments(expression)
	switch {
	case expression.Class() == "CAST" && sqltree.Fold(expression.Child("type_expr").Text("type_name")) == "date":
		return roundedDown(expression.Child("child"))
	case sqltree.FunctionName(expression) == "date_trunc" && len(arguments) == 2 &&
		slices.Contains(calendarUnits, sqltree.Fold(arguments[0].Child("literal").Text("text"))):
		return roundedDown(arguments[1])
	}
	return sqltree.RefOf(expression)
}

const leastValue = `select {text} from (select min(v) as v from ({values}) given(v) having count(v) = count(*))`

// least returns the least of a query's values as the log writes one of a type, unless it has none, or a NULL.
func (p *planner) least(values string, t format.Type) (text string, ok bool) {
	var value sql.NullString
	query := duckdb.SQL(leastValue, duckdb.Fragments{"values": values, "text": engine.LogText("v", t)})
	p.row("select ("+query+")", &value)
	return value.String, value.Valid
}
