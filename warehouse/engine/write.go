package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tarn/format"
)

// Overwrite stages a query's result as the whole of an unpartitioned table, whose schema becomes the result's.
func (s *Session) Overwrite(ctx context.Context, tx *format.Transaction, query string) (rows int64, err error) {
	columns, err := s.Describe(ctx, query)
	if err != nil {
		return 0, err
	}
	schema, err := DeltaSchema(columns)
	if err != nil {
		return 0, err
	}
	tx.RemoveAll()
	if err := tx.SetSchema(schema, nil); err != nil {
		return 0, err
	}
	return s.Write(ctx, tx, query)
}

// Write stages a query's rows as new files of tx. The query has the table's columns, by name.
func (s *Session) Write(ctx context.Context, tx *format.Transaction, query string) (rows int64, err error) {
	if len(tx.PartitionColumns()) > 0 {
		return s.writePartitions(ctx, tx, query)
	}
	return s.WritePartition(ctx, tx, query, nil)
}

func (s *Session) writePartitions(ctx context.Context, tx *format.Transaction, query string) (total int64, err error) {
	table, _, err := s.Materialize(ctx, query)
	if err != nil {
		return 0, err
	}
	schema, columns := tx.Schema(), tx.PartitionColumns()
	asText := func(name string) string { return Ident(name) + "::varchar" }
	var partitions [][]any
	var values any
	err = s.Each(ctx, "select distinct ["+Join(columns, ", ", asText)+"] from "+table+" order by all", func() error {
		partitions = append(partitions, values.([]any))
		return nil
	}, &values)
	if err != nil {
		return 0, err
	}
	for _, values := range partitions {
		partition, matches := map[string]*string{}, make([]string, len(columns))
		for i, name := range columns {
			key := schema[schema.Index(name)].PhysicalName()
			partition[key], matches[i] = nil, asText(name)+" is null"
			if text, ok := values[i].(string); ok {
				partition[key], matches[i] = &text, asText(name)+" = "+Literal(text)
			}
		}
		rows, err := s.WritePartition(ctx, tx, "from "+table+" where "+strings.Join(matches, " and "), partition)
		if err != nil {
			return 0, err
		}
		total += rows
	}
	return total, s.Exec(ctx, "drop table "+table)
}

// Version 2 encodings and small dictionaries halve the time of a write. Files end at about four million rows, which
// bounds the cost of rewriting one. Row groups keep the query's order within them, and nearly so between them.
const copyToParquet = `
	copy ({with} select {columns} from ({query}
	)) to {folder} (
		format parquet, parquet_version v2, dictionary_size_limit 1024, compression zstd, compression_level 1,
		row_groups_per_file 32, filename_pattern {pattern}, overwrite_or_ignore, write_empty_file false, return_files
	)`

// WritePartition is Write for rows that all have these partition values; the query need not have those columns.
func (s *Session) WritePartition(
	ctx context.Context, tx *format.Transaction, query string, partition map[string]*string,
) (rows int64, err error) {
	return s.copyInto(ctx, tx, "", query, partition)
}

// WriteWith is Write for an unpartitioned table and a query that reads the CTEs of a WITH clause. The clause stands at
// the top of the statement, so a CTE may be an INSERT: one pass can then send some of its rows elsewhere.
func (s *Session) WriteWith(ctx context.Context, tx *format.Transaction, with, query string) (rows int64, err error) {
	return s.copyInto(ctx, tx, with, query, nil)
}

func (s *Session) copyInto(
	ctx context.Context, tx *format.Transaction, with, query string, partition map[string]*string,
) (rows int64, err error) {
	table := tx.Base().Table()
	name := tx.NewFileName(partition)
	staged, err := table.Store().StagePath(name)
	if err != nil {
		return 0, err
	}
	folder, stem := filepath.Dir(staged), strings.TrimSuffix(path.Base(name), path.Ext(name))
	stored := slices.DeleteFunc(slices.Clone(tx.Schema()), func(f format.Field) bool {
		return slices.Contains(tx.PartitionColumns(), f.Name)
	})
	var written any
	err = s.Row(ctx, SQL(copyToParquet, Holes{
		"columns": Join(stored, ", ", func(f format.Field) string {
			return Ident(f.Name) + "::" + SQLType(f.Type) + " as " + Ident(f.PhysicalName())
		}),
		"with":    with,
		"query":   query,
		"folder":  Literal(folder),
		"pattern": Literal(stem + "-{i}"),
	}), &rows, &written)
	if err != nil {
		return 0, errors.Join(err, removeStaged(folder, stem))
	}
	for i := range written.([]any) {
		name := path.Join(path.Dir(name), fmt.Sprintf("%s-%d.parquet", stem, i))
		file, err := table.DescribeFile(ctx, tx.Schema(), name, partition)
		if err != nil {
			return 0, errors.Join(err, removeStaged(folder, stem))
		}
		tx.AddFile(file)
	}
	return rows, nil
}

// removeStaged deletes what a failed write left behind, which matters most when the disk is full.
func removeStaged(folder, stem string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stem) {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}
