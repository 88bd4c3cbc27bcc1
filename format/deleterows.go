package format

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// A deletion vector saves a rewrite but costs every later reader, and shuts some out. It is worth that only in a file
// that takes noticeable time to rewrite, and while most of the file is live.
const (
	minVectorRows  = 20_000
	minVectorBytes = 1 << 20
)

// ShouldRewrite reports whether deleting this many more rows of f is better done by writing its other rows to a new
// file than by DeleteRows: the file is small or would be mostly dead, or the table is to have no deletion vectors.
// Another writer's table has them only if its delta.enableDeletionVectors is true.
func (tx *Transaction) ShouldRewrite(f File, deleting int64) bool {
	records := f.NumRecords()
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return !tx.allowsVectors() || records < minVectorRows && f.Size < minVectorBytes ||
		records >= 0 && 2*(f.NumDeleted()+deleting) > records
}

func (tx *Transaction) allowsVectors() bool {
	setting := strings.ToLower(tx.property(propertyDeletionVectors))
	return !tx.base.table.options.NoDeletionVectors && (setting == "true" || tx.Own() && setting != "false")
}

// DeleteRows marks the rows of f at these positions as deleted, beside those that already are. A file with no row
// left is removed. The first deletion vector of a table adds that feature to its protocol.
func (tx *Transaction) DeleteRows(ctx context.Context, f File, rows *roaring64.Bitmap) error {
	if rows.IsEmpty() {
		return nil
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	table := tx.base.table
	change := tx.change(f.Name(), &f)
	if change.after == nil {
		return nil
	}
	file := *change.after
	if tx.vectors != nil && strings.HasPrefix(file.DeletionVector.ID(), "u"+encodeZ85(tx.vectors.id[:])) {
		if err := tx.stageVectors(); err != nil {
			return err
		}
	}
	deleted, err := table.deletedOrNone(ctx, file)
	if err != nil {
		return err
	}
	records := file.NumRecords()
	if records < 0 {
		footer, _, err := table.readFooter(ctx, file.Name())
		if err != nil {
			return err
		}
		records = footer.NumRows
	}
	deleted.Or(rows)
	switch count := int64(deleted.GetCardinality()); {
	case deleted.Maximum() >= uint64(records):
		return fmt.Errorf("cannot delete row %d of %s, which has %d", deleted.Maximum(), file.Name(), records)
	case count == file.NumDeleted():
		return nil
	case count == records:
		change.after = nil
		return nil
	case !tx.allowsVectors():
		return errors.New("deletion vectors are turned off for this table: rewrite the file instead")
	}
	if tx.vectors == nil {
		tx.vectors = newVectorFile()
	}
	if file.DeletionVector, err = tx.vectors.add(deleted); err != nil {
		return err
	}
	if file.Stats, err = file.loosened(records); err != nil {
		return err
	}
	change.after = &file
	if !tx.base.properties().isTrue(propertyDeletionVectors) {
		tx.properties[propertyDeletionVectors] = "true"
	}
	return nil
}

// stageVectors writes the deletion vectors made so far, all to one file.
func (tx *Transaction) stageVectors() error {
	if tx.vectors == nil {
		return nil
	}
	name := vectorFileName(tx.vectors.id)
	path, err := tx.base.table.store.StagePath(name)
	if err != nil {
		return err
	}
	tx.staged = append(tx.staged, name)
	if err := os.WriteFile(path, tx.vectors.data, 0o666); err != nil {
		return err
	}
	tx.vectors = nil
	return nil
}
