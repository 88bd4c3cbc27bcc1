package metrics

import (
	"cmp"
	"slices"

	"tarn/warehouse/duckdb"
)

func (p *part) balanceSQL() string {
	return p.aggregate(p.totals(measure.sql), append(p.conditions(p.days), p.atEdge()))
}

// atEdge is true of the rows of the last, or first, moment of each period and each value of a dimension of time. That
// moment is the table's own, whatever the other filters and groups, so that the parts of a balance add up to the whole.
func (p *part) atEdge() string {
	cut, moment := p.timeCut(), p.model.time.sql
	edge := map[string]string{"last": "max", "first": "min"}[p.overTime] + "(" + moment + ")"
	groups := p.momentGroups(cut)
	edges := selectList(append(groups, edge+" as _edge")) + p.momentsFrom(cut) + groupBy(len(groups))
	own, wanted := []string{moment}, []string{"_edge"}
	for _, name := range cut.splits {
		own, wanted = append(own, p.model.dimension(name).sql), append(wanted, cut.column(name))
	}
	return isIn(own, wanted, nested(edges))
}

// momentGroups are the columns that tell apart the stretches of time which each have a moment of their own.
func (p *part) momentGroups(cut timeCut) []string {
	if p.grain == "" {
		return cut.columns()
	}
	return append([]string{as(p.periodOf(p.day()), periodColumn)}, cut.columns()...)
}

func (p *part) momentsFrom(cut timeCut) string {
	return cut.from() + where(slices.Concat(p.days.conditions(p.model), cut.conditions, []string{p.model.time.sql + " is not null"}))
}

// _ends has a row for each period from the tables' first day to lastDay, as far as the request's days go, whether or
// not the period has rows. _end is the day as of which the period is reported.
const periodEnds = `with {passing}_span as (
select greatest(min(_first), {from}) as _first, least(max(_last), {to}) as _last{until}
from {extent}
), _ends as (
{ends}
)`

const (
	endOfAll     = "select _last as _end from _span\nwhere {begun}"
	endOfPeriods = `select {period} as _period, least(max(_day), any_value(_last)) as _end
from (select unnest(generate_series(_first, _until, interval 1 day))::date as _day, _last from _span)
group by 1
having {begun}`
)

func (p *part) withEnds() string {
	// Days that start after the tables' last total was reset have none of it.
	begun := func(first, last string) string {
		if p.cumulative == "" || p.cumulative == "all" {
			return "true"
		}
		return p.layer.periodOf(first, p.cumulative) + " <= " + last
	}
	// With fill, the days go on past the tables' last, perhaps over a reset. The total is then that of their own last day.
	ofAll, ofPeriod := "_first", "min(_day)"
	if p.fill && p.days.to != nil {
		ofAll, ofPeriod = "greatest(_first, "+p.lastDay(p.days, "_last")+")", "max(_day)"
	}
	fragments := duckdb.Fragments{
		"extent": nested(p.extentOf(p.span)), "from": optionalDate(p.days.from), "to": optionalDate(p.days.to),
		"passing": "", "until": "", "ends": duckdb.SQL(endOfAll, duckdb.Fragments{"begun": begun(ofAll, "_last")}),
	}
	if p.grain != "" {
		fragments["until"] = p.untilColumn()
		fragments["ends"] = duckdb.SQL(endOfPeriods, duckdb.Fragments{"period": p.periodOf("_day"), "begun": begun(ofPeriod, "_end")})
	}
	switch cut := p.timeCut(); {
	case cut.isEmpty():
	case p.per != "":
		fragments["until"], fragments["ends"] = p.untilColumn(), p.endsOfCut(cut, p.model.time.sql)
	default:
		fragments["passing"] = "_passing as " + nested(cmp.Or(p.sharedPassing, p.passing())) + ", "
		fragments["until"], fragments["ends"] = p.untilColumn(), p.passingEnds(cut, fragments["ends"])
	}
	return duckdb.SQL(periodEnds, fragments)
}

// untilColumn gives _span the last day that is reported.
func (p *part) untilColumn() string {
	tablesEnd := "max(_last)"
	if all := modelsOf(p.metrics...); len(all) > len(p.span) {
		tablesEnd = "(select max(_last) from " + nested(p.extentOf(all)) + ")"
	}
	return ", " + p.lastDay(p.days, tablesEnd) + " as _until"
}

// endsOfCut has the last moment of each period and each value of the dimensions of time. Days without rows count too,
// since a balance or a running total is carried into them.
func (p *part) endsOfCut(cut timeCut, moment string) string {
	columns := cut.columns()
	if p.grain != "" {
		columns = append(columns, as(p.periodOf(p.day()), "_period"))
	}
	columns = append(columns, moment+" as _moment")
	conditions := where(append(cut.conditions, p.day()+" between (select _first from _span) and (select _until from _span)"))
	moments := selectList(columns) + cut.from() + conditions
	if days := cut.fromSteps("_span", "day"); days != "" {
		moments += "\nunion all\n" + selectList(columns) + days + conditions
	}
	return "select * exclude (_moment), max(_moment) as _end from " + nested(moments) + "\ngroup by all"
}

func (p *part) endGroups(dimensions []string) []string {
	if p.grain == "" {
		return dimensions
	}
	return append([]string{as("_period", periodColumn)}, dimensions...)
}

// Each row holds from its own day, or moment, until that of the next row of the same thing.
const carriedRows = `
from (
select {table}.*, {since} as _since,
  min({since}) over (partition by {per} order by {moment} groups between 1 following and 1 following) as _until{from}
) as {table}
join _ends on _since <= _end and _end < coalesce(_until, date 'infinity'){joins}`

// carriedFrom has the newest row of each thing as of each period's end, however old that row is.
func (p *part) carriedFrom() string {
	since := p.day()
	if !p.timeCut().isEmpty() {
		since = p.model.time.sql
	}
	return duckdb.SQL(carriedRows, duckdb.Fragments{
		"table": duckdb.Ident(p.model.Table), "since": since, "moment": p.model.time.sql, "per": p.per,
		"from": p.timeFrom(), "joins": p.model.joinClauses(p.joins()),
	})
}

func (p *part) carriedSQL() string {
	cut, dimensions := p.timeCut(), p.dimensionColumns()
	for _, name := range cut.splits {
		dimensions[slices.Index(p.dimensions, name)] = as(cut.column(name), name)
	}
	groups := p.endGroups(dimensions)
	return p.withEnds() + "\n" + selectList(append(groups, p.totals(measure.sql)...)) + p.carriedFrom() +
		where(p.carriedConditions()) + groupBy(len(groups))
}

// carriedConditions leave out the filters of time. Those choose the ends, at which a row of any age may hold.
func (p *part) carriedConditions() []string {
	ofTime := p.timeCut().conditions
	return slices.DeleteFunc(p.conditions(days{}), func(condition string) bool { return slices.Contains(ofTime, condition) })
}
