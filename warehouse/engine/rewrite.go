package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
)

// Compact stages one file that has the live rows of some files of tx's base, in their order, in place of those. The
// files are of one partition.
func (s *Session) Compact(ctx context.Context, tx *format.Transaction, files []format.File) error {
	var parts []string
	for rest := files; len(rest) > 0; {
		count := 1
		for rest[0].DeletionVector == nil && count < len(rest) && rest[count].DeletionVector == nil {
			count++
		}
		query, err := readFiles(ctx, tx.Base(), rest[:count], false)
		if err != nil {
			return err
		}
		deleted, err := tx.Base().DeletedRows(ctx, rest[0])
		if err != nil {
			return err
		}
		parts, rest = append(parts, query+withoutRows(deleted)), rest[count:]
	}
	var merged []format.File
	w := dataWrite(tx, strings.Join(parts, " union all "))
	w.layout = "preserve_order true"
	w.partitionOf = func(string) (map[string]*string, error) { return files[0].PartitionValues, nil }
	w.add = func(f format.File) { merged = append(merged, f) }
	if _, err := s.copyToFolder(ctx, w); err != nil {
		return err
	}
	tx.Rearrange(files, merged...)
	return nil
}

// withoutRows is a WHERE clause for the scan of one file. Unlike a join, which is faster, it keeps the rows' order.
func withoutRows(rows *roaring64.Bitmap) string {
	if rows == nil || rows.IsEmpty() {
		return ""
	}
	past := rows.Maximum() + 1
	bits := make([]byte, past/8+1)
	for each := rows.Iterator(); each.HasNext(); {
		row := each.Next()
		bits[row/8] |= 0x80 >> (row % 8)
	}
	return fmt.Sprintf(" where get_bit(unhex('%x')::bit, least(file_row_number, %d)::integer) = 0", bits, past)
}
