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

// ifItPasses waives a condition on a dimension that the cut leaves to divide rows.
func (c timeCut) ifItPasses(name, condition string) string {
	if !c.ifPassing {
		return condition
	}
	return "(not " + c.passes(name) + " or " + condition + ")"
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

const passingQuery = `with _days as materialized (
{days}
), _dating as materialized (
{dating}
)
{select}
from _dating`

// Nearly all days need a value that ends before the next begins. Not all have one: week 1 may come again on December 31.
const valuesFollow = `(select coalesce(sum(_length * _ends_first::int) / sum(_length) > 0.75, true) from (
select count(distinct _day) as _length,
  max(_day) < lead(min(_day)) over (partition by {within} order by min(_day), max(_day)) as _ends_first
from {days} group by {within}, {values}
) where _ends_first is not null)`

// follow is true if, within each stretch of some days, the values follow one another.
func follow(days, within string, values ...string) string {
	return duckdb.SQL(valuesFollow, duckdb.Fragments{"days": days, "within": within, "values": strings.Join(values, ", ")})
}

// passing says which dimensions pass, alone or together as year and month do. One that recurs even within a month, as
// the weekday or the hour does, dates nothing, so it neither passes with the others nor keeps them from passing.
func (p *part) passing() string {
	cut := p.timeCut()
	cut.ifPassing = false
	var values, dating, dates []string
	for i := range cut.used {
		value, isDate := fmt.Sprint("_value", i+1), fmt.Sprint("_dates", i+1)
		values = append(values, value)
		dating = append(dating, as(follow("_days", "_month", value), isDate))
		dates = append(dates, "if("+isDate+", "+value+", null)")
	}
	together := follow("_days, _dating", "_reset", dates...)
	var passes []string
	for i, d := range cut.used {
		test := follow("_days", "_reset", values[i])
		if len(values) > 1 {
			test += fmt.Sprint(" or _dates", i+1, " and ", together)
		}
		passes = append(passes, as(test, cut.passes(d.Name)))
	}
	return duckdb.SQL(passingQuery, duckdb.Fragments{
		"days": p.valuesByDay(cut, values), "dating": selectList(dating), "select": selectList(passes),
	})
}

// valuesByDay has the cut's dimensions on each day, under the names given. It goes back two years before the table's
// first day, so that a young table's weekdays and months recur.
func (p *part) valuesByDay(cut timeCut, names []string) string {
	reset := "null"
	if p.cumulative != "all" {
		reset = p.layer.periodOf("_day", p.cumulative)
	}
	columns := []string{as(p.day(), "_day")}
	for i, d := range cut.used {
		columns = append(columns, as(d.sql, names[i]))
	}
	selected := "select distinct " + strings.Join(columns, ", ")
	days := selected + cut.from()
	span := "(select _first - 731 as _first, _last as _until from " + nested(p.extentOf([]*model{p.model})) + ")"
	if from := cut.fromSteps(span, "day"); from != "" {
		// A calendar that begins later has no values for the first days.
		begin := "min(_day) filter (where " + strings.Join(names, " is not null and ") + " is not null) over ()"
		days += "\nunion all\nfrom " + nested(selected+from) + "\nqualify _day >= " + begin
	}
	return selectList([]string{"*", as(reset, "_reset"), as(p.layer.periodOf("_day", "month"), "_month")}) + "\nfrom " + nested(days)
}

// anyPasses is a condition on the row of _passing.
func (c timeCut) anyPasses() string {
	return duckdb.Join(c.used, " or ", func(d *dimension) string { return c.passes(d.Name) })
}

// passingEnds are the last days of the values that pass or, if no dimension does, the plain ends.
func (p *part) passingEnds(cut timeCut, plain string) string {
	anyPasses := "(select " + cut.anyPasses() + " from _passing)"
	return "from " + nested(p.endsOfCut(cut, p.day())) + " where " + anyPasses +
		"\nunion all by name\nfrom " + nested(plain) + " where not " + anyPasses
}
