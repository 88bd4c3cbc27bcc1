package incremental

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// rebuild computes the whole result. It then keeps only the rows that differ, so that what reads the table stays
// incremental, unless most of them do.
func (mv MaterializedView) rebuild(ctx context.Context, s *engine.Session, reason string) (Result, error) {
	result := Result{Strategy: Full, Reason: reason}
	for _, input := range mv.Inputs {
		result.RowsIn += input.Snapshot.NumRows()
	}
	whole := mv.Target.Begin("REBUILD")
	defer func() {
		if result.Tx != whole {
			whole.Discard(ctx)
		}
	}()
	fresh, err := mv.stageWhole(ctx, s, whole)
	if err != nil {
		return Result{}, err
	}
	result.SchemaChanged = !mv.Target.Exists() || !fresh.Schema().Equal(mv.Target.Schema())
	var d pendingDelta
	replace := result.SchemaChanged || mv.Damaged
	if !replace {
		replace, err = mostlyDiffer(ctx, s, mv.Target, fresh)
	}
	if !replace && err == nil {
		d, err = compare(ctx, s, mv.Target, fresh)
	}
	// A rebuild is also the way out for a table whose files are damaged or gone.
	_, refused := errors.AsType[*duckdb.Error](err)
	if replace || refused || isUnreadable(err) {
		result.Tx, result.Added, result.Removed = whole, fresh.NumRows(), mv.Target.NumRows()
		return result, nil
	} else if err != nil {
		return Result{}, err
	}
	tx := mv.Target.Begin("REBUILD")
	result.Added, result.Removed, result.Delta = d.added, d.removed, &d.Delta
	if d.removed == mv.Target.NumRows() && d.added > 0 {
		tx = whole
	} else if err := d.apply(ctx, s, tx, nil); err != nil {
		tx.Discard(ctx)
		return Result{}, err
	}
	result.Tx = tx
	return result, nil
}

// stageWhole writes the whole result as tx's only files. Going through Parquet bounds memory, and leaves each value
// exactly as a stored one would be.
func (mv MaterializedView) stageWhole(
	ctx context.Context, s *engine.Session, tx *format.Transaction,
) (*format.Snapshot, error) {
	tables := mv.snapshots()
	if mv.Engine != nil {
		if err := mv.Engine.Overwrite(ctx, tx, mv.SQL, tables); err != nil {
			return nil, err
		}
		return tx.Staged(ctx)
	}
	if mv.LeftOut != "" {
		return mv.stageShared(ctx, s, tx)
	}
	query, err := s.Scanner.Over(ctx, tables, cmp.Or(mv.FullSQL, mv.SQL))
	if err == nil && mv.Schema != nil {
		_, err = s.Writer.OverwriteAs(ctx, tx, query, mv.Schema)
	} else if err == nil {
		_, err = s.Writer.Overwrite(ctx, tx, query)
	}
	if err != nil {
		return nil, err
	}
	return tx.Staged(ctx)
}

// stageShared is stageWhole for a view that has LeftOut.
func (mv MaterializedView) stageShared(
	ctx context.Context, s *engine.Session, tx *format.Transaction,
) (*format.Snapshot, error) {
	name := slices.Collect(maps.Keys(mv.Inputs))[0]
	input := mv.Inputs[name].Snapshot
	rows, err := s.Scanner.Scan(ctx, input, engine.ScanOptions{Positions: true})
	if err != nil {
		return nil, err
	}
	leftOut := fmt.Sprintf("with %s as not materialized (%s) from (%s)", duckdb.Ident(name), rows, mv.LeftOut)
	if err := s.Writer.OverwriteWithout(ctx, tx, input, mv.Schema, leftOut); err != nil {
		return nil, err
	}
	return tx.Staged(ctx)
}

func (mv MaterializedView) snapshots() map[string]*format.Snapshot {
	tables := map[string]*format.Snapshot{}
	for name, input := range mv.Inputs {
		tables[name] = input.Snapshot
	}
	return tables
}

// compare returns what turns stored into fresh, which has the same columns.
func compare(ctx context.Context, s *engine.Session, stored, fresh *format.Snapshot) (pendingDelta, error) {
	before, err := s.Scanner.Scan(ctx, stored, engine.ScanOptions{Positions: true})
	if err != nil {
		return pendingDelta{}, err
	}
	after, err := s.Scanner.Scan(ctx, fresh, engine.ScanOptions{})
	if err != nil {
		return pendingDelta{}, err
	}
	return net(ctx, s, stored, term{query: before, weight: "-1", stored: true}, term{query: after, weight: "1"})
}

// sampledAbove is the size from which an exact comparison costs enough to be worth a look at a sample first.
const sampledAbove = 200_000

// Sampling by hash picks the same rows on both sides.
const sampleOverlap = `
	select count(*) filter (balance <> 0) > count(*) filter (balance = 0)
	from (
		select sum(side) as balance
		from (select {hash} as h, -1 as side from ({before}) union all select {hash}, 1 from ({after}))
		where h % 64 = 0 group by h
	)`

// mostlyDiffer estimates whether two large snapshots have fewer rows in common than not.
func mostlyDiffer(ctx context.Context, s *engine.Session, stored, fresh *format.Snapshot) (bool, error) {
	smaller, larger := min(stored.NumRows(), fresh.NumRows()), max(stored.NumRows(), fresh.NumRows())
	if larger < sampledAbove {
		return false, nil
	} else if smaller*2 < larger {
		return true, nil
	}
	fragments := duckdb.Fragments{"hash": fmt.Sprintf("hash(%s)", duckdb.Idents(stored.Schema().Names()))}
	var err error
	if fragments["before"], err = s.Scanner.Scan(ctx, stored, engine.ScanOptions{}); err != nil {
		return false, err
	}
	if fragments["after"], err = s.Scanner.Scan(ctx, fresh, engine.ScanOptions{}); err != nil {
		return false, err
	}
	var differ bool
	return differ, s.Row(ctx, duckdb.SQL(sampleOverlap, fragments), &differ)
}
