package metrics

import (
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
)

// _running has each group's totals as of each day on which it has rows. A period gets the latest of those.
const runningTotals = `, _running as (
{totals}
)
{select}
from {wanted} as _wanted
asof join _running on {same}_end >= _day{where}`

// rollsUp says how a function's daily results combine. Any other is computed over the rows themselves, more slowly.
var rollsUp = map[string]duckdb.Template{
	"sum":        "sum({daily}) over _so_far",
	"min":        "min({daily}) over _so_far",
	"max":        "max({daily}) over _so_far",
	"count":      "(sum({daily}) over _so_far)::bigint",
	"count_star": "(sum({daily}) over _so_far)::bigint",
}

// cumulativeSQL aggregates all rows up to each period's end, those before the request's first day included.
func (p *part) cumulativeSQL() string {
	fragments := duckdb.Fragments{"totals": p.totalsSoFar(), "wanted": "_ends", "same": "", "where": ""}
	if len(p.dimensions) > 0 {
		fragments["wanted"] = "(from _ends, (select distinct " + duckdb.Idents(p.dimensions) + " from _running))"
		fragments["same"] = p.sameGroup("_wanted", "_running") + " and "
	}
	if reset := p.cumulative; reset != "all" {
		fragments["where"] = where([]string{p.layer.periodOf("_day", reset) + " = " + p.layer.periodOf("_end", reset)})
	}
	var columns []string
	for _, name := range p.dimensions {
		columns = append(columns, as(p.timeCut().groupValue(name), name))
	}
	columns = p.endGroups(columns)
	for i := range p.measures {
		columns = append(columns, p.column(i))
	}
	fragments["select"] = selectList(columns)
	return p.withEnds() + duckdb.SQL(runningTotals, fragments)
}

// partitionKey is what the rows of one running total share: their group, and the period after which it starts again.
func (p *part) partitionKey(day string, dimension func(name string) string) (shared []string) {
	for _, name := range p.dimensions {
		shared = append(shared, dimension(name))
	}
	if p.cumulative != "all" {
		shared = append(shared, p.layer.periodOf(day, p.cumulative))
	}
	return shared
}

func soFar(stretch []string, day string) string {
	if len(stretch) == 0 {
		return "\nwindow _so_far as (order by " + day + ")"
	}
	return "\nwindow _so_far as (partition by " + strings.Join(stretch, ", ") + " order by " + day + ")"
}

func (p *part) runningFrom() string { return p.from() + p.timeCut().passingJoin() }

func (p *part) runningDimensions() (columns []string) {
	for _, name := range p.dimensions {
		columns = append(columns, as(p.timeCut().rowValue(name), name))
	}
	return columns
}

// runningConditions leave out the filters that choose the days as of which the totals are taken.
func (p *part) runningConditions() []string {
	conditions := days{to: p.days.to}.conditions(p.model)
	for _, filter := range p.filters {
		condition := filter.on(p.model.dimension(filter.name).sql)
		if p.model.isOfTime(filter.name) {
			condition = "(" + p.timeCut().passes(filter.name) + " or " + condition + ")"
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// totalsSoFar has the dimensions, _day, and each measure as of that day.
func (p *part) totalsSoFar() string {
	conditions := append(p.runningConditions(), p.day()+" is not null")
	stretch := p.partitionKey(p.day(), p.timeCut().rowValue)
	if p.measures[0].counted != "" {
		return p.distinctSoFar(conditions, stretch)
	}
	groups, rows := append(p.runningDimensions(), p.day()+" as _day"), p.runningFrom()+where(conditions)
	if slices.ContainsFunc(p.measures, func(m measure) bool { return m.distinct || rollsUp[m.function] == "" }) {
		totals := p.totals(func(m measure) string { return m.sql() + " over _so_far" })
		return "select distinct " + strings.Join(append(groups, totals...), ", ") + rows + soFar(stretch, p.day())
	}
	totals := p.totals(func(m measure) string { return duckdb.SQL(rollsUp[m.function], duckdb.Fragments{"daily": m.sql()}) })
	return selectList(append(groups, totals...)) + rows + groupBy(len(groups)) + soFar(stretch, p.day())
}

// distinctSoFar counts each value on the first day that it occurs.
func (p *part) distinctSoFar(conditions, stretch []string) string {
	m := p.measures[0]
	conditions = append(conditions, m.counted+" is not null")
	for _, filter := range m.filters {
		conditions = append(conditions, filter.sql)
	}
	firsts := selectList(append(p.runningDimensions(), "min("+p.day()+") as _day")) + p.runningFrom() + where(conditions) +
		"\ngroup by " + strings.Join(append(stretch, m.counted), ", ")
	var groups []string
	for _, name := range p.dimensions {
		groups = append(groups, duckdb.Ident(name))
	}
	total := "(sum(count(*)) over _so_far)::bigint as " + p.column(0)
	return selectList(append(groups, "_day", total)) + "\nfrom " + nested(firsts) + groupBy(len(groups)+1) +
		soFar(p.partitionKey("_day", duckdb.Ident), "_day")
}
