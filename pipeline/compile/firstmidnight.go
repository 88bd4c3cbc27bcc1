package compile

import (
	"context"
	"maps"
	"slices"
	"time"

	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// Where the clocks go back to midnight, a day has two, and DuckDB compares an instant with the second. So a panel's
// `sold_at >= $from` would lose the day's first hour. In such a zone, the panel compares what the clock read instead.

// repeatsMidnight reports whether a zone's clocks go back to midnight in any year since 1980. Much of Europe did so
// before, and its panels would lose DuckDB's skipping of row groups for nothing.
func repeatsMidnight(zone *time.Location) bool {
	for at := time.Date(1980, 1, 1, 0, 0, 0, 0, zone); at.Year() < 2040; {
		_, changed := at.ZoneBounds()
		if !changed.After(at) {
			return false
		}
		if changed.Hour() == 0 && changed.Minute() == 0 && changed.Add(-time.Second).Day() == changed.Day() {
			return true
		}
		at = changed
	}
	return false
}

// withDaysByTheClock casts to a plain timestamp each instant that a panel's query compares with a day. It returns ""
// if the query is right as it stands. The session has its tables.
func withDaysByTheClock(ctx context.Context, s *engine.Session, tree sqltree.Node) (string, error) {
	if !repeatsMidnight(s.Location()) {
		return "", nil
	}
	var instants []operand
	sqltree.Walk(tree, func(n sqltree.Node) bool {
		operands := operandsOf(n)
		isDay := func(o operand) bool { return o.isOfParameters() || o.binds(ctx, s, tree, ifDate) }
		if !slices.ContainsFunc(operands, isDay) {
			return true
		}
		for _, o := range operands {
			if !o.isOfParameters() && o.binds(ctx, s, tree, ifTimestamp) {
				instants = append(instants, o)
			}
		}
		return true
	})
	if len(instants) == 0 {
		return "", nil
	}
	parsed, err := s.Analyzer.Parse(ctx, "select x::timestamp")
	if err != nil {
		return "", err
	}
	for _, o := range instants {
		tree = sqltree.Rewrite(tree, func(n sqltree.Node) (sqltree.Node, bool) {
			if !o.isIn(n) {
				return nil, false
			}
			changed := maps.Clone(n)
			changed[o.field] = applied(parsed.Children("select_list")[0], n.Child(o.field))
			return changed, true
		})
	}
	return s.Analyzer.Render(ctx, tree)
}
