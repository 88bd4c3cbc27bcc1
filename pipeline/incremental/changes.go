package incremental

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// A planner works out what has changed in each node, by two mutually recursive questions:
//
//   - delta: which rows, exactly. It computes the touched part of a node in both worlds, and subtracts.
//   - touched: which values some columns have in those rows, or a few more. Where the columns trace to the node's
//     inputs, that needs no computing of the node at all.
//
// Each returns empty text if nothing has changed.
type planner struct {
	*writer
	inputs map[string]string // the changed tables' deltas, with the tables' own column names
	deltas map[string]string // by node and columns
}

// delta is a query for the net change in some columns of a node: those columns, and a weight.
func (p *planner) delta(n *node, columns []int) string {
	if !n.changed {
		return ""
	}
	id := fmt.Sprintf("%p %v", n, columns)
	if _, known := p.deltas[id]; !known {
		p.deltas[id] = ""
		if terms := p.deltaTerms(n, columns); terms != "" {
			list := strings.Join(append(columnNames(columns), "sum("+weight+")::bigint as "+weight), ", ")
			query := fmt.Sprintf("select %s from (%s) group by all having sum(%s) <> 0", list, terms, weight)
			if table := p.materialize(query); table != "" {
				p.deltas[id] = "from " + table
			}
		}
	}
	return p.deltas[id]
}

// weighted is some columns of a node's rows, and a weight for each.
func weighted(columns []int, rows, value string) string {
	if rows == "" {
		return ""
	}
	return fmt.Sprintf("select %s from (%s)", strings.Join(append(columnNames(columns), value+" as "+weight), ", "), rows)
}

// deltaTerms is like delta, but its rows have yet to cancel each other.
func (p *planner) deltaTerms(n *node, columns []int) string {
	subtract := func(rows func(world) string) string {
		return unionAll(weighted(columns, rows(after), "1"), weighted(columns, rows(before), "-1"))
	}
	switch {
	case n.query.Kind == sqltree.Stored:
		return weighted(columns, p.inputDelta(n), weight)
	case n.query.Operator == "UNION ALL" && n.branches != nil:
		return p.acrossBranches(n, func(branch *node) string { return p.delta(branch, columns) },
			weighted(columns, p.rows(n, after, nil), "0"))
	case n.branches != nil:
		all := n.allColumns()
		keys := p.keys(p.touched(n, all), len(all))
		if keys == nil {
			return ""
		}
		return subtract(func(in world) string { return p.rows(n, in, &slice{all, keys}) })
	case n.block == nil:
		p.requireRepeatable(n.query)
		return subtract(func(in world) string { return p.rows(n, in, nil) })
	}
	b := n.block
	p.requireRepeatable(n.query)
	if b.partition == nil {
		drivers := p.drivers(b)
		return subtract(func(in world) string {
			if drivers[in] == "" {
				return ""
			}
			return p.evaluate(b, in, joining{driver: drivers[in]})
		})
	}
	keys := p.keys(p.touchedBy(b, b.partition), len(b.partition))
	if keys == nil {
		return ""
	}
	return subtract(func(in world) string { return p.restricted(b, in, b.partition, keys) })
}

func (p *planner) inputDelta(n *node) string {
	if p.inputs[n.query.Table] == "" {
		return ""
	}
	return fmt.Sprintf("select * from (select %s, %s from (%s)) numbered(%s)",
		engine.Idents(n.query.Names), weight, p.inputs[n.query.Table], columnList(n.allColumns()))
}

// acrossBranches unites what each branch of a set operation gives. typed is a query of the same columns over the whole
// operation: none of its rows is wanted, but without it the result would have the types of the changed branches alone.
func (p *planner) acrossBranches(n *node, of func(*node) string, typed string) string {
	var parts []string
	for _, branch := range n.branches {
		parts = append(parts, of(branch))
	}
	if united := unionAll(parts...); united != "" {
		return unionAll("from ("+typed+") where false", united)
	}
	return ""
}

// touched is a query for the values that columns have in a node's changed rows, old or new. It may give others too.
func (p *planner) touched(n *node, columns []int) string {
	project := func(rows string) string {
		if rows == "" {
			return ""
		}
		return "select " + orAnything(columnList(columns)) + " from (" + rows + ")"
	}
	switch {
	case !n.changed:
		return ""
	case n.query.Kind == sqltree.Stored:
		return project(p.inputDelta(n))
	case n.branches != nil:
		return p.acrossBranches(n, func(branch *node) string { return p.touched(branch, columns) },
			project(p.rows(n, after, nil)))
	case len(columns) > 0 && n.tracesAll(columns):
		if values := p.touchedBy(n.block, outputs(n.query, columns)); values != "" {
			return fmt.Sprintf("select * from (%s) numbered(%s)", values, columnList(columns))
		}
		return ""
	}
	return project(p.delta(n, n.allColumns()))
}

// touchedBy is touched for expressions over a block's joined rows, before any grouping.
func (p *planner) touchedBy(b *block, expressions []sqltree.Node) string {
	values := func(in world) string { return "select " + strings.Join(p.sqlAll(expressions, in), ", ") }
	driver, refs := b.driver(), sqltree.Refs(expressions...)
	_, plain := plainColumns(driver.relation, expressions)
	// An expression may fail on a row that WHERE would have dropped, so only bare columns can ignore it.
	if plain || readsOnly(refs, driver.relation) && len(b.steps) == 1 && len(b.where)+len(driver.filters) == 0 ||
		len(refs) == 0 {
		columns := columnsIn(driver.relation, refs)
		rows := unionAll(p.touched(driver.node, columns), p.probes(b, columns))
		if rows == "" {
			return ""
		}
		return values(after) + " from " + named(driver.relation, columns, rows)
	}
	var parts []string
	for in, rows := range p.drivers(b) {
		if rows != "" {
			parts = append(parts, values(world(in))+" "+p.joined(b, world(in), joining{driver: rows}))
		}
	}
	return unionAll(parts...)
}

// drivers returns, for each world, the driver's rows that can make a difference to a block: those that changed, and
// those that stayed but meet a changed row of another relation.
func (p *planner) drivers(b *block) (rows [2]string) {
	driver := b.driver()
	used := columnsIn(driver.relation, b.refs(nil))
	list := orAnything(columnList(used))
	if delta := p.delta(driver.node, used); delta != "" {
		rows[before], rows[after] = copies("("+delta+")", list, -1), copies("("+delta+")", list, +1)
	}
	var joinedBy []sqltree.Ref
	for _, s := range slices.Concat(b.steps[1:], b.subqueries) {
		joinedBy = append(joinedBy, s.needs()...)
	}
	columns := columnsIn(driver.relation, joinedBy)
	probes := p.probes(b, columns)
	keys := p.keys(probes, max(len(columns), 1))
	if keys == nil {
		return rows
	}
	met := p.rows(driver.node, after, nil)
	if len(columns) > 0 {
		met = p.rows(driver.node, after, &slice{columns, keys})
	}
	stayed := "select " + list + " from (" + met + ")"
	if rows[after] != "" {
		stayed += " except all (" + rows[after] + ")"
	}
	if table := p.materialize(stayed); table != "" {
		return [2]string{unionAll(rows[before], "from "+table), unionAll(rows[after], "from "+table)}
	}
	return rows
}
