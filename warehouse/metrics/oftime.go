package metrics

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// A dimension of time, such as the year, has one value at each moment. It divides a balance's moments, as a grain does,
// while any other dimension divides the rows of one moment.

// A timeColumn is the one column that a model's time is made from.
type timeColumn struct{ alias, name, sqlType string }

// timeColumnOf is nil if a time is made from several columns, or from text such as a file's name, which may hold more.
func (c *compiler) timeColumnOf(m *model, moment expression) *timeColumn {
	columns := moment.columns(m)
	if len(columns) != 1 {
		return nil
	}
	sqlType := engine.SQLType(c.typeOf(moment.reads[0]))
	if !isTimeType(sqlType) && !numericType.MatchString(sqlType) {
		return nil
	}
	return &timeColumn{columns[0][0], columns[0][1], sqlType}
}

func isTimeType(sqlType string) bool {
	return sqlType == "DATE" || strings.HasPrefix(sqlType, "TIMESTAMP")
}

// columns are the alias and the name of each column that an expression reads.
func (e expression) columns(m *model) [][2]string {
	columns := slices.Clone(e.joined)
	for _, name := range e.own {
		columns = append(columns, [2]string{m.Table, name})
	}
	return columns
}

// followsTime reports whether a column is the time's own, or belongs to a table, such as a calendar, that is joined on it.
func (m *model) followsTime(alias, name string) bool {
	isTime := func(name string) bool { return m.timeColumn.alias == alias && m.timeColumn.name == name }
	j := m.join(alias)
	if isTime(name) || j != nil && len(j.Columns) == 1 && isTime(j.Columns[0]) {
		return true
	} else if j == nil {
		return false
	}
	left := m.Table
	if j.parent != nil {
		left = j.parent.alias
	}
	for key := 0; key < len(j.reads); key += 2 {
		if !m.followsTime(left, j.reads[key].Name) {
			return false
		}
	}
	return true
}

// computesFromTime reports whether the definitions show that a dimension is of time.
func (m *model) computesFromTime(d *dimension) bool {
	columns := d.columns(m)
	isOther := func(column [2]string) bool { return !m.followsTime(column[0], column[1]) }
	return m.timeColumn != nil && len(columns) > 0 && !slices.ContainsFunc(columns, isOther)
}

func (m *model) isOfTime(name string) bool {
	d := m.dimension(name)
	return m.time != nil && (d.OfTime || m.computesFromTime(d))
}

// A timeCut is how a request's dimensions of time divide and filter a model's moments.
type timeCut struct {
	model      *model
	splits     []string // the names of dimensions
	conditions []string
	used       []*dimension
	// ifPassing confines the cut to the dimensions that pass, as a running total needs.
	ifPassing bool
}

func (p *part) timeCut() timeCut {
	cut := timeCut{model: p.model, ifPassing: p.cumulative != ""}
	for _, name := range p.dimensions {
		if p.model.isOfTime(name) {
			cut.splits, cut.used = append(cut.splits, name), append(cut.used, p.model.dimension(name))
		}
	}
	for _, filter := range p.filters {
		if d := p.model.dimension(filter.name); p.model.isOfTime(filter.name) {
			cut.used = addNew(cut.used, d)
			cut.conditions = append(cut.conditions, cut.ifItPasses(filter.name, filter.on(d.sql)))
		}
	}
	return cut
}

func (c timeCut) isEmpty() bool { return len(c.used) == 0 }

// column is what a split is called beside the table's own columns.
func (c timeCut) column(split string) string {
	return fmt.Sprint("_when", slices.Index(c.splits, split)+1)
}

func (c timeCut) columns() (columns []string) {
	for _, name := range c.splits {
		value := c.model.dimension(name).sql
		if c.ifPassing {
			value = "if(" + c.passes(name) + ", " + value + ", null)"
		}
		columns = append(columns, as(value, c.column(name)))
	}
	return columns
}

func (c timeCut) joinClauses() string {
	joins := slices.Clone(c.model.time.joins)
	for _, d := range c.used {
		joins = addNew(joins, d.joins...)
	}
	return c.model.joinClauses(joins) + c.passingJoin()
}

// from is just enough of a FROM clause to know each row's time, and its dimensions of time.
func (c timeCut) from() string { return "\nfrom " + duckdb.Ident(c.model.Table) + c.joinClauses() }

// fromSteps is like from, with a row for each day or hour from a span's _first to its _until in place of the table's.
// It is "" if the dimensions cannot be worked out from the time alone.
func (c timeCut) fromSteps(span, unit string) string {
	m, column := c.model, c.model.timeColumn
	isStored := func(d *dimension) bool { return !m.computesFromTime(d) }
	if slices.ContainsFunc(c.used, isStored) || column.alias != m.Table || !isTimeType(column.sqlType) {
		return ""
	}
	step := as("unnest(generate_series(_first, _until, interval 1 "+unit+"))::"+column.sqlType, column.name)
	return "\nfrom " + as("(select "+step+" from "+span+")", m.Table) + c.joinClauses()
}
