package engine

import (
	"context"
	"slices"

	"tarn/format"
)

// A Lookup lets a scan leave out the rows whose Column holds none of some values. The scan may keep any of them, so
// the query around it must still compare.
type Lookup struct {
	Column string
	Values string // a query of one column
}

// lookUp returns the parts of the files that are left by the first of some lookups to have an index.
func (s *Session) lookUp(
	ctx context.Context, snapshot *format.Snapshot, files []format.File, lookups []Lookup,
) (parts []format.FileRows, err error) {
	at := slices.IndexFunc(lookups, func(l Lookup) bool {
		return slices.ContainsFunc(files, func(f format.File) bool { return s.index(ctx, snapshot, f, l.Column) != nil })
	})
	var hashes []uint64
	var usable bool
	if at >= 0 {
		if hashes, usable, err = s.hashesOf(ctx, lookups[at].Values); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		part := format.FileRows{File: file}
		if usable {
			part.Rows = s.index(ctx, snapshot, file, lookups[at].Column).Find(hashes)
		}
		if part.Rows != nil && file.NumDeleted() > 0 {
			deleted, err := snapshot.DeletedRows(ctx, file)
			if err != nil {
				return nil, err
			}
			part.Rows.AndNot(deleted)
		}
		if part.Rows == nil || !part.Rows.IsEmpty() {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// hashesOf hashes a query's values. They are not usable unless they are text: a number may equal many texts.
func (s *Session) hashesOf(ctx context.Context, values string) (hashes []uint64, usable bool, err error) {
	usable = true
	query := "select hash(v), typeof(v) = 'VARCHAR' from (" + values + ") sought(v)"
	err = s.Chunks(ctx, query, func(columns []Vector, rows int) error {
		for row := range rows {
			hashes, usable = append(hashes, At[uint64](&columns[0], row)), usable && At[bool](&columns[1], row)
		}
		return nil
	})
	slices.Sort(hashes)
	return slices.Compact(hashes), usable, err
}
