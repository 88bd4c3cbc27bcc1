package serve

import (
	"crypto/sha256"
	"fmt"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// layout is part of every file's name. It changes with what a file holds, and with DuckDB's storage format.
const layout = 3

const databaseSuffix, overlaySuffix = ".duckdb", ".overlay"

// A file is some columns of a snapshot. The cache has it as a DuckDB database with one table, or else as an overlay on
// the database of another version.
type file struct {
	table     string
	snapshot  *format.Snapshot
	columns   []string
	nullWhere map[string]string // as in Grant
	past      bool              // it is of an earlier release, so the next version is unlikely to resemble it

	// series begins the names of all versions that have these very columns. Only they can be made from one another.
	series string
	// name follows from the content, not the version: a lake that is restored from a backup uses its versions twice.
	name string
}

// newFile takes the columns that shows accepts, or all if it is nil.
func newFile(table string, snapshot *format.Snapshot, nullWhere map[string]string, shows func(column string) bool) *file {
	f := &file{table: table, snapshot: snapshot, nullWhere: nullWhere}
	digest := sha256.New()
	fmt.Fprintln(digest, layout, snapshot.ID(), engine.NoRows(snapshot.Schema()))
	for _, field := range snapshot.Schema() {
		if shows == nil || shows(field.Name) {
			f.columns = append(f.columns, field.Name)
			fmt.Fprintln(digest, duckdb.Ident(field.Name), field.PhysicalName(), nullWhere[field.Name])
		}
	}
	f.series = fmt.Sprintf("%s-%x-", table, digest.Sum(nil)[:12])
	for _, data := range snapshot.Files() {
		fmt.Fprintln(digest, data.Path, data.DeletionVector.ID())
	}
	f.name = fmt.Sprintf("%s%x", f.series, digest.Sum(nil)[:12])
	return f
}

func (f *file) databaseName() string { return f.name + databaseSuffix }
func (f *file) overlayName() string  { return f.name + overlaySuffix }
