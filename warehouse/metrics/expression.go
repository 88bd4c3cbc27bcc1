package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/guard"
	"tarn/warehouse/metricspec"
	"tarn/warehouse/sqltree"
)

// A source is an expression as it is written in a model. It collects the first mistake that is found in it.
type source struct {
	*compiler
	model   *model
	text    string
	path    []any
	tree    sqltree.Node
	problem *metricspec.Problem
}

// Parentheses keep text from being anything but an expression.
const beforeExpression = "select ("

func statementOf(expression string) string { return beforeExpression + expression + "\n)" }

// statements lists what compiling some models will parse.
func statements(models []*metricspec.Model) (all []string) {
	for _, m := range models {
		texts := []string{m.Time}
		for _, d := range m.Dimensions {
			texts = append(texts, cmp.Or(d.Expr, duckdb.Ident(d.Name)))
		}
		for _, metric := range m.Metrics {
			texts = append(texts, metric.Expr, metric.Filter)
		}
		for _, text := range texts {
			if text != "" {
				all = append(all, statementOf(text))
			}
		}
	}
	return all
}

func (c *compiler) parse(m *model, text string, path ...any) *source {
	s := &source{compiler: c, model: m, text: text, path: path}
	statement := statementOf(text)
	query, err := c.session.Analyzer.Parse(c.ctx, statement)
	if err == nil {
		err = guard.CheckTree(query, statement)
	}
	if err != nil {
		s.problem = &metricspec.Problem{Err: duckdb.Rebase(err, len(beforeExpression), len(text))}
		return s
	}
	list := query.Children("select_list")
	if len(list) != 1 || query.Child("from_table").Type() != "EMPTY" || query.Child("where_clause") != nil {
		s.fail(nil, problemf("expected one expression"))
		return s
	}
	s.tree = list[0]
	sqltree.Walk(s.tree, func(n sqltree.Node) bool {
		class := n.Class()
		if slices.Contains([]string{"SUBQUERY", "WINDOW", "PARAMETER", "POSITIONAL_REFERENCE"}, class) ||
			sqltree.IsUnnest(n) || sqltree.IsRandom(n) {
			s.fail(n, problemf("a subquery, window, parameter, unnest or random value has no place here").
				WithHint("compute it in a model; for running totals there is `cumulative:`"))
		}
		return true
	})
	return s
}

// fail notes a mistake at a node, which may be nil.
func (s *source) fail(at sqltree.Node, p metricspec.Problem) {
	if s.problem != nil {
		return
	}
	if span, ok := at.Span(); ok {
		p.Err = duckdb.Rebase(&duckdb.Error{Message: p.Err.Error(), Span: &span}, len(beforeExpression), len(s.text))
	}
	s.problem = &p
}

// isValid reports the source's mistake, if it has one.
func (s *source) isValid() bool {
	if s.problem != nil && !errors.Is(s.problem.Err, errReported) {
		s.problem.SQL = s.text
		s.report(s.model.Model, *s.problem, s.path...)
	}
	return s.problem == nil
}

// errReported stands for a mistake that lies elsewhere, and is reported there.
var errReported = errors.New("see the other problems")

// rowExpression compiles text that has a value for each of a model's rows.
func (c *compiler) rowExpression(m *model, text string, path ...any) (expression, bool) {
	s := c.parse(m, text, path...)
	for _, call := range sqltree.Find(sqltree.IsAggregate, s.tree) {
		s.fail(call, problemf("this is about one row, so it cannot hold an aggregate"))
	}
	e := s.bind(s.tree)
	return e, s.isValid()
}

// bind qualifies the columns of part of the source, and renders it.
func (s *source) bind(tree sqltree.Node) (e expression) {
	variables := lambdaVariables(tree)
	bound := sqltree.Rewrite(tree, func(n sqltree.Node) (sqltree.Node, bool) {
		e.volatile = e.volatile || sqltree.ReadsClock(n)
		path := n.Strings("column_names")
		if n.Class() != "COLUMN_REF" || slices.Contains(variables, sqltree.Fold(path[0])) {
			return nil, false
		}
		j, column, fields, ok := s.resolve(n)
		if !ok {
			return nil, false
		}
		alias := s.model.Table
		if j != nil {
			alias, e.joined = j.alias, addNew(e.joined, [2]string{j.alias, column.Name})
		} else {
			e.own = addNew(e.own, column.Name)
		}
		for ; j != nil; j = j.parent {
			e.joins = addNew(e.joins, j)
		}
		e.reads = addNew(e.reads, column)
		reference := maps.Clone(n)
		reference["column_names"] = columnReference(append([]string{alias, column.Name}, fields...)...)["column_names"]
		return reference, true
	})
	e.sql = s.render(bound)
	return e
}

func lambdaVariables(tree sqltree.Node) (names []string) {
	isLambda := func(n sqltree.Node) bool { return n.Text("syntax_type") == "LAMBDA_KEYWORD" } // -> is for JSON
	for _, lambda := range sqltree.Find(isLambda, tree) {
		sqltree.Walk(lambda.Child("lhs"), func(n sqltree.Node) bool {
			for _, name := range n.Strings("column_names") {
				names = append(names, sqltree.Fold(name))
			}
			return true
		})
	}
	return names
}

// resolve finds the column that a reference starts with, and the join that it comes through: nil for the model's own
// table, which is where a bare name is looked for first.
func (s *source) resolve(reference sqltree.Node) (via *join, column Column, fields []string, ok bool) {
	m, path := s.model, reference.Strings("column_names")
	has := func(table string) bool { return s.schemas[table].Index(path[0]) >= 0 }
	column.Table = m.Table
	switch named := m.join(path[0]); {
	case len(path) > 1 && named != nil:
		via, column.Table, path = named, named.Table, path[1:]
	case len(path) > 1 && strings.EqualFold(path[0], m.Table):
		path = path[1:]
	case !has(m.Table):
		holders := slices.DeleteFunc(slices.Clone(m.joins), func(j *join) bool { return !has(j.Table) })
		if len(holders) > 1 {
			s.fail(reference, problemf("both %s and %s have a column %q", holders[0].alias, holders[1].alias, path[0]).
				WithHint(fmt.Sprintf("say which, as in %s.%s", holders[0].alias, path[0])))
		}
		if len(holders) > 0 {
			via, column.Table = holders[0], holders[0].Table
		} else if len(path) > 1 {
			s.fail(reference, problemf("%s is not among the model's tables", path[0]).Among(path[0], m.aliases()))
		}
	}
	column.Name = path[0]
	if !has(column.Table) {
		if !sqltree.ReadsClock(reference) {
			s.fail(reference, s.noColumn(column))
		}
		return nil, column, nil, false
	}
	return via, s.columnName(column), path[1:], true
}

func columnReference(path ...string) sqltree.Node {
	names := make([]any, len(path))
	for i, name := range path {
		names[i] = name
	}
	return sqltree.Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": names}
}

// render gives SQL that needs no further parentheses: DuckDB puts them around every operator.
func (s *source) render(tree sqltree.Node) string {
	if s.problem != nil {
		return ""
	}
	if path := tree.Strings("column_names"); len(path) > 1 {
		return qualified(path...)
	}
	text, err := s.session.Analyzer.Render(s.ctx, sqltree.Select(nil, tree))
	if err != nil {
		s.fail(nil, generatedSQLProblem(err))
	}
	return strings.TrimPrefix(text, "SELECT ")
}

func qualified(path ...string) string { return duckdb.Join(path, ".", duckdb.Ident) }
