package metrics

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
)

// A dimension of time passes if its values follow one another while a running total grows, as months do in a year. It
// then chooses the day as of which the total is taken. One that recurs, as the weekday does, divides the total's rows.
// A calendar's columns cannot be told apart by their definitions, so the query finds out, in the one row of _passing.

// passes is the column of _passing for one of the cut's dimensions.
func (c timeCut) passes(name string) string {
	return fmt.Sprint("_passes", slices.Index(c.used, c.model.dimension(name))+1)
}

func (c timeCut) passingJoin() string {
	if !c.ifPassing || c.isEmpty() {
		return ""
	}
	return "\ncross join _passing"
}

// rowValue is what a dimension divides a running total's rows by.
func (c timeCut) rowValue(name string) string {
	value := c.model.dimension(name).sql
	if !slices.Contains(c.splits, name) {
		return value
	}
	return "if(" + c.passes(name) + ", null, " + value + ")"
}

// groupValue is a dimension's value in the result. It comes from either the rows or the end.
func (c timeCut) groupValue(name string) string {
	value := "_wanted." + duckdb.Ident(name)
	if !slices.Contains(c.splits, name) {
		return value
	}
	return "coalesce(" + value + ", " + c.column(name) + ")"
}

const passingQuery = `with _days as (
{days}
)
{select}`

// Nearly all values have to begin after the one before has ended. Not all do: week 1 may come again on December 31.
const valuesFollow = `(select coalesce(avg(_follows::int) > 0.75, true) from (
select min(_day) > lag(max(_day)) over (partition by _reset order by min(_day), max(_day)) as _follows
from _days group by _reset, {values}
))`

// passing says which dimensions pass, alone or together as year and month do. It looks at two years before the table's
// first day as well, so that a young table's weekdays and months recur.
func (p *part) passing(cut timeCut) string {
	cut.ifPassing = false
	reset := "null"
	if p.cumulative != "all" {
		reset = p.layer.periodOf(p.day(), p.cumulative)
	}
	columns := []string{as(p.day(), "_day"), as(reset, "_reset")}
	var values []string
	for i, d := range cut.used {
		values = append(values, fmt.Sprint("_value", i+1))
		columns = append(columns, as(d.sql, values[i]))
	}
	selected := "select distinct " + strings.Join(columns, ", ")
	days := selected + cut.from()
	span := "(select _first - 731 as _first, _last as _until from " + nested(p.extentOf([]*model{p.model})) + ")"
	if from := cut.fromDays(span); from != "" {
		// A calendar that begins later has no values for the first days.
		days += "\nunion all\n" + selected + from + where([]string{strings.Join(values, " is not null and ") + " is not null"})
	}
	follow := func(values string) string { return duckdb.SQL(valuesFollow, duckdb.Fragments{"values": values}) }
	var passes []string
	for i, d := range cut.used {
		test := follow(values[i])
		if len(values) > 1 {
			test += " or " + follow(strings.Join(values, ", "))
		}
		passes = append(passes, as(test, cut.passes(d.Name)))
	}
	return duckdb.SQL(passingQuery, duckdb.Fragments{"days": days, "select": selectList(passes)})
}

// passingEnds are the last days of the values that pass or, if no dimension does, the plain ends.
func (p *part) passingEnds(cut timeCut, plain string) string {
	anyPasses := "(select " + duckdb.Join(cut.used, " or ", func(d *dimension) string { return cut.passes(d.Name) }) + " from _passing)"
	return "from " + nested(p.endsOfCut(cut, p.day())) + " where " + anyPasses +
		"\nunion all by name\nfrom " + nested(plain) + " where not " + anyPasses
}
