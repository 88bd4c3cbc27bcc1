package format

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// FileRows is some rows of a file.
type FileRows struct {
	File File
	// Rows holds their positions, whatever the file's deletion vector says. Nil means all of its live rows.
	Rows *roaring64.Bitmap
}

// CountRows is how many rows the parts have together.
func CountRows(parts []FileRows) (rows int64) {
	for _, part := range parts {
		if part.Rows == nil {
			rows += part.File.NumRecords() - part.File.NumDeleted()
		} else {
			rows += int64(part.Rows.GetCardinality())
		}
	}
	return rows
}

// Diff returns the rows that old has and next lacks, and the reverse, from their files and deletion vectors alone.
// Either snapshot may be the older, staged or empty.
//
// A row that was copied from one file to another is in both results, except that compactions straight after old or
// straight before next are passed over. The files returned are then those of versions in between.
func Diff(ctx context.Context, old, next *Snapshot) (removed, added []FileRows, err error) {
	removed, added, err = diffFiles(ctx, old, next)
	if err != nil || len(added) == 0 || !slices.ContainsFunc(removed, func(r FileRows) bool { return r.Rows == nil }) {
		return removed, added, err
	}
	// The shorter way needs versions that a vacuum was free to take. Without them, the first answer is still right.
	if first, last, ok := withoutCompactions(ctx, old, next); ok {
		fewerRemoved, fewerAdded, err := diffFiles(ctx, first, last)
		missing := func(r FileRows) bool { return old.CheckPresent(ctx, r.File) != nil }
		if err == nil && !slices.ContainsFunc(fewerRemoved, missing) && !slices.ContainsFunc(fewerAdded, missing) {
			return fewerRemoved, fewerAdded, nil
		}
	}
	return removed, added, nil
}

// withoutCompactions returns closer snapshots with the same rows as old and next, if there are any.
func withoutCompactions(ctx context.Context, old, next *Snapshot) (first, last *Snapshot, ok bool) {
	if !old.committed() || old.ID() != next.ID() {
		return nil, nil, false
	}
	table := old.table
	// The log says nothing of a snapshot whose commit it has lost, although it may have another of that number.
	inLog := func(s *Snapshot) bool {
		has, _ := table.stillHas(ctx, s)
		return has
	}
	if !inLog(old) || next.committed() && !inLog(next) {
		return nil, nil, false
	}
	keepsRows := func(version int64) bool {
		c, err := table.readCommit(ctx, version)
		return err == nil && !slices.ContainsFunc(c.actions, func(a Action) bool {
			return a.Add != nil && a.Add.DataChange || a.Remove != nil && a.Remove.DataChange || a.Metadata != nil
		})
	}
	from, to := old.version, next.version
	for from < to && (from+1 < to || next.committed()) && keepsRows(from+1) {
		from++
	}
	for from < to && next.committed() && keepsRows(to) {
		to--
	}
	first, last = old, next
	var err error
	if from != old.version {
		first, err = table.At(ctx, from)
	}
	if to != next.version && err == nil {
		last, err = table.At(ctx, to)
	}
	return first, last, err == nil && (first != old || last != next)
}

func diffFiles(ctx context.Context, old, next *Snapshot) (removed, added []FileRows, err error) {
	onlyOld := make(map[string]File, len(old.files))
	for _, file := range old.files {
		onlyOld[file.Name()] = file
	}
	for _, file := range next.files {
		before, shared := onlyOld[file.Name()]
		delete(onlyOld, file.Name())
		if !shared {
			added = append(added, FileRows{File: file})
		}
		if !shared || before.key() == file.key() {
			continue
		}
		deletedBefore, err := old.table.deletedOrNone(ctx, before)
		if err != nil {
			return nil, nil, err
		}
		deletedAfter, err := next.table.deletedOrNone(ctx, file)
		if err != nil {
			return nil, nil, err
		}
		if rows := roaring64.AndNot(deletedAfter, deletedBefore); !rows.IsEmpty() {
			removed = append(removed, FileRows{before, rows})
		}
		if rows := roaring64.AndNot(deletedBefore, deletedAfter); !rows.IsEmpty() {
			added = append(added, FileRows{file, rows})
		}
	}
	for _, file := range old.files {
		if _, gone := onlyOld[file.Name()]; gone {
			removed = append(removed, FileRows{File: file})
		}
	}
	return removed, added, nil
}

func (t *Table) deletedOrNone(ctx context.Context, f File) (*roaring64.Bitmap, error) {
	if f.DeletionVector == nil {
		return roaring64.New(), nil
	}
	return t.deletedRows(ctx, f)
}
