package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// moreColumns ends the columnsTag of a file that has further columns beside its table's.
const moreColumns = "+"

// sharedTag has the contentID of the file that a file is a link to, so that the two have the same indexes.
const sharedTag = "tarn.shares"

// contentID is the same for two data files only if one is a link to the other.
func contentID(snapshot *format.Snapshot, file format.File) string {
	return cmp.Or(file.Tags[sharedTag], fmt.Sprint(snapshot.ID(), "/", file.Path, "/", file.Size))
}

// A file is shared while at most one of its rows in deadShare is left out. Every later scan pays for those.
const deadShare = 4

// OverwriteWithout stages some columns of another table as the whole of tx's, less the rows whose PositionColumn a query
// returns. A large file that keeps most of its rows is not written again: tx's table gets a hard link to it, with a
// deletion vector. Delta's readers ignore a file's further columns.
func (w *Writer) OverwriteWithout(
	ctx context.Context, tx *format.Transaction, source *format.Snapshot, schema format.Schema, positions string,
) error {
	canShare := !tx.Base().Exists() || tx.Base().ColumnMapping() == format.MapNone
	tx.RemoveAll()
	if err := tx.SetSchema(schema, nil); err != nil {
		return err
	}
	dead, err := w.deadRows(ctx, source, positions)
	if err != nil {
		return err
	}
	var rewritten []format.File
	var deadInRewritten []*roaring64.Bitmap
	for i, file := range source.Files() {
		shared := false
		if canShare && w.isWorthSharing(tx, source, file, int64(dead[i].GetCardinality())) {
			if shared, err = w.share(ctx, tx, source, file, dead[i]); err != nil {
				return err
			}
		}
		if !shared {
			rewritten, deadInRewritten = append(rewritten, file), append(deadInRewritten, dead[i])
		}
	}
	if len(rewritten) == 0 {
		return nil
	}
	rows, err := w.rowsBut(ctx, source, rewritten, deadInRewritten)
	if err == nil {
		_, err = w.Write(ctx, tx, rows)
	}
	return err
}

// deadRows returns, for each of a table's files, the rows that a query gives the positions of, and the deleted ones.
func (w *Writer) deadRows(ctx context.Context, table *format.Snapshot, positions string) ([]*roaring64.Bitmap, error) {
	dead := make([]*roaring64.Bitmap, len(table.Files()))
	for i, file := range table.Files() {
		dead[i] = roaring64.New()
		if deleted, err := w.session.scope.deletedRows(ctx, table, file); err != nil {
			return nil, err
		} else if deleted != nil {
			dead[i].Or(deleted)
		}
	}
	// A bitmap takes rows that are in order many times faster.
	err := w.session.Chunks(ctx, "from ("+positions+") order by 1", func(columns []duckdb.Vector, rows int) error {
		for row := range rows {
			position := duckdb.At[int64](&columns[0], row)
			dead[position>>rowBits].Add(uint64(position & (1<<rowBits - 1)))
		}
		return nil
	})
	return dead, err
}

func (w *Writer) isWorthSharing(tx *format.Transaction, source *format.Snapshot, file format.File, dead int64) bool {
	if !w.session.engine.rowCache.isLarge(file) || dead*deadShare > file.NumRecords() || !asWritten(source, []format.File{file}) {
		return false
	}
	return dead == 0 || !tx.ShouldRewrite(file, dead-file.NumDeleted())
}

// share reports false if the file system has no hard links.
func (w *Writer) share(
	ctx context.Context, tx *format.Transaction, source *format.Snapshot, file format.File, dead *roaring64.Bitmap,
) (bool, error) {
	from, err := w.session.scope.fetch(ctx, source.Table(), []format.File{file})
	if err != nil {
		return false, err
	}
	name := tx.NewFileName(nil)
	to, err := tx.Base().Table().Store().StagePath(name)
	if err != nil || os.Link(from[0], to) != nil {
		return false, err
	}
	// Vacuum spares a file that no commit names only while it is new.
	if err := os.Chtimes(to, time.Time{}, time.Now()); err != nil {
		return false, err
	}
	shared, err := tx.DescribeFile(ctx, name, nil)
	if err != nil {
		return false, err
	}
	shared.Tags[columnsTag] = columnsDigest(tx.Schema()) + moreColumns
	shared.Tags[sharedTag] = contentID(source, file)
	tx.AddFile(shared)
	return true, tx.DeleteRows(ctx, shared, dead)
}

func hasMoreColumns(files []format.File) bool {
	return slices.ContainsFunc(files, func(f format.File) bool { return strings.HasSuffix(f.Tags[columnsTag], moreColumns) })
}
