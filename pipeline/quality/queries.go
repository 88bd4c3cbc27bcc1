package quality

import (
	"context"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/lineage"
	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// queryRule counts the check's failing rows, whatever has changed.
type queryRule struct{}

func (queryRule) measure(ctx context.Context, e *checkEvaluation) error {
	return e.count(ctx, "("+e.check.failingRows.query+")", &e.Failing)
}

// sqlRule is queryRule for a check that is one whole query.
type sqlRule struct{ query userQuery }

func (r sqlRule) measure(ctx context.Context, e *checkEvaluation) error {
	if e.passesByKeptResults(ctx, []userQuery{r.query}, func(queries []string) string { return "from " + queries[0] }) {
		return nil
	}
	return queryRule{}.measure(ctx, e)
}

// parse checks that prefix and text make a SELECT that only reads the project's tables, and notes which.
// It returns nil if the query cannot be used.
func (c *compilation) parse(ctx context.Context, prefix, text string, place project.Place) sqltree.Node {
	at := func(node sqltree.Node) project.Place {
		if span, ok := node.Span(); ok {
			return place.Within(text, span.Offset-len(prefix), span.Length)
		}
		return place
	}
	tree, err := c.Session.Analyzer.Parse(ctx, prefix+text)
	if err != nil {
		c.report(place.SQLError(text, duckdb.Rebase(err, len(prefix), len(text))))
		return nil
	}
	if len(sqltree.Find(sqltree.IsWrite, tree)) > 0 {
		c.report(place.Errorf("a check is a SELECT, and this one holds a statement that writes"))
		return nil
	}
	usable := true
	for _, outside := range sqltree.Find(sqltree.ReadsOutside, tree) {
		c.report(at(outside).Errorf("a check reads only the project's tables").
			WithHint("make a file a source with `tarn add`"))
		usable = false
	}
	for _, reference := range sqltree.Tables(tree) {
		_, ok := c.read(sqltree.TableName(reference), at(reference))
		usable = usable && ok
	}
	if !usable {
		return nil
	}
	if use := sqltree.ExcessiveAlias(tree, c.Session.Analyzer.Catalog(ctx, c.schemas())); use != nil {
		c.report(at(use).ExcessiveAlias(use))
		return nil
	}
	changeable := func(n sqltree.Node) bool { return sqltree.ReadsClock(n) || sqltree.IsRandom(n) }
	c.volatile = c.volatile || len(sqltree.Find(changeable, tree)) > 0
	return tree
}

// describe binds a query, which holds text from offset on. It returns nil if the query has a mistake.
func (c *compilation) describe(
	ctx context.Context, query string, offset int, text string, place project.Place,
) []engine.Column {
	columns, err := c.Session.Analyzer.DescribeOver(ctx, query, c.schemas())
	if err != nil {
		c.report(place.SQLError(text, duckdb.Rebase(err, offset, len(text))))
		return nil
	}
	return columns
}

// schemas returns those of the tables that the check reads, as far as they are known.
func (c *compilation) schemas() map[string]format.Schema {
	schemas := map[string]format.Schema{}
	for _, name := range c.Reads {
		if schema := c.Tables[name].Schema; schema != nil {
			schemas[name] = schema
		}
	}
	return schemas
}

// Texts returns the SQL that compiling some checks will parse.
func Texts(checks []project.Check) (texts []string) {
	for _, d := range checks {
		switch d.Kind {
		case "expect":
			texts = append(texts, beforeCondition+sqltree.TrimEnd(d.Expect.SQL))
		case "sql":
			texts = append(texts, d.SQL.SQL)
		case "reconcile":
			texts = append(texts, d.Reconcile.Queries...)
		}
	}
	return texts
}

const beforeCondition = "select "

// enclose lets more SQL follow text that may end in a comment.
func enclose(text string) string {
	if strings.Contains(text, "--") {
		text += "\n"
	}
	return "(" + text + ")"
}

func (c *compilation) compileExpect(ctx context.Context) {
	const prefix = beforeCondition
	text, place := sqltree.TrimEnd(c.declared.Expect.SQL), c.declared.SQLAt()
	tree := c.parse(ctx, prefix, text, place)
	if tree == nil {
		return
	}
	expressions := tree.Children("select_list")
	if len(expressions) != 1 || tree.Child("from_table").Type() != "EMPTY" {
		c.report(place.Errorf("expect takes one condition on a row").WithHint("for a whole query, use `sql`"))
		return
	}
	var concerned []string
	spansRows, hasSubquery := false, false
	sqltree.Walk(expressions[0], func(n sqltree.Node) bool {
		for _, name := range n.Strings("column_names") {
			if c.table.Schema.Index(name) >= 0 {
				concerned = append(concerned, name)
			}
		}
		wholeRow := slices.EqualFunc(n.Strings("column_names"), []string{c.table.Name}, strings.EqualFold)
		if wholeRow || n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" {
			concerned = append(concerned, c.table.Schema.Names()...)
		}
		spansRows = spansRows || sqltree.IsAggregate(n) || sqltree.IsWindow(n) || sqltree.IsUnnest(n)
		hasSubquery = hasSubquery || n.Class() == "SUBQUERY"
		return n.Class() != "SUBQUERY"
	})
	if spansRows {
		c.report(place.Errorf("expect judges each row by itself, so it takes no aggregate, window or unnest").
			WithHint("use `sql`, with a query for the offending rows"))
		return
	}
	query := prefix + enclose(text) + " from " + duckdb.Ident(c.table.Name)
	columns := c.describe(ctx, query, len(prefix)+1, text, place)
	if columns == nil {
		return
	} else if len(columns) != 1 || columns[0].Type != "BOOLEAN" {
		c.report(place.Errorf("expect needs a condition, and this is of type %s", columns[0].Type))
		return
	}
	if c.readsPersonalTable() {
		bound, _ := c.Session.Analyzer.Parse(ctx, query)
		c.personalColumns(ctx, bound, 1)
	}
	c.useRowRule(rowRule{fails: "not " + enclose(text)}, concerned, "break `"+strings.Join(strings.Fields(text), " ")+"`")
	if c.volatile || hasSubquery {
		c.rule = queryRule{}
	}
}

// A userQuery is a whole SELECT that a check holds.
type userQuery struct {
	text     string
	sql      string // text, in parentheses
	reads    []string
	columns  []engine.Column
	personal []bool
}

func (c *compilation) compileQuery(ctx context.Context, text string, place project.Place) (q userQuery, ok bool) {
	const prefix = "from "
	tree := c.parse(ctx, "", text, place)
	if tree == nil {
		return q, false
	}
	for _, table := range sqltree.Tables(tree) {
		q.reads = append(q.reads, sqltree.Fold(sqltree.TableName(table)))
	}
	// As a subquery, its columns have names that differ.
	q.text = sqltree.TrimEnd(text)
	q.sql = enclose(q.text)
	q.columns = c.describe(ctx, prefix+q.sql, len(prefix)+1, text, place)
	if q.columns == nil {
		return q, false
	}
	q.personal = c.personalColumns(ctx, tree, len(q.columns))
	return q, true
}

func (c *compilation) readsPersonalTable() bool {
	return slices.ContainsFunc(c.Reads, func(name string) bool { return len(c.Tables[name].PII) > 0 })
}

// personalColumns says which of a query's columns may hold something made from a personal value: all of them, where it
// cannot tell. It also notes whether the query touches such a value at all.
func (c *compilation) personalColumns(ctx context.Context, tree sqltree.Node, count int) []bool {
	personal := make([]bool, count)
	if !c.readsPersonalTable() {
		return personal
	}
	query, err := c.Session.Analyzer.Resolve(ctx, tree, c.schemas())
	if err != nil || len(query.Names) != count {
		c.personal = true
		return slices.Repeat([]bool{true}, count)
	}
	trace := lineage.Follow(query)
	for i, uses := range append(trace.Columns, trace.Rows) {
		for column, use := range uses {
			if c.Tables[column.Table].mayHoldPersonal(column.Name) {
				c.personal = true
				if i < count && use == lineage.Value {
					personal[i] = true
				}
			}
		}
	}
	return personal
}

func (c *compilation) compileSQL(ctx context.Context) {
	q, ok := c.compileQuery(ctx, c.declared.SQL.SQL, c.declared.SQLAt())
	if !ok {
		return
	}
	o := failingRows{query: "select * from " + q.sql}
	for i, column := range q.columns {
		o.add(column.Name, q.personal[i])
	}
	c.rule, c.problem = sqlRule{q}, "came from its query"
	c.setFailingRows(o)
}

func (o *failingRows) add(column string, personal bool) {
	o.identity = append(o.identity, column)
	if len(o.shown) < 2*sampledColumns {
		o.shown = append(o.shown, column)
		if personal {
			o.hidden = append(o.hidden, column)
		}
	}
}
