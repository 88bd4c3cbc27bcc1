package engine

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// A Scanner turns snapshots of Delta tables into queries for their rows.
type Scanner struct{ session *Session }

// ScanOptions adjust a scan.
type ScanOptions struct {
	Positions bool                   // adds PositionColumn
	Keep      func(format.File) bool // the files to read; all of them if nil
	Lookups   []Lookup               // any of which it may use
	// Columns, unless it is nil, are all that the query will read. The others may be NULL in the rows that are looked up,
	// which keeps their copies small.
	Columns []string
	// Joined says that the query joins the rows, and so needs a true estimate of their number.
	Joined bool
	// Seldom says that the lookups nearly always find nothing, so that the files get no copies.
	Seldom bool
}

// Scan returns a query for a snapshot's rows. It is the one way in which a table is read, and is valid in any session
// of this scope. DuckDB takes Spark's old INT96 timestamps, which Tarn never writes, to be in the engine's zone: read
// another writer's table with an engine in UTC.
func (s *Scanner) Scan(ctx context.Context, snapshot *format.Snapshot, options ScanOptions) (string, error) {
	files := snapshot.Files()
	if options.Keep != nil {
		files = slices.DeleteFunc(slices.Clone(files), func(f format.File) bool { return !options.Keep(f) })
	}
	parts, err := s.lookUp(ctx, snapshot, files, options.Lookups)
	if err != nil {
		return "", err
	} else if len(parts) == 0 {
		return s.scanLive(ctx, snapshot, nil, options.Positions)
	}
	return s.scanParts(ctx, snapshot, parts, options)
}

// Bind makes name a temporary view of a snapshot's rows.
func (s *Scanner) Bind(ctx context.Context, name string, snapshot *format.Snapshot) error {
	query, err := s.Scan(ctx, snapshot, ScanOptions{})
	if err != nil {
		return err
	}
	return s.session.Exec(ctx, "create or replace temp view "+duckdb.Ident(name)+" as "+query)
}

// Over returns a query in which a name of one of some tables stands for its snapshot's rows. That is quicker than to
// Bind each, for a query that runs once.
func (s *Scanner) Over(ctx context.Context, tables map[string]*format.Snapshot, query string) (string, error) {
	var definitions []string
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		rows, err := s.Scan(ctx, tables[name], ScanOptions{Joined: len(tables) > 1})
		if err != nil {
			return "", err
		}
		definitions = append(definitions, duckdb.Ident(name)+" as not materialized ("+rows+")")
	}
	if len(definitions) == 0 {
		return query, nil
	}
	return "with " + strings.Join(definitions, ", ") + " from (" + query + "\n)", nil
}

// NoRows returns a query with a schema's columns and no row.
func NoRows(schema format.Schema) string {
	column := func(f format.Field) string { return "null::" + SQLType(f.Type) + " as " + duckdb.Ident(f.Name) }
	return "select " + duckdb.Join(schema, ", ", column) + " where false"
}

// scanLive reads some of a snapshot's files, less the rows in their deletion vectors.
func (s *Scanner) scanLive(
	ctx context.Context, snapshot *format.Snapshot, files []format.File, positions bool,
) (string, error) {
	if !snapshot.Exists() {
		return "", fmt.Errorf("%s: no such table", snapshot.Table())
	}
	query, err := s.readFiles(ctx, snapshot, files, positions)
	if err != nil || !slices.ContainsFunc(files, func(f format.File) bool { return f.NumDeleted() > 0 }) {
		return query, err
	}
	deleted, err := s.session.scope.deletedPredicate(ctx, snapshot, files)
	return query + " where not " + deleted, err
}

// Partition values come from the log, never from folder names. Other writers leave NaN out of a footer's bounds, and
// DuckDB would skip it.
const (
	readOptions = "hive_partitioning = false, can_have_nan = true"

	// Uniting the files' schemas tells DuckDB how many rows they have, on which its choice of a join's sides rests.
	readAsWritten = `select {columns} from read_parquet([{paths}], union_by_name = true, ` + readOptions + `)`

	// Each name is first given as an alias of NULL, which a column of that name overrides if any file has one.
	readByName = `(select {stored}, file_index, file_row_number
		from read_parquet([{paths}], union_by_name = true, ` + readOptions + `) __files)`
	storedByName = "null as {name}, {name}::{type} as {alias}"

	// Given the schema, DuckDB can match field ids, and a column cannot hide file_index or file_row_number. But it opens
	// no file before it plans, and takes them all for one row.
	readBySchema   = `read_parquet([{paths}], schema = map {{stored}}, ` + readOptions + `)`
	storedBySchema = "{key}: {name: '{alias}', type: {quotedType}, default_value: null}"
)

var reservedName = regexp.MustCompile(`(?i)^(file_index|file_row_number|filename|__files|__c\d+)$`)

func needsSchema(snapshot *format.Snapshot) bool {
	reserved := func(f format.Field) bool { return reservedName.MatchString(f.PhysicalName()) }
	return snapshot.ColumnMapping() == format.MapByID || slices.ContainsFunc(snapshot.Schema(), reserved)
}

// asWritten reports whether the files have all of the table's columns, as they are now.
func asWritten(snapshot *format.Snapshot, files []format.File) bool {
	if needsSchema(snapshot) || snapshot.ColumnMapping() != format.MapNone || len(snapshot.PartitionColumns()) > 0 ||
		slices.ContainsFunc(snapshot.Schema(), func(f format.Field) bool { return f.Type.Kind == format.Void }) {
		return false
	}
	digest := columnsDigest(snapshot.Schema())
	return !slices.ContainsFunc(files, func(f format.File) bool { return strings.TrimSuffix(f.Tags[columnsTag], moreColumns) != digest })
}

// readFiles reads every physical row of the files. A filter on file_index and file_row_number may follow.
func (s *Scanner) readFiles(
	ctx context.Context, snapshot *format.Snapshot, files []format.File, positions bool,
) (string, error) {
	schema := snapshot.Schema()
	if len(files) == 0 {
		if positions {
			schema = append(slices.Clip(schema), format.Field{Name: PositionColumn, Type: format.Type{Kind: format.Long}})
		}
		return NoRows(schema), nil
	}
	paths, err := s.session.scope.fetch(ctx, snapshot.Table(), files)
	if err != nil {
		return "", err
	}
	var rows int64
	for i, path := range paths {
		paths[i], rows = duckdb.PathLiteral(path), rows+files[i].NumRecords()
	}
	if err := s.session.engine.addThreadsFor(ctx, rows); err != nil {
		return "", err
	}
	if asWritten(snapshot, files) {
		columns := "*"
		if hasMoreColumns(files) {
			columns = duckdb.Idents(schema.Names())
		}
		if positions {
			columns += ", " + snapshotPosition(snapshot, files) + " as " + PositionColumn
		}
		return duckdb.SQL(readAsWritten, duckdb.Fragments{"columns": columns, "paths": strings.Join(paths, ", ")}), nil
	}
	var read, storedColumn duckdb.Template = readByName, storedByName
	if needsSchema(snapshot) {
		read, storedColumn = readBySchema, storedBySchema
	}
	var columns, stored []string
	for i, field := range schema {
		if snapshot.IsPartitionColumn(field.Name) {
			columns = append(columns, partitionValue(field, files)+" as "+duckdb.Ident(field.Name))
			continue
		}
		alias, key, storedType := fmt.Sprintf("__c%d", i), duckdb.Literal(field.PhysicalName()), physicalType(field.Type)
		if id, ok := field.ID(); ok && snapshot.ColumnMapping() == format.MapByID {
			key = strconv.Itoa(id)
		}
		columns = append(columns, renamed(alias, storedType, field.Type)+" as "+duckdb.Ident(field.Name))
		stored = append(stored, duckdb.SQL(storedColumn, duckdb.Fragments{
			"name": duckdb.Ident(field.PhysicalName()), "key": key, "alias": alias,
			"type": SQLType(storedType), "quotedType": duckdb.Literal(SQLType(storedType)),
		}))
	}
	if positions {
		columns = append(columns, snapshotPosition(snapshot, files)+" as "+PositionColumn)
	}
	fragments := duckdb.Fragments{"paths": strings.Join(paths, ", "), "stored": strings.Join(stored, ", ")}
	return "select " + strings.Join(columns, ", ") + " from " + duckdb.SQL(read, fragments), nil
}

// byFile is an expression that has the i-th of values in the i-th file of a scan.
func byFile(values []string, sqlType string) string {
	if !slices.ContainsFunc(values, func(value string) bool { return value != values[0] }) {
		return values[0] + "::" + sqlType
	}
	return "([" + strings.Join(values, ", ") + "]::" + sqlType + "[])[file_index::bigint + 1]"
}
