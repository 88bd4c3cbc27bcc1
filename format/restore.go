package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"golang.org/x/sync/errgroup"
)

// Restore makes the transaction bring back the rows, schema and partitioning of an earlier snapshot of its table,
// without copying data. The protocol, properties, domains, application versions and the high-water marks of identity
// columns stay as they are.
func (tx *Transaction) Restore(ctx context.Context, old *Snapshot) error {
	table := tx.base.table
	switch {
	case !old.Exists() || old.ID() != tx.base.ID():
		return fmt.Errorf("cannot restore %s to a version of another table", table)
	case old.ColumnMapping() != tx.base.ColumnMapping():
		return fmt.Errorf("cannot restore %s to version %d, before its column mapping was changed", table, old.version)
	}
	tx.parameters["version"] = strconv.FormatInt(old.version, 10)
	return tx.Become(ctx, old)
}

// Become is Restore for a snapshot that need not be in the log, but whose files are durable in the table's folder.
func (tx *Transaction) Become(ctx context.Context, old *Snapshot) error {
	live := make(map[fileKey]bool, len(tx.base.files))
	for _, file := range tx.base.files {
		live[file.key()] = true
	}
	for _, file := range old.files {
		if live[file.key()] {
			continue
		}
		if err := old.CheckPresent(ctx, file); err != nil {
			return err
		}
	}
	tx.RemoveAll()
	tx.mu.Lock()
	defer tx.mu.Unlock()
	for _, file := range old.files {
		vector, _ := file.DeletionVector.fileName()
		tx.durable[file.Name()], tx.durable[vector] = true, true
		tx.add(file)
	}
	tx.schema, tx.partitions, tx.restored = old.schema.withHighWaterMarks(tx.base.schema), old.PartitionColumns(), old
	return nil
}

// CheckPresent fails if one of the snapshot's data files, or that of its deletion vector, is not in the store.
func (s *Snapshot) CheckPresent(ctx context.Context, f File) error {
	vector, err := f.DeletionVector.fileName()
	for _, name := range []string{vector, f.Name()} {
		if err != nil || name == "" {
			continue
		}
		if _, err = s.table.store.Stat(ctx, name); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("version %d of %s needs %s, which has been vacuumed or lost: %w",
				s.version, s.table, name, fs.ErrNotExist)
		}
	}
	return err
}

// CheckWhole is CheckPresent for files that must also have the sizes that the log gives them. It asks the store
// itself, whatever copies this machine has.
func (s *Snapshot) CheckWhole(ctx context.Context, files ...File) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for _, f := range files {
		group.Go(func() error {
			info, err := s.table.store.Stat(ctx, f.Name())
			if err != nil || f.DeletionVector != nil {
				err = cmp.Or(s.CheckPresent(ctx, f), err)
			}
			if err != nil {
				return err
			}
			return s.table.CheckSize(f, info.Size)
		})
	}
	return group.Wait()
}

// CheckSize fails if a data file that was found to have a size should have another.
func (t *Table) CheckSize(f File, size int64) error {
	if size == f.Size {
		return nil
	}
	return t.Corrupt(f.Name(), fmt.Errorf("it has %d bytes, and the log says %d", size, f.Size))
}
