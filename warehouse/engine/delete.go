package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
)

// Delete stages the removal of the rows of tx's base whose PositionColumn a query returns, as its only column.
// Each file gets a deletion vector or is rewritten, as the transaction advises; so a file's rows must all be named in
// one call.
func (w *Writer) Delete(ctx context.Context, tx *format.Transaction, positions string) (rows int64, err error) {
	var deleted []int64
	if positions != "" {
		if deleted, err = w.session.Scanner.Positions(ctx, positions); err != nil {
			return 0, err
		}
	}
	slices.Sort(deleted)
	deleted = slices.Compact(deleted)
	return int64(len(deleted)), w.ReplaceRows(ctx, tx, deleted, "", 0)
}

// ReplaceRows is Delete, for positions that are at hand, and Write in one, so that the remaining rows of rewritten
// files share a file with the count rows of query, which may be empty text.
func (w *Writer) ReplaceRows(
	ctx context.Context, tx *format.Transaction, positions []int64, query string, count int64,
) error {
	deleted := rowsByFile(positions)
	base := tx.Base()
	var touched, rewritten []format.File
	var deletedRows []*roaring64.Bitmap
	for _, index := range slices.Sorted(maps.Keys(deleted)) {
		file, rows := base.Files()[index], deleted[index]
		deleting := int64(rows.GetCardinality())
		if tx.Changes(file) {
			return fmt.Errorf("delete from %s: the transaction has already changed %s", base.Table(), file.Name())
		}
		touched = append(touched, file)
		if !tx.ShouldRewrite(file, deleting) {
			if err := tx.DeleteRows(ctx, file, rows); err != nil {
				return err
			}
			continue
		}
		tx.RemoveFile(file)
		remaining := file.NumRecords() - file.NumDeleted() - deleting
		if remaining == 0 {
			continue
		}
		earlier, err := base.DeletedRows(ctx, file)
		if err != nil {
			return err
		} else if earlier != nil {
			rows.Or(earlier)
		}
		rewritten, deletedRows, count = append(rewritten, file), append(deletedRows, rows), count+max(remaining, 0)
	}
	copied := rewritten
	if base.HasChangeFeed() { // it gets the deleted rows
		copied = touched
	}
	if err := w.CheckCalendar(ctx, base, copied, base.Schema()); err != nil {
		return err
	}
	var parts []string
	if len(rewritten) > 0 {
		remainingRows, err := w.remainingRows(ctx, tx, rewritten, deletedRows)
		if err != nil {
			return err
		}
		parts = append(parts, remainingRows)
	}
	if query != "" {
		parts = append(parts, query)
	}
	if len(parts) == 0 {
		return nil
	}
	job := newCopyJob(tx, "("+strings.Join(parts, ") union all by name (")+")")
	job.isRewrite = query == ""
	if 0 < count && count <= format.TargetFileRows && len(tx.PartitionColumns()) == 0 {
		job.layout = oneFile
	}
	_, err := w.writeAnywhere(ctx, job)
	return err
}

func rowsByFile(positions []int64) map[int]*roaring64.Bitmap {
	rows := map[int]*roaring64.Bitmap{}
	for _, position := range positions {
		index := int(position >> rowBits)
		if rows[index] == nil {
			rows[index] = roaring64.New()
		}
		rows[index].Add(uint64(position & (1<<rowBits - 1)))
	}
	return rows
}

func (w *Writer) remainingRows(
	ctx context.Context, tx *format.Transaction, files []format.File, deletedRows []*roaring64.Bitmap,
) (query string, err error) {
	layout := tx.Base()
	if !layout.Schema().Equal(tx.Schema()) { // the remaining rows need the columns that tx adds
		if layout, err = tx.Staged(ctx); err != nil {
			return "", err
		}
	}
	return w.rowsBut(ctx, layout, files, deletedRows)
}

// rowsBut is a query for the physical rows of some files, but for the given ones of each.
func (w *Writer) rowsBut(
	ctx context.Context, table *format.Snapshot, files []format.File, deletedRows []*roaring64.Bitmap,
) (string, error) {
	query, err := w.session.Scanner.readFiles(ctx, table, files, false)
	if err != nil {
		return "", err
	}
	isDeleted, err := w.session.scope.rowPredicate(anyFile, deletedRows...)
	return query + " where not " + isDeleted, err
}
