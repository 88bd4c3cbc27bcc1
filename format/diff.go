package format

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// FileRows is some rows of a file.
type FileRows struct {
	File File
	// Rows holds their positions, whatever the file's deletion vector says. Nil means all of its live rows.
	Rows *roaring64.Bitmap
}

// Diff returns the rows that old has and next lacks, and the reverse, from their files and deletion vectors alone.
// A row that was copied from one file to another is in both. Either snapshot may be the older, staged or empty.
func Diff(ctx context.Context, old, next *Snapshot) (removed, added []FileRows, err error) {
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
