package engine

import (
	"fmt"
	"slices"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// filteredShare is the part of a scan's rows that DuckDB expects to pass any filter.
const filteredShare = 0.2

// missingFromEstimate returns a query that makes up for DuckDB's estimate of some files' live rows, or empty text if none
// is needed. The filter for deletion vectors makes it take a large table for a small one, and build a join's hash table
// from that. So the query has no rows, but claims the missing ones.
func (s *Scanner) missingFromEstimate(schema format.Schema, files []format.File, positions bool) (string, error) {
	var missing float64
	for _, file := range files {
		missing += (1-filteredShare)*float64(file.NumRecords()) - float64(file.NumDeleted())
	}
	isFiltered := slices.ContainsFunc(files, func(f format.File) bool { return f.NumDeleted() > 0 })
	if !isFiltered || missing < largeScan && !s.session.AsIfLarge() {
		return "", nil
	}
	columns := newFetchedRows(schema).members
	if positions {
		columns = append(columns, duckdb.Member{Name: PositionColumn, Type: duckdb.BigInt})
	}
	id, err := s.session.scope.hold(&duckdb.Table{Columns: columns, Claimed: max(int(missing), 0)})
	return fmt.Sprintf("select * from %s(%d)", fetchedFunction, id), err
}
