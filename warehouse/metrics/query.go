package metrics

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/engine"
)

const periodColumn = "period"

// A query is a request that has been checked.
type query struct {
	layer           *Layer
	metrics         []*metric
	dimensions      []string
	grain           string
	days            days
	back            *step // set to compare
	filters, having []condition
	order           []string
	limit, top      int64
	params          engine.Params

	// What the SQL turns out to need.
	tables   []string
	keys     []Key
	volatile bool
}

func (q *query) plan(sql string) Plan {
	p := Plan{SQL: sql, Params: q.params, Grain: q.grain, Tables: q.tables, Keys: q.keys, Volatile: q.volatile}
	for _, m := range q.metrics {
		p.Metrics, p.Volatile = append(p.Metrics, m.Name), p.Volatile || m.volatile
	}
	return p
}

// groups are the columns that tell the result's rows apart.
func (q *query) groups() []string {
	if q.grain == "" {
		return slices.Clone(q.dimensions)
	}
	return append([]string{periodColumn}, q.dimensions...)
}

// comparisons are the columns that compare adds for each metric, after all of the metrics themselves.
var comparisons = [][2]string{
	{"_previous", "{then}"},
	{"_change", "{now} - {then}"},
	{"_change_pct", "100 * ({now} - {then}) / nullif(abs({then}), 0)"},
}

// compared lists the comparisons of a metric. There is no arithmetic on one such as max(order_date).
func (q *query) compared(m *metric) [][2]string {
	if q.back == nil {
		return nil
	} else if !numericType.MatchString(m.sqlType) {
		return comparisons[:1]
	}
	return comparisons
}

func (q *query) columns() []string {
	columns := q.groups()
	for _, m := range q.metrics {
		columns = append(columns, m.Name)
	}
	for _, m := range q.metrics {
		for _, comparison := range q.compared(m) {
			columns = append(columns, m.Name+comparison[0])
		}
	}
	return columns
}

func (q *query) sql() string {
	sql := q.unordered()
	var conditions []string
	for _, test := range q.having {
		conditions = append(conditions, test.on(engine.Ident(test.name)))
	}
	if q.top > 0 {
		conditions = append(conditions, q.leads())
	}
	if len(conditions) > 0 {
		sql = "select *\nfrom " + nested(sql) + " as result" + where(conditions)
	}
	order := slices.Clone(q.order)
	for _, group := range q.groups() {
		order = append(order, engine.Ident(group))
	}
	if len(order) > 0 {
		sql += "\norder by " + strings.Join(order, ", ")
	}
	if q.limit > 0 {
		sql += fmt.Sprint("\nlimit ", q.limit)
	}
	return sql
}

// leads is true of the groups that are highest in the first metric over the whole range.
func (q *query) leads() string {
	ranking := *q
	ranking.metrics, ranking.grain, ranking.back, ranking.having = q.metrics[:1], "", nil, nil
	ranking.order, ranking.limit, ranking.top = []string{engine.Ident(q.metrics[0].Name) + " desc"}, q.top, 0
	return "exists (from " + nested(ranking.sql()) + " as leaders where " + q.sameGroup("leaders", "result") + ")"
}

func (q *query) sameGroup(a, b string) string {
	return engine.Join(q.dimensions, " and ", func(name string) string {
		return fmt.Sprintf("%s.%s is not distinct from %s.%[2]s", a, engine.Ident(name), b)
	})
}

func nested(sql string) string { return "(\n" + sql + "\n)" }

func where(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return "\nwhere " + strings.Join(conditions, "\n  and ")
}

// groupBy groups by the first columns, by position: a name could also be that of a table's column.
func groupBy(count int) string {
	if count == 0 {
		return ""
	}
	positions := make([]string, count)
	for i := range positions {
		positions[i] = fmt.Sprint(i + 1)
	}
	return "\ngroup by " + strings.Join(positions, ", ")
}

func as(sql, name string) string { return sql + " as " + engine.Ident(name) }

func selectList(columns []string) string { return "select " + strings.Join(columns, ",\n  ") }

// unordered gives the result's columns. Measures that take the same rows share a part. Parts are aggregated apart and
// only then put side by side, so that no table's rows multiply another's.
func (q *query) unordered() string {
	var parts []*part
	place := func(m measure, earlier bool) string {
		p := find(parts, func(p *part) bool { return p.earlier == earlier && p.takes(m) })
		if p == nil {
			p = &part{query: q, model: m.model, timing: m.timing, earlier: earlier, days: q.days}
			p.number = len(parts) + 1
			if parts = append(parts, p); earlier {
				p.days = q.back.before(q.days)
			}
		}
		total := "any_value(" + p.add(m) + ")"
		if m.counts() {
			return "coalesce(" + total + ", 0)"
		}
		return total
	}
	value := func(m *metric, sql func(measure) string) string {
		return fill(m.formula, len(m.measures), func(i int) string { return sql(m.measures[i]) })
	}
	now := func(m measure) string { return place(m, false) }
	var columns, flat, compared []string
	for _, m := range q.metrics {
		columns, flat = append(columns, as(value(m, now), m.Name)), append(flat, as(value(m, measure.sql), m.Name))
		for _, comparison := range q.compared(m) {
			holes := engine.Holes{"now": value(m, now), "then": value(m, func(m measure) string { return place(m, true) })}
			compared = append(compared, as(engine.SQL(comparison[1], holes), m.Name+comparison[0]))
		}
	}
	if len(parts) == 1 && parts[0].timing == (timing{}) {
		return parts[0].aggregate(flat, parts[0].conditions(q.days))
	}
	return q.combine(parts, append(columns, compared...))
}

func (q *query) combine(parts []*part, columns []string) string {
	groups := q.groups()
	for i, group := range groups {
		groups[i] = engine.Ident(group)
	}
	definitions := engine.Join(parts, ", ", func(p *part) string { return p.name() + " as " + nested(p.sql()) })
	union := engine.Join(parts, "\nunion all by name\n", (*part).aligned)
	sql := "with " + definitions + "\n" + selectList(append(groups, columns...)) + "\nfrom " + nested(union)
	if q.back != nil && q.grain != "" {
		sql += where(q.comparedPeriods())
	}
	return sql + groupBy(len(groups))
}

// comparedPeriods bounds the periods that earlier ones are moved to: the last would be of a time that has not come,
// and the first may lie before a 29th of February that the request starts with. The end is that of the tables,
// whatever the filters, so that a fall to nothing has its row.
func (q *query) comparedPeriods() []string {
	last := engine.Join(modelsOf(q.metrics...), ", ", func(m *model) string {
		return "(select max(" + m.time.sql + ")::date" + m.from(m.time.joins) + ")"
	})
	conditions := []string{"(period <= greatest(" + last + ") or period is null)"}
	if q.days.from != nil {
		conditions = append(conditions, "period >= "+q.layer.periodOf(dateLiteral(*q.days.from), q.grain))
	}
	return conditions
}
