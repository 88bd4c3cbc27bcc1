package engine

import (
	"context"

	"tarn/format"
)

// Compact stages one file that has the live rows of some files of tx's base, in their order, in place of those. The
// files are of one partition.
func (s *Session) Compact(ctx context.Context, tx *format.Transaction, files []format.File) error {
	query, err := s.scanToMove(ctx, tx.Base(), files)
	if err != nil {
		return err
	}
	var merged []format.File
	w := dataWrite(tx, query)
	w.layout, w.moves = oneFile, true
	w.partitionOf = func(string) (map[string]*string, error) { return files[0].PartitionValues, nil }
	w.add = func(f format.File) { merged = append(merged, f) }
	if _, err := s.copyToFolder(ctx, w); err != nil {
		return err
	}
	tx.Rearrange(files, merged...)
	return nil
}

// Sift stages the rewriting of an unpartitioned table to the rows that meet a condition, in their order.
func (s *Session) Sift(ctx context.Context, tx *format.Transaction, condition string) error {
	query, err := s.scanToMove(ctx, tx.Base(), tx.Base().Files())
	if err != nil {
		return err
	}
	for _, file := range tx.Base().Files() {
		tx.RemoveFile(file)
	}
	w := dataWrite(tx, "from ("+query+") where "+condition)
	w.layout, w.moves = oneFile, true
	_, err = s.writeAnywhere(ctx, w)
	return err
}

// scanToMove reads the live rows of files that are about to be rewritten.
func (s *Session) scanToMove(ctx context.Context, snapshot *format.Snapshot, files []format.File) (string, error) {
	if err := s.CheckCalendar(ctx, snapshot, files, snapshot.Schema()); err != nil {
		return "", err
	}
	return s.scanLive(ctx, snapshot, files, false)
}
