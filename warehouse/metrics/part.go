package metrics

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
)

// A part is a subquery for the measures of one model that take the same rows. It has a row for each of the query's
// groups, and a column for each measure.
type part struct {
	*query
	timing
	model     *model
	isEarlier bool     // it is what the present is compared with
	span      []*model // if it carries rows forward, it does so to the last day of any of these tables
	days      days
	number    int
	measures  []measure
	// sharedPassing reads the result of passing from the statement, so that it is worked out once.
	sharedPassing string
}

func (q *query) newPart(m *model, t timing, span []*model) *part {
	return &part{query: q, model: m, timing: t, span: span, days: q.days}
}

func (p *part) column(measure int) string { return fmt.Sprintf("_measure%d_%d", p.number, measure+1) }

// takes reports whether a measure can join those that the part has. A running distinct count needs its own.
func (p *part) takes(m measure) bool {
	first := p.measures[0]
	apart := m.cumulative != "" && m.counted+first.counted != "" && m.sql() != first.sql()
	return p.model == m.model && p.timing == m.timing && !apart
}

// add returns the name of a measure's column.
func (p *part) add(m measure) string {
	at := slices.IndexFunc(p.measures, func(other measure) bool { return other.sql() == m.sql() })
	if at < 0 {
		at, p.measures = len(p.measures), append(p.measures, m)
	}
	return p.column(at)
}

func (p *part) sql() string {
	switch {
	case p.cumulative != "":
		return p.cumulativeSQL()
	case p.per != "":
		return p.carriedSQL()
	case p.overTime != "":
		return p.balanceSQL()
	}
	return p.aggregate(p.totals(measure.sql), p.conditions(p.days))
}

// periodOf is the period to which a day counts, unless aligned moves that.
func (p *part) periodOf(day string) string {
	if p.isEarlier && p.earlier.byDay {
		day = p.earlier.forward(day)
	}
	return p.layer.periodOf(day, p.grain)
}

// aligned reads rows of the part's periods, with an earlier one's moved to those that they are compared with.
func (p *part) aligned(rows string) string {
	if !p.isEarlier || p.grain == "" || p.earlier.byDay {
		return "from " + rows
	}
	// No day is a year after the 29th of February.
	const moved = `select * replace ({moved} as period) from {rows}
where period + {step} - {step} = period`
	return duckdb.SQL(moved, duckdb.Fragments{"moved": p.earlier.forward(periodColumn), "step": p.earlier.back.sql(), "rows": rows})
}

func (p *part) totals(sql func(measure) string) []string {
	totals := make([]string, len(p.measures))
	for i, m := range p.measures {
		totals[i] = sql(m) + " as " + p.column(i)
	}
	return totals
}

// day is the day of a row, in the project's zone.
func (p *part) day() string { return p.model.time.sql + "::date" }

func (p *part) dimensionColumns() (columns []string) {
	for _, name := range p.dimensions {
		columns = append(columns, as(p.model.dimension(name).sql, name))
	}
	return columns
}

// aggregate computes columns over the rows of each group that meet the conditions.
func (p *part) aggregate(columns, conditions []string) string {
	groups := p.dimensionColumns()
	if p.grain != "" {
		groups = slices.Insert(groups, 0, as(p.periodOf(p.day()), periodColumn))
	}
	return selectList(append(groups, columns...)) + p.from() + where(conditions) + groupBy(len(groups))
}

// conditions are the request's filters, and that a row lies within some days.
func (p *part) conditions(within days) (conditions []string) {
	if p.model.time != nil {
		conditions = within.conditions(p.model)
	}
	for _, filter := range p.filters {
		conditions = append(conditions, filter.on(p.model.dimension(filter.name).sql))
	}
	return conditions
}

func (p *part) from() string { return p.model.from(p.joins()) }

// joins are those that the part needs.
func (p *part) joins() (joins []*join) {
	var used []expression
	for _, m := range p.measures {
		used = append(used, m.expressions()...)
	}
	for _, name := range p.dimensions {
		used = append(used, p.model.dimension(name).expression)
	}
	for _, filter := range p.filters {
		used = append(used, p.model.dimension(filter.name).expression)
	}
	if p.grain != "" || p.days != (days{}) || p.timing != (timing{}) {
		used = append(used, *p.model.time)
	}
	return p.use(p.model, used...)
}

// use returns the joins that some of a model's expressions need. It notes what they mean for the plan.
func (q *query) use(m *model, used ...expression) (joins []*join) {
	for _, e := range used {
		joins, q.volatile = addNew(joins, e.joins...), q.volatile || e.volatile
	}
	q.tables = addNew(q.tables, m.Table)
	for _, j := range joins {
		q.tables, q.keys = addNew(q.tables, j.Table), addKey(q.keys, j.Key)
	}
	return joins
}

// timeFrom is just enough of a FROM clause to know each row's time.
func (p *part) timeFrom() string { return p.model.from(p.model.time.joins) }

func (m *model) from(joins []*join) string {
	return "\nfrom " + duckdb.Ident(m.Table) + m.joinClauses(joins)
}

func (m *model) joinClauses(joins []*join) string {
	var sql strings.Builder
	for _, j := range m.joins {
		if !slices.Contains(joins, j) {
			continue
		}
		table := duckdb.Ident(j.Table)
		if j.alias != j.Table {
			table = as(table, j.alias)
		}
		sql.WriteString("\nleft join " + table + " on " + j.on)
	}
	return sql.String()
}
