package incremental

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tarn/format"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// explain fills in which columns differ, and the tie that accounts for that if there is one.
func (j Job) explain(ctx context.Context, s *engine.Session, m *Mismatch) (err error) {
	schema := j.Target.Schema()
	var tied []ordering
	if j.Query != nil {
		tied = slices.DeleteFunc(orderings(j.Query), func(o ordering) bool { return !j.hasTies(ctx, s, o) })
	}
	// Two rows that have swapped their numbers have equally swapped all else. The numbers are to be named.
	rank := func(field format.Field) int {
		column := schema.Index(field.Name)
		switch {
		case slices.ContainsFunc(j.Key, func(name string) bool { return schema.Index(name) == column }):
			return 0
		case slices.ContainsFunc(tied, func(o ordering) bool { return o.flowsInto(j.Query.Outputs[column]) }):
			return 2
		}
		return 1
	}
	fields := slices.Clone(schema)
	slices.SortStableFunc(fields, func(a, b format.Field) int { return rank(a) - rank(b) })
	if m.Differing, err = m.differing(ctx, s, schema, fields); err != nil {
		return err
	}
	for _, o := range tied {
		isUnrelated := func(name string) bool { return !o.flowsInto(j.Query.Outputs[schema.Index(name)]) }
		if o.picksRowsOf(j.Query) || len(m.Differing) > 0 && !slices.ContainsFunc(m.Differing, isUnrelated) {
			m.Tie = o.place()
			break
		}
	}
	return nil
}

// differing returns the columns to leave out for the missing rows to pair off with the extra ones. It keeps the
// earlier of fields where there is a choice.
func (m *Mismatch) differing(ctx context.Context, s *engine.Session, schema, fields format.Schema) ([]string, error) {
	if m.Missing != m.Extra {
		return nil, nil
	}
	side := func(problem string, kept format.Schema) string {
		return fmt.Sprintf("select %s from %s where __tarn_problem = '%s'", engine.Idents(kept.Names()), m.table, problem)
	}
	var agreeing format.Schema
	var sift func(some format.Schema) error
	sift = func(some format.Schema) error {
		kept := slices.Concat(agreeing, some)
		var unpaired int64
		query := unpairedRows(side("extra", kept), side("missing", kept), kept)
		if err := s.Row(ctx, "select count(*) from ("+query+")", &unpaired); err != nil {
			return err
		}
		if unpaired == 0 {
			agreeing = kept
		}
		if unpaired == 0 || len(some) == 1 {
			return nil
		}
		if err := sift(some[:len(some)/2]); err != nil {
			return err
		}
		return sift(some[len(some)/2:])
	}
	err := sift(fields)
	return slices.DeleteFunc(schema.Names(), func(name string) bool { return agreeing.Index(name) >= 0 }), err
}

const anyTie = `select count(*) > 0 from (select 1 from ({rows}) group by {by} having count(*) > 1 limit 1)`

// hasTies reports whether the job's inputs give an ordering two rows that it cannot tell apart. It is false if that
// cannot be found out, as within a correlated subquery.
func (j Job) hasTies(ctx context.Context, s *engine.Session, o ordering) (tied bool) {
	names := make([]string, len(o.by))
	for i := range names {
		names[i] = fmt.Sprint("__tarn_by", i)
	}
	tree, err := o.query.Unfiltered(o.by, names)
	if err != nil {
		return false
	}
	rows, err := s.Render(ctx, tree)
	if err != nil {
		return false
	}
	holes := engine.Holes{"rows": rows, "by": cmp.Or(engine.Idents(names), "true")}
	query, err := s.Over(ctx, j.snapshots(), engine.SQL(anyTie, holes))
	return err == nil && s.Row(ctx, query, &tied) == nil && tied
}

// flowsInto reports whether the value of any of some bound expressions is computed from the ordering's window.
func (o ordering) flowsInto(expressions ...sqltree.Node) bool {
	seen := map[sqltree.Ref]bool{}
	var reaches func(n sqltree.Node) bool
	reaches = func(n sqltree.Node) bool {
		var sources []sqltree.Node
		if ref, ok := sqltree.RefOf(n); ok && !seen[ref] && ref.Relation.Query.Kind != sqltree.Stored {
			seen[ref], sources = true, outputs(ref.Relation.Query, []int{ref.Index})
		} else if subquery := sqltree.QueryOf(n); subquery != nil {
			sources = subquery.Expressions()
		}
		return sqltree.IsWindow(n) && sqltree.Same(n, o.window) || len(sqltree.Find(reaches, sources...)) > 0
	}
	return o.window != nil && len(sqltree.Find(reaches, expressions...)) > 0
}

// picksRowsOf reports whether the ordering has a say in which rows a query has, and so in any of its columns.
func (o ordering) picksRowsOf(q *sqltree.Query) bool {
	picks := o.window == nil
	q.Visit(func(inner *sqltree.Query) {
		conditions := slices.Concat(inner.Where, inner.GroupBy, inner.DistinctOn, []sqltree.Node{inner.Having, inner.Qualify})
		for _, relation := range inner.Relations {
			conditions = append(conditions, relation.On...)
		}
		if len(inner.DistinctOn)+len(inner.Limits) > 0 { // otherwise an order changes nothing in a table
			conditions = append(conditions, inner.OrderBy...)
		}
		picks = picks || o.flowsInto(conditions...)
	})
	return picks
}
