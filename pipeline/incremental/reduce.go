package incremental

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// largeRelation is the size from which it pays to spend a statement on reading less of a relation.
const largeRelation = 100_000

// reduce makes a probe through large relations cheap, and reports whether it can still find anything.
//
// Left alone, DuckDB may join two large relations before it looks at the few changes, as Parquet tells it little about
// a join's selectivity. So all large relations but one are first cut down to the rows that the changes can reach.
func (p *planner) reduce(pr *probe, columns []int) bool {
	var large []*joinStep
	refs, conditions := sqltree.Refs(pr.on...), slices.Clone(pr.on)
	for _, s := range pr.steps {
		refs = slices.Concat(refs, s.needs(), sqltree.Refs(s.filters...))
		if !s.isReorderable() {
			continue
		}
		conditions = append(conditions, s.on...)
		if s.node.size <= p.largeRelation {
			continue
		}
		if applied, found := p.reduceGroups(pr, s); !applied {
			large = append(large, s)
		} else if !found {
			return false
		}
	}
	if len(large) == 0 {
		return true
	}
	for _, column := range columns {
		refs = append(refs, sqltree.Ref{Relation: pr.steps[0].relation, Index: column})
	}
	small := map[*sqltree.Relation]string{pr.relation: pr.changes}
	// cut stands a query's rows in for a step's relation, unless it has more than a limit.
	cut := func(s *joinStep, query func(list, from string) string, limit int64) (rows int64) {
		used := columnsIn(s.relation, refs)
		from := p.reachableRows(s, after, conditions, small)
		table, rows := p.materializeEvenIfEmpty(query(columnList(s.relation, used), from))
		if limit == 0 || rows < limit {
			s.reducedRows = as(s.relation, used, "from "+table)
			small[s.relation], large = s.reducedRows, slices.DeleteFunc(large, func(other *joinStep) bool { return other == s })
		}
		return rows
	}

	if point, bound, bounded := p.affectedFrom(pr); bounded && bound.text == "" {
		return false
	} else if bounded {
		filter := sqltree.Compare("COMPARE_GREATERTHANOREQUALTO", point, p.constant(duckdb.Literal(bound.text)+"::"+bound.sqlType))
		last := pr.steps[len(pr.steps)-1]
		last.filters = append(last.filters, filter)
		at := slices.IndexFunc(large, func(s *joinStep) bool { return readsOnly(sqltree.Refs(point), s.relation) })
		if at >= 0 {
			large[at].bounds = bound.onStored(point, large[at].node)
		}
		const limit = largeRelation / 2
		recent := func(list, from string) string {
			return fmt.Sprintf("select %s from %s where %s limit %d", list, from, p.sql(filter, after), limit)
		}
		if len(large) > 1 && at >= 0 && cut(large[at], recent, limit) == 0 {
			return false
		}
	}
	for len(large) > 1 {
		s, other, on := linkToSmall(large, small, conditions)
		if s == nil {
			break
		}
		matching := func(list, from string) string {
			isLeftOut := func(condition sqltree.Node) bool { return !slices.ContainsFunc(on, sameAs(condition)) }
			if other == pr.relation && pr.cancels && !slices.ContainsFunc(pr.on, isLeftOut) {
				return p.uncancelled(pr, s.relation, columnsIn(s.relation, refs),
					from+" join "+pr.changes+" on "+p.conjunction(on, after))
			}
			return "select " + list + " from " + from + " semi join " + small[other] + " on " + p.conjunction(on, after)
		}
		if cut(s, matching, 0) == 0 {
			return false
		}
	}
	for _, s := range large {
		s.reducedRows = p.reachableRows(s, after, conditions, small)
	}
	return true
}

// linkToSmall finds a large relation that an equality ties to a small one, and the conditions that read only those two.
func linkToSmall(
	large []*joinStep, small map[*sqltree.Relation]string, conditions []sqltree.Node,
) (*joinStep, *sqltree.Relation, []sqltree.Node) {
	within := func(a, b *sqltree.Relation) func(sqltree.Node) bool {
		return func(condition sqltree.Node) bool {
			return !slices.ContainsFunc(sqltree.Refs(condition), func(r sqltree.Ref) bool {
				return r.Relation != a && r.Relation != b
			})
		}
	}
	for _, s := range slices.Backward(large) {
		for _, condition := range conditions {
			refs := sqltree.Refs(condition)
			at := slices.IndexFunc(refs, func(r sqltree.Ref) bool { return small[r.Relation] != "" })
			if condition.Type() != "COMPARE_EQUAL" || at < 0 || !reads(refs, s.relation) {
				continue
			}
			if ties := within(s.relation, refs[at].Relation); ties(condition) {
				on := slices.DeleteFunc(slices.Clone(conditions), func(c sqltree.Node) bool { return !ties(c) })
				return s, refs[at].Relation, on
			}
		}
	}
	return nil, nil, nil
}

// Below the first start or end that does not cancel, a point lies in as many old intervals as new ones.
const firstChangedEdge = `
	select min(edge)::varchar, any_value(typeof(edge)) from (
		select edge from (
			select *, unnest([{low}, {high}]) as edge, unnest([false, true]) as is_end
			from {changes} where {low} {nonEmpty} {high}
		) group by {alike}, edge, is_end having sum({weight}) <> 0
	)`

// affectedFrom serves a join to an interval, as of a fact to the version of a dimension in effect at its time. It
// returns the expression that must lie in the interval, and the least value that it can have in an affected row, which
// has no text if there is no such row. When dimensions change as of now, that spares reading the past.
func (p *planner) affectedFrom(pr *probe) (point sqltree.Node, bound lowerBound, ok bool) {
	if !pr.cancels {
		return nil, bound, false
	}
	var lower, upper *limit
	var others []sqltree.Node
	for _, conjunct := range pr.on {
		limits := limitsIn(conjunct, pr.relation)
		for _, l := range limits {
			switch {
			case l.lower && lower == nil:
				lower = &l
			case !l.lower && upper == nil:
				upper = &l
			default:
				return nil, bound, false
			}
		}
		if limits == nil {
			others = append(others, conjunct)
		}
	}
	if lower == nil || upper == nil || !sqltree.Same(lower.point, upper.point) {
		return nil, bound, false
	}
	alike := slices.Concat(pr.seen, columnsIn(pr.relation, sqltree.Refs(others...)))
	fragments := duckdb.Fragments{
		"low": p.sql(lower.edge, after), "high": p.sql(upper.edge, after), "nonEmpty": "<",
		"changes": pr.changes, "alike": p.identity(pr.relation, alike), "weight": weight,
	}
	if lower.inclusive && upper.inclusive {
		fragments["nonEmpty"] = "<="
	}
	var value, sqlType sql.NullString
	p.row(duckdb.SQL(firstChangedEdge, fragments), &value, &sqlType)
	if !value.Valid {
		return lower.point, bound, true
	}
	// Only these order alike whatever they are compared with, and come back exactly from text.
	exactTypes := []string{"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "INTEGER", "BIGINT"}
	exact := slices.Contains(exactTypes, sqlType.String)
	return lower.point, lowerBound{value.String, sqlType.String}, exact
}

type lowerBound struct{ text, sqlType string }

// onStored is the bound as a condition that skips files, if it is on a column of a stored table of the same type.
func (b lowerBound) onStored(point sqltree.Node, n *node) []format.Condition {
	ref, isColumn := sqltree.RefOf(point)
	if !isColumn || n.stored == nil || engine.SQLType(n.stored[ref.Index].Type) != b.sqlType {
		return nil
	}
	return []format.Condition{atLeast(n.stored[ref.Index], b.text)}
}

// A limit is one end of an interval: a point of the earlier relations, compared with an edge in the probed one.
type limit struct {
	point, edge      sqltree.Node
	lower, inclusive bool
}

func limitsIn(conjunct sqltree.Node, relation *sqltree.Relation) []limit {
	var limits []limit
	switch comparison := conjunct.Type(); {
	case comparison == "COMPARE_BETWEEN":
		point := conjunct.Child("input")
		limits = []limit{{point, conjunct.Child("lower"), true, true}, {point, conjunct.Child("upper"), false, true}}
	case strings.HasPrefix(comparison, "COMPARE_GREATERTHAN"), strings.HasPrefix(comparison, "COMPARE_LESSTHAN"):
		l := limit{conjunct.Child("left"), conjunct.Child("right"),
			strings.Contains(comparison, "GREATER"), strings.HasSuffix(comparison, "OREQUALTO")}
		if reads(sqltree.Refs(l.point), relation) {
			l.point, l.edge, l.lower = l.edge, l.point, !l.lower
		}
		limits = []limit{l}
	}
	for _, l := range limits {
		point, edge := sqltree.Refs(l.point), sqltree.Refs(l.edge)
		if len(point) == 0 || reads(point, relation) || len(edge) == 0 || !readsOnly(edge, relation) {
			return nil
		}
	}
	return limits
}
