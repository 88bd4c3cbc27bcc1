package metrics

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
)

// A statement is a query's SQL while it is put together. Measures that take the same rows share a part. Parts are
// aggregated apart and only then put side by side, so that no table's rows multiply another's.
type statement struct {
	*query
	parts       []*part
	definitions []definition
	result      string // has the result's columns, in no order
}

// A definition is a CTE. Tables cannot have its name, as theirs start with a letter.
type definition struct{ name, sql string }

func (q *query) sql() string { return q.statement().ordered() }

func (q *query) statement() *statement {
	s := &statement{query: q}
	var columns, compared []string
	for _, m := range q.metrics {
		columns, compared = append(columns, as(s.value(m, asAsked, false), m.Name)), append(compared, s.comparedColumns(m)...)
	}
	if len(s.parts) > 1 || s.parts[0].timing != (timing{}) || q.fillsPeriods() || q.top > 0 {
		s.result = s.combine(append(columns, compared...))
		return s
	}
	for i, m := range q.metrics {
		columns[i] = as(m.value(asAsked, func(m measure, a emptyValue) string {
			if m.sums() && q.isZero(m, a, false) {
				return orZero(m.sql())
			}
			return m.sql()
		}), m.Name)
	}
	s.result = s.parts[0].aggregate(columns, s.parts[0].conditions(q.days))
	return s
}

// define returns the name of a CTE, which starts with stem.
func (s *statement) define(stem, sql string) string {
	at := slices.IndexFunc(s.definitions, func(d definition) bool { return d.sql == sql })
	if at < 0 {
		at = len(s.definitions)
		s.definitions = append(s.definitions, definition{fmt.Sprint(stem, at+1), sql})
	}
	return s.definitions[at].name
}

// with puts the definitions before a query. They are materialized because, under a LIMIT, DuckDB would otherwise copy
// each into every place that reads it, and the copies multiply until planning runs out of memory.
func (s *statement) with(sql string) string {
	if len(s.definitions) == 0 {
		return sql
	}
	list := duckdb.Join(s.definitions, ", ", func(d definition) string { return d.name + " as materialized " + nested(d.sql) })
	return "with " + list + "\n" + sql
}

// isZero reports whether a measure is 0, rather than NULL, where there are no rows. Fill leaves a gap in a balance.
// Only fill finds out whether the tables reach back to an earlier period, so zeros is for the present alone.
func (q *query) isZero(m measure, a emptyValue, earlier bool) bool {
	asked := q.fill || q.zeros && !earlier
	return m.counts() || m.sums() && (a == asZero || a == asAsked && asked && m.overTime == "")
}

func orZero(sql string) string { return "coalesce(" + sql + ", 0)" }

// value is a metric in terms of the parts' columns.
func (s *statement) value(owner *metric, a emptyValue, earlier bool) string {
	return owner.value(a, func(m measure, a emptyValue) string {
		p := s.partFor(m, owner, earlier)
		total := "any_value(" + p.add(m) + ")"
		if !s.isZero(m, a, earlier) {
			return total
		} else if known := s.isKnown(p); known != "" {
			return "if(" + known + ", " + orZero(total) + ", null)"
		}
		return orZero(total)
	})
}

func (s *statement) partFor(m measure, owner *metric, earlier bool) *part {
	var span []*model
	if m.carries() {
		span = modelsOf(owner)
	}
	p := find(s.parts, func(p *part) bool { return p.isEarlier == earlier && slices.Equal(p.span, span) && p.takes(m) })
	if p == nil {
		p = s.newPart(m.model, m.timing, span)
		p.number, p.isEarlier = len(s.parts)+1, earlier
		s.parts = append(s.parts, p)
		if p.cumulative != "" && !p.timeCut().isEmpty() {
			p.sharedPassing = "from " + s.define("_passing", p.passing())
		}
		if earlier {
			p.days = s.earlier.days
		}
	}
	return p
}

// combine gives each group one row of the columns. With fill, an empty row for each period and group joins the parts'.
func (s *statement) combine(columns []string) string {
	const union = "\nunion all by name\n"
	periods := ""
	if s.fillsPeriods() {
		periods = s.define("_periods", s.periods())
	}
	rows := "from " + nested(duckdb.Join(s.parts, union, func(p *part) string {
		rows := p.aligned(s.define("_part", p.sql()))
		if p.isEarlier && s.fillsPeriods() {
			return "from (" + rows + ") where period in (select period from " + periods + ")"
		}
		return rows
	}))
	if s.earlier != nil && s.grain != "" && !s.fill {
		rows += where(s.comparedPeriods())
	}
	rows = "from " + s.define("_rows", rows)
	if len(s.dimensions) > 0 && (s.fillsPeriods() || s.top > 0) {
		s.definitions = append(s.definitions, definition{"_groups", "select distinct " + duckdb.Idents(s.dimensions) + " " + rows})
		kept := "_groups"
		if s.top > 0 {
			kept = "_leaders"
			s.definitions = append(s.definitions, definition{kept, s.topGroups()})
		}
		periods += ", " + kept
	}
	if s.fillsPeriods() {
		rows = "from " + nested(rows+union+"from "+periods)
	}
	if s.listsPreviousDays() {
		columns = append(columns, as("any_value(_from)", previousFrom), as("any_value(_to)", previousTo))
	}
	groups := s.groups()
	for i, group := range groups {
		groups[i] = duckdb.Ident(group)
	}
	return selectList(append(groups, columns...)) + "\n" + rows + groupBy(len(groups))
}

// A group that has no value over the whole range, such as a balance that has run out, comes last.
const topGroupsQuery = `select _groups.*, row_number() over (order by {rank}, {ties}) as _rank
from _groups
left join {totals} as _totals on {same}
qualify _rank <= {top}`

// topGroups are the groups that lead in the first metric over the whole range.
func (s *statement) topGroups() string {
	totals := *s.query
	totals.metrics, totals.grain, totals.earlier, totals.top = s.metrics[:1], "", nil, 0
	ranking := totals.statement()
	return duckdb.SQL(topGroupsQuery, duckdb.Fragments{
		"rank": s.rankOrder("_totals."), "totals": nested(ranking.with(ranking.result)), "top": fmt.Sprint(s.top),
		"same": s.sameGroup("_groups", "_totals"),
		"ties": duckdb.Join(s.dimensions, ", ", func(name string) string { return "_groups." + duckdb.Ident(name) }),
	})
}

func (q *query) rankOrder(qualifier string) string {
	first := qualifier + duckdb.Ident(q.metrics[0].Name)
	if q.rank == "largest" && numericType.MatchString(q.metrics[0].sqlType) {
		return "abs(" + first + ") desc"
	}
	return first + " desc"
}

// kept is the result's rows that pass the filters on metrics, and that belong to a leading group.
func (s *statement) kept() string {
	if len(s.having) == 0 && s.top == 0 && s.rank == "" {
		return s.result
	}
	sql := "select result.*\nfrom " + nested(s.result) + " as result"
	if s.top > 0 {
		sql += "\njoin _leaders on " + s.sameGroup("_leaders", "result")
	}
	var conditions []string
	for _, test := range s.having {
		conditions = append(conditions, test.on("result."+duckdb.Ident(test.name)))
	}
	return sql + where(conditions)
}

func (s *statement) ordered() string {
	sql, order := s.with(s.kept()), slices.Clone(s.order)
	switch {
	case len(order) > 0 && s.rank != "":
		order = append(order, s.rankOrder(""))
	case len(order) > 0:
	case s.grain == "" && (s.limit > 0 || s.top > 0 || s.rank != ""):
		order = []string{s.rankOrder("")}
	case s.top > 0 && s.rank != "":
		order = []string{periodColumn, "_rank"}
	}
	for _, group := range s.groups() {
		order = append(order, duckdb.Ident(group))
	}
	if len(order) > 0 {
		sql += "\norder by " + strings.Join(order, ", ")
	}
	if s.limit > 0 {
		sql += fmt.Sprint("\nlimit ", s.limit)
	}
	return sql
}

func (s *statement) count(rows string) string { return s.with("select count(*) from " + nested(rows)) }
