package tableops

import (
	"context"

	"tarn/format"
	"tarn/warehouse/engine"
)

// Optimize merges a table's small files into ones of up to targetSize bytes, and rewrites those that have deletion
// vectors. Rows keep their order within each partition.
func Optimize(ctx context.Context, s *engine.Session, table *format.Table, targetSize int64) (Result, error) {
	return transact(ctx, table, "OPTIMIZE", func(tx *format.Transaction, _ *Result) error {
		if err := mustExist(tx.Base()); err != nil {
			return err
		}
		return compact(ctx, s, tx, tx.Base().CompactionGroups(targetSize))
	})
}

// CompactIfDue is the compaction for a table that is written often: see format.Snapshot.CompactionDue. It returns the
// newest snapshot, which has the same rows in the same order. When nothing is due, which is nearly always, that is the
// one given: it does no I/O, and does not ask for a session.
func CompactIfDue(
	ctx context.Context, session func() (*engine.Session, error), snapshot *format.Snapshot,
) (*format.Snapshot, error) {
	groups := snapshot.CompactionDue()
	if len(groups) == 0 {
		return snapshot, nil
	}
	s, err := session()
	if err != nil {
		return nil, err
	}
	tx := snapshot.Begin("OPTIMIZE")
	defer tx.Discard(ctx)
	tx.SetParameter("auto", "true")
	if err := compact(ctx, s, tx, groups); err != nil {
		return nil, err
	}
	return tx.Commit(ctx)
}

func compact(ctx context.Context, s *engine.Session, tx *format.Transaction, groups [][]format.File) error {
	for _, group := range groups {
		if err := s.Compact(ctx, tx, group); err != nil {
			return err
		}
	}
	return nil
}
