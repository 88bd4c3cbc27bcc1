package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/metricspec"
	"tarn/warehouse/sqltree"
)

// Compile checks models against tables, without reading a row. The layer holds every metric and dimension that is
// sound, and the problems say what is wrong with the others. weekStart is a day's English name.
func Compile(
	ctx context.Context, s *engine.Session, models []*metricspec.Model, tables Tables, weekStart string,
) (*Layer, []metricspec.Problem) {
	c := &compiler{
		ctx: ctx, session: s, tables: tables, layer: &Layer{weekStart: time.Monday},
		schemas: map[string]format.Schema{}, pending: map[string]*pendingMetric{},
	}
	for day := range time.Weekday(7) {
		if strings.EqualFold(day.String(), weekStart) {
			c.layer.weekStart = day
		}
	}
	s.Analyzer.ParseAhead(ctx, statements(models))
	var all []*pendingMetric
	for _, definition := range models {
		all = append(all, c.declareMetrics(definition, c.compileModel(definition))...)
	}
	for _, p := range all {
		if m := c.compileMetric(p); m != nil {
			c.layer.metrics = append(c.layer.metrics, m)
		}
	}
	totals := func(metrics []*metric) string { return (&query{layer: c.layer, metrics: metrics}).sql() }
	c.layer.metrics = typeAll(c, c.layer.metrics, totals, func(m *metric, sqlType string, err error) bool {
		m.sqlType = sqlType
		if err != nil {
			c.report(m.home.Model, generatedSQLProblem(err), "metrics", m.Name, "expr")
		}
		return err == nil
	})
	return c.layer, c.problems
}

type compiler struct {
	ctx      context.Context
	session  *engine.Session
	tables   Tables
	schemas  map[string]format.Schema // of the tables in use
	pending  map[string]*pendingMetric
	layer    *Layer
	problems []metricspec.Problem
}

func (c *compiler) report(m *metricspec.Model, p metricspec.Problem, path ...any) {
	p.Model, p.Path = m.Name, path
	c.problems = append(c.problems, p)
}

func problemf(format string, args ...any) metricspec.Problem {
	return metricspec.Problem{Err: fmt.Errorf(format, args...)}
}

// generatedSQLProblem is DuckDB's error about SQL that nobody wrote as it stands.
func generatedSQLProblem(err error) metricspec.Problem {
	return metricspec.Problem{Err: duckdb.Rebase(err, 0, -1)}
}

var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,99}$`)

func (c *compiler) checkName(m *metricspec.Model, section, name string) bool {
	if !namePattern.MatchString(name) || strings.EqualFold(name, periodColumn) {
		hint := "use letters, digits and underscores, and not `period`; `label:` sets what people see"
		c.report(m, problemf("%q cannot be a name", name).WithHint(hint), section, name)
		return false
	}
	return true
}

// table finds the columns of a table, and reports it unless they are merely unknown so far.
func (c *compiler) table(m *metricspec.Model, name string, allowed []string, path ...any) format.Schema {
	if name == "" {
		c.report(m, problemf("`table` is missing").Among("", allowed), path...)
		return nil
	} else if !slices.Contains(allowed, name) {
		c.report(m, problemf("%s is not a published table", name).Among(name, allowed), path...)
		return nil
	}
	if schema := c.tables.Schema(name); schema != nil {
		c.schemas[name] = schema
	}
	return c.schemas[name]
}

// compileModel compiles all but the metrics, and returns nil if those would have nothing to stand on.
func (c *compiler) compileModel(written *metricspec.Model) *model {
	definition := *written
	definition.Table = sqltree.Fold(definition.Table)
	m := &model{Model: &definition}
	if c.table(written, m.Table, c.tables.Readable, "table") == nil {
		return nil
	}
	for i := range m.Joins {
		j := c.compileJoin(m, i)
		if j == nil {
			return nil
		}
		m.joins = append(m.joins, j)
	}
	if m.Time != "" && !c.compileTime(m) {
		return nil
	}
	for i := range m.Dimensions {
		d := &dimension{Dimension: &m.Dimensions[i]}
		var ok bool
		d.expression, ok = c.rowExpression(m, cmp.Or(d.Expr, duckdb.Ident(d.Name)), "dimensions", d.Name, "expr")
		if m.dimension(d.Name) != nil {
			c.report(m.Model, problemf("there are two dimensions called %s", d.Name), "dimensions", d.Name)
		} else if c.checkName(m.Model, "dimensions", d.Name) && ok {
			m.dimensions = append(m.dimensions, d)
		}
	}
	query := func(dimensions []*dimension) string {
		return "select " + duckdb.Join(dimensions, ", ", func(d *dimension) string { return d.sql }) + m.from(m.joins)
	}
	m.dimensions = typeAll(c, m.dimensions, query, func(d *dimension, sqlType string, err error) bool {
		d.sqlType = sqlType
		if err != nil {
			c.report(m.Model, generatedSQLProblem(err), "dimensions", d.Name, "expr")
		}
		return err == nil
	})
	c.layer.models = append(c.layer.models, m)
	return m
}

func (c *compiler) compileJoin(m *model, i int) *join {
	written := m.Joins[i]
	j := &join{Key: Key{Table: sqltree.Fold(written.Table)}, alias: sqltree.Fold(cmp.Or(written.As, written.Table))}
	fail := func(p metricspec.Problem, path ...any) *join {
		c.report(m.Model, p, append([]any{"joins", i}, path...)...)
		return nil
	}
	if c.table(m.Model, j.Table, c.tables.Joinable, "joins", i, "table") == nil {
		return nil
	}
	if j.alias == m.Table || m.join(j.alias) != nil {
		return fail(problemf("%s is here twice", j.alias).WithHint("give this one another name with `as:`"), "table")
	}
	left := Column{Table: m.Table}
	leftAlias := m.Table
	if written.From != "" {
		j.parent = m.join(written.From)
		if j.parent == nil {
			return fail(problemf("no earlier join is called %s", written.From).Among(written.From, m.aliases()[1:]), "from")
		}
		left.Table, leftAlias = j.parent.Table, j.parent.alias
	}
	references, referencesAt := written.References, "references"
	if len(references) == 0 {
		references, referencesAt = written.Key, "key"
	}
	if len(written.Key) == 0 || len(references) != len(written.Key) {
		return fail(problemf("a join needs `key`, and as many columns under `references` if their names differ"))
	}
	var conditions []string
	for k := range references {
		right := Column{j.Table, references[k]}
		left.Name = written.Key[k]
		if c.schemas[left.Table].Index(left.Name) < 0 {
			return fail(c.noColumn(left), "key", k)
		} else if c.schemas[j.Table].Index(right.Name) < 0 {
			return fail(c.noColumn(right), referencesAt, k)
		}
		left, right = c.columnName(left), c.columnName(right)
		j.Columns, j.reads = append(j.Columns, right.Name), append(j.reads, left, right)
		conditions = append(conditions, qualified(leftAlias, left.Name)+" = "+qualified(j.alias, right.Name))
	}
	j.on = strings.Join(conditions, " and ")
	// Text joined to a number is cast, and then '1' and '01', which are unique as they stand, both match.
	for k := 0; k < len(j.reads); k += 2 {
		a, b := engine.SQLType(c.typeOf(j.reads[k])), engine.SQLType(c.typeOf(j.reads[k+1]))
		if (a == "VARCHAR") != (b == "VARCHAR") {
			return fail(problemf("the key is %s in %s but %s in %s", a, left.Table, b, j.Table).
				WithHint("cast it in one of the two models"), "key", k/2)
		}
	}
	return j
}

func (c *compiler) noColumn(column Column) metricspec.Problem {
	return problemf("%s has no column %q", column.Table, column.Name).Among(column.Name, c.schemas[column.Table].Names())
}

// columnName gives a column's name the letter case that it has in its table.
func (c *compiler) columnName(column Column) Column {
	schema := c.schemas[column.Table]
	return Column{column.Table, schema[schema.Index(column.Name)].Name}
}

func (c *compiler) typeOf(column Column) format.Type {
	schema := c.schemas[column.Table]
	return schema[schema.Index(column.Name)].Type
}

func (m *model) join(alias string) *join {
	return find(m.joins, func(j *join) bool { return strings.EqualFold(j.alias, alias) })
}

// aliases are what expressions call the model's tables, its own first.
func (m *model) aliases() []string {
	aliases := []string{m.Table}
	for _, j := range m.joins {
		aliases = append(aliases, j.alias)
	}
	return aliases
}

func (c *compiler) compileTime(m *model) bool {
	moment, ok := c.rowExpression(m, m.Time, "time")
	if !ok {
		return false
	}
	columns, err := c.describe("select " + moment.sql + m.from(m.joins))
	if err != nil {
		c.report(m.Model, generatedSQLProblem(err), "time")
		return false
	}
	if sqlType := columns[0].Type; !isTimeType(sqlType) {
		c.report(m.Model, problemf("time must be a date or a timestamp, and this is %s", sqlType).
			WithHint("name another column, or write an expression such as strptime(date_key::varchar, '%Y%m%d')"), "time")
		return false
	}
	m.time, m.timeColumn = &moment, c.timeColumnOf(m, moment)
	if columns[0].Type == "TIMESTAMP WITH TIME ZONE" {
		m.zone = c.session.Location()
	}
	return true
}

// describe binds a query against empty stand-ins for the tables.
func (c *compiler) describe(query string) ([]engine.Column, error) {
	named := maps.Clone(c.schemas)
	maps.DeleteFunc(named, func(name string, _ format.Schema) bool { return !strings.Contains(query, name) })
	return c.session.Analyzer.DescribeOver(c.ctx, "from ("+query+")", named)
}

// typeAll finds the type of each item, which is a column of the query that is made for some of them, and returns
// those that keep accepts. One query does for all, unless one of them has a mistake.
func typeAll[T any](
	c *compiler, items []T, query func([]T) string, keep func(item T, sqlType string, err error) bool,
) (kept []T) {
	if len(items) == 0 {
		return nil
	}
	columns, err := c.describe(query(items))
	if err == nil && len(columns) != len(items) {
		err = errors.New("this must give one value, not several columns")
	}
	for i, item := range items {
		switch {
		case err != nil && len(items) > 1:
			kept = append(kept, typeAll(c, items[i:i+1], query, keep)...)
		case err != nil:
			keep(item, "", err)
		case keep(item, columns[i].Type, nil):
			kept = append(kept, item)
		}
	}
	return kept
}
