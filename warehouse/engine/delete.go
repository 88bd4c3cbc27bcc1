package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
)

// Delete stages the removal of the rows of tx's base whose PositionColumn a query returns, as its only column.
// Each file gets a deletion vector or is rewritten, as the transaction advises; so a file's rows must all be named in
// one call.
func (s *Session) Delete(ctx context.Context, tx *format.Transaction, positions string) (rows int64, err error) {
	doomed := map[int]*roaring64.Bitmap{}
	var position int64
	err = s.Each(ctx, positions, func() error {
		index := int(position >> rowBits)
		if doomed[index] == nil {
			doomed[index] = roaring64.New()
		}
		doomed[index].Add(uint64(position & (1<<rowBits - 1)))
		return nil
	}, &position)
	if err != nil {
		return 0, err
	}
	base := tx.Base()
	var rewritten []format.File
	var dead []*roaring64.Bitmap
	for _, index := range slices.Sorted(maps.Keys(doomed)) {
		file, count := base.Files()[index], int64(doomed[index].GetCardinality())
		if rows += count; tx.Changes(file) {
			return 0, fmt.Errorf("delete from %s: the transaction has already changed %s", base.Table(), file.Name())
		}
		if !tx.ShouldRewrite(file, count) {
			if err := tx.DeleteRows(ctx, file, doomed[index]); err != nil {
				return 0, err
			}
			continue
		}
		tx.RemoveFile(file)
		if count+file.NumDeleted() == file.NumRecords() {
			continue
		}
		earlier, err := base.DeletedRows(ctx, file)
		if err != nil {
			return 0, err
		} else if earlier != nil {
			doomed[index].Or(earlier)
		}
		rewritten, dead = append(rewritten, file), append(dead, doomed[index])
	}
	if len(rewritten) > 0 {
		err = s.copySurvivors(ctx, tx, rewritten, dead)
	}
	return rows, err
}

func (s *Session) copySurvivors(
	ctx context.Context, tx *format.Transaction, files []format.File, dead []*roaring64.Bitmap,
) (err error) {
	layout := tx.Base()
	if !layout.Schema().Equal(tx.Schema()) { // the survivors need the columns that tx adds
		if layout, err = tx.Staged(ctx); err != nil {
			return err
		}
	}
	query, err := readFiles(ctx, layout, files, false)
	if err != nil {
		return err
	}
	positions, err := s.positionTable(ctx, dead)
	if err != nil {
		return err
	}
	_, err = s.Write(ctx, tx, fmt.Sprintf("%s anti join %s on %s = __tarn_at", query, positions, localPosition))
	return err
}
