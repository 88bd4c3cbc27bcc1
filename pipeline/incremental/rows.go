package incremental

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// rows is a query for a node's rows in a world, or for a slice of them, in the columns c0, c1 and so on.
// The slice is pushed as far down as it goes.
func (p *planner) rows(n *node, in world, only *slice) string {
	numbered := func(query string) string {
		return fmt.Sprintf("select * from (%s) numbered(%s)", query, columnList(n.allColumns()))
	}
	switch {
	case n.query.Kind == sqltree.Stored:
		return only.of(numbered(p.scan(n.query.Table, in)))
	case n.branches != nil:
		// A branch may have a narrower type than the whole, so only the slice of the whole is exact.
		return only.of(engine.Join(n.branches, " "+n.query.Operator+" ", func(branch *node) string {
			return "(" + p.rows(branch, in, only) + ")"
		}))
	case n.block == nil:
		return only.of(numbered(p.sql(n.query.Node(), in)))
	case only == nil:
		return p.evaluate(n.block, in, joining{})
	}
	expressions := outputs(n.query, only.columns)
	if !n.block.canRestrictBy(expressions) {
		return only.of(p.rows(n, in, nil))
	}
	return p.restricted(n.block, in, expressions, only.keys)
}

func outputs(q *sqltree.Query, columns []int) []sqltree.Node {
	expressions := make([]sqltree.Node, len(columns))
	for i, column := range columns {
		expressions[i] = q.Outputs[column]
	}
	return expressions
}

// canRestrictBy reports whether filtering the joined rows by expressions filters the result by them, and no more.
func (b *block) canRestrictBy(expressions []sqltree.Node) bool {
	return !slices.ContainsFunc(expressions, func(e sqltree.Node) bool {
		return !rowLevel(e) || b.partition != nil && !slices.ContainsFunc(b.partition, sameAs(e))
	})
}

// restricted is a block over those joined rows in which the expressions give one of the keys.
func (p *planner) restricted(b *block, in world, expressions []sqltree.Node, keys *keySet) string {
	var how joining
	driver := b.driver()
	if columns, ok := plainColumns(driver.relation, expressions); ok {
		how.driver = p.rows(driver.node, in, &slice{columns, keys})
	} else {
		match := keys.join("semi", p.sqlAll(expressions, in))
		if !readsOnly(sqltree.Refs(expressions...), driver.relation) {
			return p.evaluate(b, in, joining{last: match})
		}
		columns := driver.node.allColumns()
		names := relationNames(driver.relation, columns)
		how.driver = fmt.Sprintf("select %s from %s%s",
			aliased(names, columnNames(columns)), named(driver.relation, columns, p.rows(driver.node, in, nil)), match)
	}
	if len(b.steps) > 1 || len(b.where) > 0 {
		// Once DuckDB knows how few rows drive a join, it builds on those and filters the other scans by them.
		used := columnsIn(driver.relation, b.refs(nil))
		table, _ := p.materializeAnyway("select " + orAnything(columnList(used)) + " from (" + how.driver + ")")
		how.driver = "from " + table
	}
	return p.evaluate(b, in, how)
}

// plainColumns returns the columns of a relation that expressions are, if they are nothing else.
func plainColumns(relation *sqltree.Relation, expressions []sqltree.Node) (columns []int, ok bool) {
	for _, expression := range expressions {
		ref, ok := sqltree.RefOf(expression)
		if !ok || ref.Relation != relation {
			return nil, false
		}
		columns = append(columns, ref.Index)
	}
	return columns, true
}

// joining varies how a block's relations are joined.
type joining struct {
	driver string // the driver's rows; all of them if empty
	last   string // one more join, after the block's own
}

// evaluate is the whole of a block's SQL.
func (p *planner) evaluate(b *block, in world, how joining) string {
	q := b.query
	varying := func(expressions []sqltree.Node) []sqltree.Node { // a number would be taken for an ordinal
		return slices.DeleteFunc(slices.Clone(expressions), func(e sqltree.Node) bool {
			return e.Class() == "CONSTANT" || e.Child("expression").Class() == "CONSTANT"
		})
	}
	var text strings.Builder
	clause := func(keyword string, expressions ...sqltree.Node) {
		if len(expressions) > 0 && expressions[0] != nil {
			fmt.Fprintf(&text, keyword, strings.Join(p.sqlAll(expressions, in), ", "))
		}
	}
	text.WriteString("select ")
	if q.Distinct {
		text.WriteString("distinct ")
		clause("on (%s) ", varying(q.DistinctOn)...)
	}
	names := columnNames((&node{query: q}).allColumns())
	text.WriteString(aliased(p.sqlAll(q.Outputs, in), names) + " " + p.joined(b, in, how))
	clause(" group by %s", varying(q.GroupBy)...)
	clause(" having %s", q.Having)
	clause(" qualify %s", q.Qualify)
	if orders := varying(b.orderBy()); len(orders) > 0 {
		text.WriteString(" order by " + engine.Join(orders, ", ", func(order sqltree.Node) string {
			return p.sql(order.Child("expression"), in) + orderWords[order.Type()] + orderWords[order.Text("null_order")]
		}))
	}
	return text.String()
}

var orderWords = map[string]string{
	"DESCENDING": " desc", "NULLS FIRST": " nulls first", "NULLS_FIRST": " nulls first",
}

// joined is a block's FROM and WHERE.
func (p *planner) joined(b *block, in world, how joining) string {
	from, conditions := p.chain(b.steps, b.refs(nil), in, how.driver)
	return "from " + from + how.last + p.where(append(conditions, b.where...), in)
}

// chain joins steps, of which refs are read. It returns apart the conditions that belong in WHERE.
func (p *planner) chain(steps []*step, refs []sqltree.Ref, in world, driver string) (from string, conditions []sqltree.Node) {
	for i, s := range steps {
		rows := driver
		if s.lateral() {
			rows = fmt.Sprintf("select * from (%s) numbered(%s)", p.sql(s.relation.Query.Node(), in), columnList(s.node.allColumns()))
		} else if i > 0 || driver == "" {
			rows = p.rows(s.node, in, nil)
		}
		relation := named(s.relation, columnsIn(s.relation, refs), rows)
		switch {
		case i == 0:
			from = relation
		case s.join == sqltree.Inner && !s.relation.AsOf:
			from, conditions = from+" cross join "+relation, append(conditions, s.on...)
		case s.relation.AsOf:
			from += fmt.Sprintf(" asof %s join %s on %s", s.join, relation, p.conjunction(s.on, in))
		default:
			from += fmt.Sprintf(" %s join %s on %s", s.join, relation, p.conjunction(s.on, in))
		}
		conditions = append(conditions, s.filters...)
	}
	return from, conditions
}

func (p *planner) conjunction(conditions []sqltree.Node, in world) string {
	if len(conditions) == 0 {
		return "true"
	}
	return strings.Join(p.sqlAll(conditions, in), " and ")
}

func (p *planner) where(conditions []sqltree.Node, in world) string {
	return " where " + p.conjunction(conditions, in)
}

// named is a table reference that gives some columns of a node's rows the names that a relation's have in expressions.
func named(relation *sqltree.Relation, columns []int, rows string, more ...string) string {
	list := slices.DeleteFunc(append([]string{aliased(columnNames(columns), relationNames(relation, columns))}, more...),
		func(item string) bool { return item == "" })
	return fmt.Sprintf(`(select %s from (%s)) "#%d"`, orAnything(strings.Join(list, ", ")), rows, relation.ID)
}

func relationNames(relation *sqltree.Relation, columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = engine.Ident(columnName(sqltree.Ref{Relation: relation, Index: column}))
	}
	return names
}

// orAnything fills a select list where only the number of rows matters.
func orAnything(list string) string {
	if list == "" {
		return "true as present"
	}
	return list
}
