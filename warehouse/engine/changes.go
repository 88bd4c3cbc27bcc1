package engine

import (
	"context"
	"fmt"
	"strings"

	"tarn/format"
)

// Changes returns queries for the rows that old has and next lacks, and for the reverse, each with the columns of its
// own snapshot. They come from files and deletion vectors alone, so a row that only moved is in both.
// A query is empty text if there is no such row.
func (s *Scanner) Changes(ctx context.Context, old, next *format.Snapshot) (removed, added string, err error) {
	removedRows, addedRows, err := format.Diff(ctx, old, next)
	if err != nil {
		return "", "", err
	}
	if removed, err = s.ScanRows(ctx, old, removedRows); err != nil {
		return "", "", err
	}
	added, err = s.ScanRows(ctx, next, addedRows)
	return removed, added, err
}

// ScanRows returns a query for some rows of a snapshot's files, or empty text if there are none.
func (s *Scanner) ScanRows(ctx context.Context, snapshot *format.Snapshot, parts []format.FileRows) (string, error) {
	return s.scanParts(ctx, snapshot, parts, ScanOptions{Seldom: true})
}

func (s *Scanner) scanParts(
	ctx context.Context, snapshot *format.Snapshot, parts []format.FileRows, options ScanOptions,
) (string, error) {
	fetched, parts, err := s.fetchRows(ctx, snapshot, parts, options)
	if err != nil {
		return "", err
	}
	var whole []format.File
	var queries []string
	if fetched != "" {
		queries = append(queries, fetched)
	}
	for _, part := range parts {
		if part.Rows == nil {
			whole = append(whole, part.File)
			continue
		}
		query, err := s.readFiles(ctx, snapshot, []format.File{part.File}, options.Positions)
		if err != nil {
			return "", err
		}
		wanted, err := s.session.scope.rowPredicate(onlyFile, part.Rows)
		if err != nil {
			return "", err
		}
		// The bounds let DuckDB pass over row groups.
		queries = append(queries, fmt.Sprintf("%s where file_row_number between %d and %d and %s",
			query, part.Rows.Minimum(), part.Rows.Maximum(), wanted))
	}
	if len(whole) > 0 {
		query, err := s.scanLive(ctx, snapshot, whole, options.Positions)
		if err != nil {
			return "", err
		}
		queries = append(queries, query)
	}
	if options.Joined {
		missing, err := s.missingFromEstimate(snapshot.Schema(), whole, options.Positions)
		if err != nil {
			return "", err
		} else if missing != "" {
			queries = append(queries, missing)
		}
	}
	return strings.Join(queries, " union all "), nil
}
