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
func (s *Session) Delete(ctx context.Context, tx *format.Transaction, positions string) (rows int64, err error) {
	return s.Replace(ctx, tx, positions, "", 0)
}

// Replace is Delete and Write in one, so that the survivors of rewritten files share a file with the count rows of
// query. Either query may be empty text.
func (s *Session) Replace(
	ctx context.Context, tx *format.Transaction, positions, query string, count int64,
) (deleted int64, err error) {
	doomed, err := s.rowsByFile(ctx, positions)
	if err != nil {
		return 0, err
	}
	base := tx.Base()
	var rewritten []format.File
	var dead []*roaring64.Bitmap
	for _, index := range slices.Sorted(maps.Keys(doomed)) {
		file, rows := base.Files()[index], doomed[index]
		deleting := int64(rows.GetCardinality())
		if deleted += deleting; tx.Changes(file) {
			return 0, fmt.Errorf("delete from %s: the transaction has already changed %s", base.Table(), file.Name())
		}
		if !tx.ShouldRewrite(file, deleting) {
			if err := tx.DeleteRows(ctx, file, rows); err != nil {
				return 0, err
			}
			continue
		}
		tx.RemoveFile(file)
		surviving := file.NumRecords() - file.NumDeleted() - deleting
		if surviving == 0 {
			continue
		}
		earlier, err := base.DeletedRows(ctx, file)
		if err != nil {
			return 0, err
		} else if earlier != nil {
			rows.Or(earlier)
		}
		rewritten, dead, count = append(rewritten, file), append(dead, rows), count+max(surviving, 0)
	}
	var parts []string
	if len(rewritten) > 0 {
		survivors, err := s.survivors(ctx, tx, rewritten, dead)
		if err != nil {
			return 0, err
		}
		parts = append(parts, survivors)
	}
	if query != "" {
		parts = append(parts, query)
	}
	if len(parts) == 0 {
		return deleted, nil
	}
	w := dataWrite(tx, "("+strings.Join(parts, ") union all by name (")+")")
	if 0 < count && count <= rowsPerFile && len(tx.PartitionColumns()) == 0 {
		w.layout = oneFile
	}
	_, err = s.writeAnywhere(ctx, w)
	return deleted, err
}

func (s *Session) rowsByFile(ctx context.Context, positions string) (map[int]*roaring64.Bitmap, error) {
	rows := map[int]*roaring64.Bitmap{}
	if positions == "" {
		return rows, nil
	}
	var position int64
	return rows, s.Each(ctx, positions, func() error {
		index := int(position >> rowBits)
		if rows[index] == nil {
			rows[index] = roaring64.New()
		}
		rows[index].Add(uint64(position & (1<<rowBits - 1)))
		return nil
	}, &position)
}

func (s *Session) survivors(
	ctx context.Context, tx *format.Transaction, files []format.File, dead []*roaring64.Bitmap,
) (query string, err error) {
	layout := tx.Base()
	if !layout.Schema().Equal(tx.Schema()) { // the survivors need the columns that tx adds
		if layout, err = tx.Staged(ctx); err != nil {
			return "", err
		}
	}
	query, err = s.readFiles(ctx, layout, files, false)
	return query + " where not " + s.engine.mark(dead...), err
}
