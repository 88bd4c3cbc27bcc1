package serve

import (
	"context"
	"errors"
	"fmt"
	"os"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/sandbox"
)

// An overlay is a patch in the form of a write-ahead log, which a sandbox's DuckDB applies in memory as it attaches the
// base. To a query, the two are one ordinary table. A view over both would slow every scan, and DuckDB could then
// evaluate a caller's expression on a removed row, and quote that in an error.
//
// An overlayNote says what an overlay applies to, and what that costs.
type overlayNote struct {
	Base string
	// BaseChecksum tells the base from another that is made under its name, which may have the rows at other ids.
	BaseChecksum uint64
	Rows         int64 // that come or go
	Memory       int64 // about what it takes of a sandbox's
}

// What DuckDB keeps for each vector and each row group that loses a row, and at least for each column that gains one.
const (
	vectorMemory, groupMemory, columnMemory = 8 * chunkRows, 256 << 10, 32 << 10

	groupRows = 60 * chunkRows
)

// DuckDB writes the entries for the added rows itself, as it puts them in an empty database.
const logAddedRows = `
	create table {catalog}.{table} as {rows};
	create table {catalog}.` + sandbox.OverlayEnd + ` (nothing boolean)`

// writeOverlay writes a patch to path, and returns the memory that it will take. It may fail with errNotLogged.
func writeOverlay(ctx context.Context, s *engine.Session, path string, f *file, p *patch) (memory int64, err error) {
	removed, err := p.removedIDs()
	if err != nil {
		return 0, err
	}
	entries, err := logRows(ctx, s, path, f, p)
	if err != nil {
		return 0, err
	}
	tables := entries[createTableEntry]
	if len(tables) != 2 {
		return 0, fmt.Errorf("DuckDB's log makes %d tables, not 2", len(tables))
	}
	log := wal{}.useTable(f.table).deleteRows(removed)
	for _, entry := range entries[insertEntry] {
		log = append(log, entry...)
	}
	log = append(log, tables[1]...).commit()

	memory = 2*int64(len(log)) + columnMemory*int64(len(f.columns)) +
		vectorMemory*partsTouched(removed, chunkRows) + groupMemory*partsTouched(removed, groupRows)
	return memory, os.WriteFile(path, log, 0o600)
}

// partsTouched counts the parts, each of so many rows, that have any of some sorted ids.
func partsTouched(ids []uint64, rows uint64) (parts int64) {
	for i, id := range ids {
		if i == 0 || id/rows != ids[i-1]/rows {
			parts++
		}
	}
	return parts
}

func logRows(ctx context.Context, s *engine.Session, path string, f *file, p *patch) (entries map[int][]wal, err error) {
	rows, err := p.addedRows(ctx, s, f)
	if err != nil {
		return nil, err
	}
	err = withAttached(ctx, s, path, func(catalog string) error {
		fragments := duckdb.Fragments{"catalog": catalog, "table": duckdb.Ident(f.table), "rows": rows}
		if err := s.Exec(ctx, duckdb.SQL(logAddedRows, fragments)); err != nil {
			return err
		}
		log, err := os.ReadFile(path + ".wal")
		if err == nil {
			entries, err = entriesOf(log)
		}
		return err
	})
	return entries, errors.Join(err, os.Remove(path))
}
