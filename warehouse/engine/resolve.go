package engine

import (
	"context"

	"tarn/format"
	"tarn/warehouse/sqltree"
)

// Resolve is sqltree.Resolve for a query over tables with the given schemas, by their folded names.
func (s *Session) Resolve(ctx context.Context, tree sqltree.Node, tables map[string]format.Schema) (*sqltree.Query, error) {
	query, err := sqltree.Resolve(tree, s.Catalog(ctx, tables))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return query, err
}

// Catalog is what the resolver needs to know of tables with the given schemas, by their folded names.
func (s *Session) Catalog(ctx context.Context, tables map[string]format.Schema) sqltree.Catalog {
	return sqltree.Catalog{
		Columns: func(table string) []string {
			if schema, ok := tables[table]; ok {
				return schema.Names()
			}
			return nil
		},
		Describe: func(part sqltree.Node) ([]string, error) { return s.columnNames(ctx, part, tables) },
	}
}

func (s *Session) columnNames(ctx context.Context, tree sqltree.Node, tables map[string]format.Schema) ([]string, error) {
	columns, err := s.describeTree(ctx, tree, tables)
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names, err
}

// DescribePart returns the columns of a query within one that was resolved over some tables. It fails for one that
// reads a column of the query around it.
func (s *Session) DescribePart(ctx context.Context, part *sqltree.Query, tables map[string]format.Schema) ([]Column, error) {
	tree, err := part.Tree()
	if err != nil {
		return nil, err
	}
	return s.describeTree(ctx, tree, tables)
}

func (s *Session) describeTree(ctx context.Context, tree sqltree.Node, tables map[string]format.Schema) ([]Column, error) {
	query, err := s.Render(ctx, tree)
	if err != nil {
		return nil, err
	}
	return s.DescribeOver(ctx, "from ("+query+")", tables)
}
