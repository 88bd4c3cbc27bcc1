package incremental

import (
	"fmt"
	"slices"
	"strings"

	"tarn/warehouse/sqltree"
)

// probes is a query for columns of the driver's rows that meet a changed row of another relation.
//
// Probing the world after alone is enough. Take a driver row that stayed but whose result differs, and the first step
// at which it does: up to there its joined rows are the same in both worlds, so one of them, as it is now, matches a
// row that the step's relation has gained or lost.
func (p *planner) probes(b *block, columns []int) string {
	var probes []string
	for i, s := range b.steps[1:] {
		probes = append(probes, p.probe(b.steps[:i+1], s, columnsIn(s.relation, b.refs(s)), columns))
	}
	for _, s := range b.subqueries {
		var seen []int // of a list's members, only the one that matches
		if s.join != sqltree.Semi {
			seen = s.node.allColumns()
		}
		probes = append(probes, p.probe(b.steps, s, seen, columns))
	}
	return unionAll(probes...)
}

// probe joins the changes of one step's relation to the steps before it. seen is the relation's columns that are read
// beyond its join.
func (p *planner) probe(earlier []*step, s *step, seen, columns []int) string {
	if !s.node.changed {
		return ""
	}
	on, changes, cancels := s.on, "", false
	if traced, ok := s.tracedCondition(); ok {
		on, seen = traced, nil
		matched := columnsIn(s.relation, sqltree.Refs(on...))
		if touched := p.touched(s.node, matched); touched != "" {
			if table := p.materialize("select distinct * from (" + touched + ")"); table != "" {
				changes = as(s.relation, matched, "from "+table)
			}
		}
	} else {
		used := slices.Concat(seen, columnsIn(s.relation, sqltree.Refs(on...)))
		slices.Sort(used)
		used = slices.Compact(used)
		if delta := p.delta(s.node, used); delta != "" {
			changes, cancels = as(s.relation, used, delta), !s.relation.AsOf
		}
	}
	if changes == "" {
		return ""
	}

	driver := earlier[0].relation
	from, conditions := p.chain(needed(earlier, sqltree.Refs(on...)), after, "")
	if s.relation.AsOf {
		from += " asof join " + changes + " on " + p.conjunction(on, after)
	} else {
		from, conditions = from+" cross join "+changes, append(conditions, on...)
	}
	query := "select " + columnList(driver, columns) + " from " + from + p.where(conditions, after)
	if !cancels {
		return query
	}
	// A row that matches an old and a new version that look alike beyond the join is not affected. That is most matches
	// when a new version of a dimension closes the one before.
	groups := slices.Concat([]string{columnList(driver, columns)}, columnNames(s.relation, seen))
	for _, ref := range sqltree.Refs(on...) {
		if ref.Relation != s.relation {
			groups = append(groups, p.sql(ref.Node(), after))
		}
	}
	return fmt.Sprintf("%s group by %s having sum(%s) <> 0", query, strings.Join(groups, ", "), weight)
}

// tracedCondition returns the part of a step's condition by which a grouped or windowed relation can be probed
// without computing it, if that part is all that ties it to the other relations.
func (s *step) tracedCondition() (on []sqltree.Node, ok bool) {
	if s.node.plain || s.relation.AsOf {
		return nil, false
	}
	for _, conjunct := range s.on {
		refs := sqltree.Refs(conjunct)
		if s.node.tracesAll(columnsIn(s.relation, refs)) {
			on = append(on, conjunct)
		} else if !readsOnly(refs, s.relation) {
			return nil, false
		}
	}
	return on, reads(sqltree.Refs(on...), s.relation)
}

// needed returns the driver and those steps that refs depend on. Leaving out the others, and the filters
// that read them, can only find more rows.
func needed(steps []*step, refs []sqltree.Ref) []*step {
	var kept []*step
	for i, s := range slices.Backward(steps) {
		if i == 0 || reads(refs, s.relation) {
			copied := *s
			kept, refs = append(kept, &copied), append(refs, s.needs()...)
		}
	}
	slices.Reverse(kept)
	isMissing := func(ref sqltree.Ref) bool {
		return !slices.ContainsFunc(kept, func(s *step) bool { return s.relation == ref.Relation })
	}
	for _, s := range kept {
		s.filters = slices.DeleteFunc(slices.Clone(s.filters), func(filter sqltree.Node) bool {
			return slices.ContainsFunc(sqltree.Refs(filter), isMissing)
		})
	}
	return kept
}
