package incremental

import (
	"slices"

	"tarn/format"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// sqlType returns the type of a query's column, or empty text if it cannot be had. It decides how the column's values
// are compared. DuckDB is asked only about computed columns, and the session remembers its answers from run to run.
func (p *planner) sqlType(q *sqltree.Query, column int) string {
	if q.Kind == sqltree.Stored {
		return engine.SQLType(p.snapshots[after][q.Table].Schema()[column].Type)
	}
	if ref, isColumn := sqltree.RefOf(q.Outputs[column]); isColumn && q.Kind == sqltree.Selection && q.UnmodeledFeature == "" {
		if passed := p.sqlType(ref.Relation.Query, ref.Index); passed != "" {
			return passed
		}
	}
	if q.Kind == sqltree.SetOperation && !q.HasText() { // a FULL JOIN's, whose branches have the same types
		return p.sqlType(q.Relations[0].Query, column)
	}
	if _, asked := p.described[q]; !asked {
		schemas := map[string]format.Schema{}
		for name, snapshot := range p.snapshots[after] {
			schemas[name] = snapshot.Schema()
		}
		p.described[q], _ = p.session.Analyzer.DescribePart(p.ctx, q, schemas) // an unknown type is only slower to compare
	}
	if columns := p.described[q]; len(columns) == len(q.Names) {
		return columns[column].Type
	}
	return ""
}

// typed returns some columns of a relation as composed SQL has them.
func (p *planner) typed(relation *sqltree.Relation, columns []int) []engine.Column {
	typed := make([]engine.Column, len(columns))
	for i, name := range columnNames(relation, columns) {
		typed[i] = engine.Column{Name: name, Type: p.sqlType(relation.Query, columns[i])}
	}
	return typed
}

// identity is what to group by, so that only rows which are identical in some columns of a relation meet.
func (p *planner) identity(relation *sqltree.Relation, columns []int) string {
	if len(columns) == 0 {
		return columnList(relation, nil)
	}
	return engine.Identity("", p.typed(relation, columns))
}

func (p *planner) hasInexactEquality(q *sqltree.Query, columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool { return engine.HasInexactEquality(p.sqlType(q, column)) })
}
