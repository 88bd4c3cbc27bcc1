package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/format"
)

// ScanOptions adjust a scan.
type ScanOptions struct {
	Positions bool                   // adds PositionColumn
	Keep      func(format.File) bool // the files to read; all of them if nil
}

// Scan returns a query for a snapshot's rows. It is the one way in which a table is read, and is valid in any session
// of this engine. DuckDB takes Spark's old INT96 timestamps, which Tarn never writes, to be in the engine's zone: read
// another writer's table with an engine in UTC.
func (s *Session) Scan(ctx context.Context, snapshot *format.Snapshot, options ScanOptions) (string, error) {
	files := snapshot.Files()
	if options.Keep != nil {
		files = slices.DeleteFunc(slices.Clone(files), func(f format.File) bool { return !options.Keep(f) })
	}
	return s.scanLive(ctx, snapshot, files, options.Positions)
}

// Bind makes name a temporary view of a snapshot's rows.
func (s *Session) Bind(ctx context.Context, name string, snapshot *format.Snapshot) error {
	query, err := s.Scan(ctx, snapshot, ScanOptions{})
	if err != nil {
		return err
	}
	return s.Exec(ctx, "create or replace temp view "+Ident(name)+" as "+query)
}

// NoRows returns a query with a schema's columns and no row.
func NoRows(schema format.Schema) string {
	column := func(f format.Field) string { return "null::" + SQLType(f.Type) + " as " + Ident(f.Name) }
	return "select " + Join(schema, ", ", column) + " where false"
}

// scanLive reads some of a snapshot's files, less the rows in their deletion vectors.
func (s *Session) scanLive(
	ctx context.Context, snapshot *format.Snapshot, files []format.File, positions bool,
) (string, error) {
	if !snapshot.Exists() {
		return "", fmt.Errorf("%s: no such table", snapshot.Table())
	}
	query, err := readFiles(ctx, snapshot, files, positions)
	if err != nil || !slices.ContainsFunc(files, func(f format.File) bool { return f.NumDeleted() > 0 }) {
		return query, err
	}
	deleted, err := s.deletedPositions(ctx, snapshot, files)
	return query + " anti join " + deleted + " on " + localPosition + " = __tarn_at", err
}

// Giving the schema spares DuckDB from opening every file to unite theirs: a column that a file lacks reads as NULL,
// and a narrower one is widened. Partition values come from the log, never from folder names. Other writers leave NaN
// out of a footer's bounds, and DuckDB would skip it.
const readParquet = `select {columns}
	from read_parquet([{paths}], schema = map {{schema}}, hive_partitioning = false, can_have_nan = true)`

// readFiles reads every physical row of the files. A join or a filter on localPosition may follow.
func readFiles(ctx context.Context, snapshot *format.Snapshot, files []format.File, positions bool) (string, error) {
	schema := snapshot.Schema()
	if len(files) == 0 {
		if positions {
			schema = append(slices.Clip(schema), format.Field{Name: PositionColumn, Type: format.Type{Kind: format.Long}})
		}
		return NoRows(schema), nil
	}
	paths := make([]string, len(files))
	for i, file := range files {
		path, err := snapshot.Table().Store().LocalPath(ctx, file.Name())
		if err != nil {
			return "", err
		}
		paths[i] = PathLiteral(path)
	}
	var columns, stored []string
	for i, field := range schema {
		if snapshot.IsPartitionColumn(field.Name) {
			columns = append(columns, partitionValue(field, files)+" as "+Ident(field.Name))
			continue
		}
		// Read under a name of ours, a user's column cannot hide file_index or file_row_number.
		alias, key, storedType := fmt.Sprintf("__c%d", i), Literal(field.PhysicalName()), physicalType(field.Type)
		if id, ok := field.ID(); ok && snapshot.ColumnMapping() == format.MapByID {
			key = strconv.Itoa(id)
		}
		columns = append(columns, renamed(alias, storedType, field.Type)+" as "+Ident(field.Name))
		stored = append(stored, fmt.Sprintf("%s: {name: '%s', type: %s, default_value: null}",
			key, alias, Literal(SQLType(storedType))))
	}
	if positions {
		columns = append(columns, snapshotPosition(snapshot, files)+" as "+PositionColumn)
	}
	return SQL(readParquet, Holes{
		"columns": strings.Join(columns, ", "),
		"paths":   strings.Join(paths, ", "),
		"schema":  strings.Join(stored, ", "),
	}), nil
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// PathLiteral quotes the path of one file for a function that would take it as a glob.
func PathLiteral(path string) string { return Literal(globEscaper.Replace(path)) }

// byFile is an expression that has the i-th of values in the i-th file of a scan.
func byFile(values []string, sqlType string) string {
	if !slices.ContainsFunc(values, func(value string) bool { return value != values[0] }) {
		return values[0] + "::" + sqlType
	}
	return "([" + strings.Join(values, ", ") + "]::" + sqlType + "[])[file_index::bigint + 1]"
}
