package engine

import (
	"context"

	"tarn/format"
	"tarn/warehouse/sqltree"
)

// Resolve is sqltree.Resolve for a query over tables with the given schemas, by their folded names.
func (s *Session) Resolve(ctx context.Context, tree sqltree.Node, tables map[string]format.Schema) (*sqltree.Query, error) {
	query, err := sqltree.Resolve(tree, sqltree.Catalog{
		Columns: func(table string) []string {
			if schema, ok := tables[table]; ok {
				return schema.Names()
			}
			return nil
		},
		Describe: func(part sqltree.Node) ([]string, error) { return s.columnNames(ctx, part, tables) },
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return query, err
}

func (s *Session) columnNames(ctx context.Context, tree sqltree.Node, tables map[string]format.Schema) ([]string, error) {
	query, err := s.Render(ctx, tree)
	if err != nil {
		return nil, err
	}
	columns, err := s.DescribeOver(ctx, "from ("+query+")", tables)
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names, err
}
