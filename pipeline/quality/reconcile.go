package quality

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// Rows are paired by their keys and, where those repeat, in the order of their measures.
const (
	reconciledSide = `(
		select *, row_number() over (partition by {keys} order by {columns}) as copy_number from {query} side({columns}))`
	differingRows = `
		select {outputs}, case when r.copy_number is null then 'only left' when l.copy_number is null then 'only right'
			else 'differs' end as _difference
		from {left} l full join {right} r on {same}
		where l.copy_number is null or r.copy_number is null or {differ}`
	comparedRows   = `(select 1 from {left} l full join {right} r on {same})`
	measureDiffers = `(l.{c} is distinct from r.{c}
		and not coalesce(isfinite(l.{c} - r.{c}) and abs(l.{c} - r.{c}) <= {margin}, false))`
)

func (c *compilation) compileReconcile(ctx context.Context) {
	d := c.declared
	left, leftOK := c.compileQuery(ctx, d.Reconcile.Queries[0], d.SideAt(0))
	right, rightOK := c.compileQuery(ctx, d.Reconcile.Queries[1], d.SideAt(1))
	if !leftOK || !rightOK {
		return
	}
	if len(left.columns) != len(right.columns) {
		c.report(d.SideAt(1).Errorf("the first query has %d columns, and this one %d",
			len(left.columns), len(right.columns)))
		return
	}
	var o failingRows
	var names, columns, outputs []string
	keys, same, differ := []string{"true"}, []string{"l.copy_number = r.copy_number"}, []string{"false"}
	for i, column := range left.columns {
		alias, personal := fmt.Sprintf("c%d", i), left.personal[i] || right.personal[i]
		names, columns = append(names, column.Name), append(columns, alias)
		margin, isMeasure := marginOf(d.Reconcile, alias, column, right.columns[i], i == len(left.columns)-1)
		if !isMeasure {
			keys, same = append(keys, alias), append(same, fmt.Sprintf("l.%[1]s is not distinct from r.%[1]s", alias))
			outputs = append(outputs, fmt.Sprintf("coalesce(l.%[1]s, r.%[1]s) as %s", alias, duckdb.Ident(column.Name)))
			o.add(column.Name, personal)
			continue
		}
		var test duckdb.Template = "l.{c} is distinct from r.{c}"
		if margin != "" {
			test = measureDiffers
		}
		differ = append(differ, duckdb.SQL(test, duckdb.Fragments{"c": alias, "margin": margin}))
		for _, side := range []string{"left", "right"} {
			name := side + " " + column.Name
			outputs = append(outputs, side[:1]+"."+alias+" as "+duckdb.Ident(name))
			o.add(name, personal)
		}
	}
	for i, key := range d.Reconcile.Key {
		if !containsFold(names, key) {
			c.report(d.At("key", i).Errorf("the first query has no column %q", key).Suggest(key, names))
		}
	}
	r := reconcileRule{sides: []userQuery{left, right}, fragments: duckdb.Fragments{
		"keys": strings.Join(keys, ", "), "columns": strings.Join(columns, ", "), "outputs": strings.Join(outputs, ", "),
		"same": strings.Join(same, " and "), "differ": strings.Join(differ, " or "),
	}}
	o.query = r.sql(differingRows, left.sql, right.sql)
	o.add("_difference", false)
	if !slices.EqualFunc(left.columns, right.columns, func(a, b engine.Column) bool { return a.Type == b.Type }) {
		c.describe(ctx, o.query, 0, "", d.At())
	}
	c.rule, c.problem = r, "differ between its two queries"
	c.setFailingRows(o)
}

// marginOf says whether a column is a measure rather than a key, and by how much its two values may differ, in SQL
// over the column's alias. Sums of floating-point numbers depend on their order, so those always have a margin.
func marginOf(
	r *project.ReconcileCheck, alias string, left, right engine.Column, last bool,
) (margin string, isMeasure bool) {
	floating := func(c engine.Column) bool { return c.Type == "DOUBLE" || c.Type == "FLOAT" }
	fractional := func(c engine.Column) bool { return floating(c) || strings.HasPrefix(c.Type, "DECIMAL") }
	numeric := func(c engine.Column) bool {
		return !strings.HasSuffix(c.Type, "]") &&
			(fractional(c) || strings.HasSuffix(c.Type, "INT") || strings.HasSuffix(c.Type, "INTEGER"))
	}
	numbers := numeric(left) && numeric(right)
	isMeasure = !containsFold(r.Key, left.Name)
	if len(r.Key) == 0 {
		isMeasure = numbers && (last || fractional(left) || fractional(right))
	}
	larger := fmt.Sprintf(" * greatest(abs(l.%[1]s::double), abs(r.%[1]s::double))", alias)
	switch {
	case !numbers:
	case r.Within != nil && r.Within.IsPercent:
		margin = fmt.Sprintf("%g", r.Within.Amount/100) + larger
	case r.Within != nil:
		margin = fmt.Sprintf("%g", r.Within.Amount)
	case floating(left) || floating(right):
		margin = "1e-9" + larger
	}
	return margin, isMeasure
}

// reconcileRule counts differing rows, out of those of either query. A pair counts once.
type reconcileRule struct {
	sides     []userQuery
	fragments duckdb.Fragments
}

// sql fills a template, given the subqueries for its two sides.
func (r reconcileRule) sql(template duckdb.Template, left, right string) string {
	fragments := maps.Clone(r.fragments)
	for side, query := range map[string]string{"left": left, "right": right} {
		fragments["query"] = query
		fragments[side] = duckdb.SQL(reconciledSide, fragments)
	}
	return duckdb.SQL(template, fragments)
}

func (r reconcileRule) measure(ctx context.Context, e *checkEvaluation) error {
	if e.passesByKeptResults(ctx, r.sides, func(sides []string) string { return r.sql(differingRows, sides[0], sides[1]) }) {
		return nil
	}
	if err := (queryRule{}).measure(ctx, e); err != nil || e.Failing == 0 {
		return err
	}
	return e.count(ctx, r.sql(comparedRows, r.sides[0].sql, r.sides[1].sql), &e.Of)
}
