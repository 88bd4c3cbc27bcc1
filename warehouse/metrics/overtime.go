package metrics

import (
	"slices"
	"strings"

	"tarn/warehouse/engine"
)

// balanceSQL takes the rows of each period's last, or first, moment. That moment is the table's own, whatever the
// filters and groups, so that the parts of a balance add up to the whole.
func (p *part) balanceSQL() string {
	moment := p.model.time.sql
	edges := "select " + map[string]string{"last": "max", "first": "min"}[p.overTime] + "(" + moment + ")" +
		p.timeFrom() + where(p.days.conditions(moment))
	if p.grain != "" {
		edges += "\ngroup by " + p.layer.periodOf(p.day(), p.grain)
	}
	return p.aggregate(p.totals(measure.sql), append(p.conditions(p.days), moment+" in "+nested(edges)))
}

// _ends has a row for each period from the table's first day to its last, as far as the request's days go, whether or
// not the period has rows. _end is the day as of which the period is reported.
const periodEnds = `with _span as (
select greatest(min({day}), {from}) as _first, least(max({day}), {to}) as _last{table}
where isfinite({day})
), _ends as (
{ends}
)`

const (
	endOfAll     = "select _last as _end from _span"
	endOfPeriods = `select {period} as _period, max(_day) as _end
from (select unnest(generate_series(_first, _last, interval 1 day))::date as _day from _span)
group by 1`
)

func (p *part) withEnds() string {
	holes := engine.Holes{"day": p.day(), "table": p.timeFrom(), "from": "null", "to": "null", "ends": endOfAll}
	if p.days.from != nil {
		holes["from"] = dateLiteral(*p.days.from)
	}
	if p.days.to != nil {
		holes["to"] = dateLiteral(*p.days.to)
	}
	if p.grain != "" {
		holes["ends"] = engine.SQL(endOfPeriods, engine.Holes{"period": p.layer.periodOf("_day", p.grain)})
	}
	return engine.SQL(periodEnds, holes)
}

func (p *part) endGroups(dimensions []string) []string {
	if p.grain == "" {
		return dimensions
	}
	return append([]string{as("_period", periodColumn)}, dimensions...)
}

// Each row holds from its own day until that of the next row of the same thing.
const carriedRows = `
from (
select {table}.*, {day} as _since,
  min({day}) over (partition by {per} order by {moment} groups between 1 following and 1 following) as _until{from}
) as {table}
join _ends on _since <= _end and _end < coalesce(_until, date 'infinity'){joins}`

// carriedSQL takes the newest row of each thing as of each period's end, however old that row is.
func (p *part) carriedSQL() string {
	groups := p.endGroups(p.dimensionColumns())
	rows := engine.SQL(carriedRows, engine.Holes{
		"table": engine.Ident(p.model.Table), "day": p.day(), "moment": p.model.time.sql, "per": p.per,
		"from": p.timeFrom(), "joins": p.model.joinClauses(p.joins()),
	})
	return p.withEnds() + "\n" + selectList(append(groups, p.totals(measure.sql)...)) + rows +
		where(p.conditions(days{})) + groupBy(len(groups))
}

// _running has each group's totals as of each day on which it has rows. A period gets the latest of those.
const runningTotals = `, _running as (
{totals}
window _so_far as ({partition}order by {day})
)
{select}
from {wanted} as _wanted
asof join _running on {same}_end >= _day{where}`

// rollsUp says how a function's daily results combine. Any other is computed over the rows themselves, more slowly.
var rollsUp = map[string]string{
	"sum":        "sum({daily}) over _so_far",
	"min":        "min({daily}) over _so_far",
	"max":        "max({daily}) over _so_far",
	"count":      "(sum({daily}) over _so_far)::bigint",
	"count_star": "(sum({daily}) over _so_far)::bigint",
}

// cumulativeSQL aggregates all rows up to each period's end, those before the request's first day included.
func (p *part) cumulativeSQL() string {
	groups := append(p.dimensionColumns(), p.day()+" as _day")
	rows := p.from() + where(append(p.conditions(days{to: p.days.to}), p.day()+" is not null"))
	holes := engine.Holes{"day": p.day(), "wanted": "_ends", "same": "", "partition": "", "where": ""}
	if slices.ContainsFunc(p.measures, func(m measure) bool { return m.distinct || rollsUp[m.function] == "" }) {
		totals := p.totals(func(m measure) string { return m.sql() + " over _so_far" })
		holes["totals"] = "select distinct " + strings.Join(append(groups, totals...), ", ") + rows
	} else {
		totals := p.totals(func(m measure) string {
			return engine.SQL(rollsUp[m.function], engine.Holes{"daily": m.sql()})
		})
		holes["totals"] = selectList(append(groups, totals...)) + rows + groupBy(len(groups))
	}
	var partition, columns []string
	for _, name := range p.dimensions {
		partition, columns = append(partition, p.model.dimension(name).sql), append(columns, "_wanted."+engine.Ident(name))
	}
	if len(p.dimensions) > 0 {
		holes["wanted"] = "(from _ends, (select distinct " + engine.Idents(p.dimensions) + " from _running))"
		holes["same"] = p.sameGroup("_wanted", "_running") + " and "
	}
	if reset := p.cumulative; reset != "all" {
		partition = append(partition, p.layer.periodOf(p.day(), reset))
		holes["where"] = where([]string{p.layer.periodOf("_day", reset) + " = " + p.layer.periodOf("_end", reset)})
	}
	if len(partition) > 0 {
		holes["partition"] = "partition by " + strings.Join(partition, ", ") + " "
	}
	columns = p.endGroups(columns)
	for i := range p.measures {
		columns = append(columns, p.column(i))
	}
	holes["select"] = selectList(columns)
	return p.withEnds() + engine.SQL(runningTotals, holes)
}
