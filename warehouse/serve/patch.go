package serve

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// A patch is the difference between the rows of a database, its base, and those of another version.
type patch struct {
	places  places
	dropped []uint64                     // data files that go altogether
	deleted map[uint64]*roaring64.Bitmap // rows that go from others
	added   map[string]bool              // by path

	rows       int64 // that come or go
	addedBytes int64 // as Parquet
}

func planPatch(ctx context.Context, base places, f *file) (*patch, error) {
	p := &patch{places: base, deleted: map[uint64]*roaring64.Bitmap{}, added: map[string]bool{}}
	old := maps.Clone(base)
	for _, data := range f.snapshot.Files() {
		id := idOfData(data)
		before, kept := old[id]
		if kept && before.Vector != data.DeletionVector.ID() {
			gone, err := newlyDeleted(ctx, before, f.snapshot, data)
			if err != nil {
				return nil, err
			}
			kept = gone != nil && !before.Shuffled
			if kept {
				p.deleted[id] = gone
				p.rows += int64(gone.GetCardinality())
			}
		}
		if kept {
			delete(old, id)
		} else {
			p.added[data.Path] = true
			p.rows += data.NumRecords() - data.NumDeleted()
			p.addedBytes += data.Size
		}
	}
	p.dropped = slices.Sorted(maps.Keys(old))
	for _, gone := range old {
		p.rows += gone.Rows
	}
	return p, nil
}

// newlyDeleted returns the rows that a data file has lost, or nil if any has come back, as by a rollback.
func newlyDeleted(ctx context.Context, before *place, next *format.Snapshot, after format.File) (*roaring64.Bitmap, error) {
	was, err := decodeBitmap(before.Deleted)
	if err != nil {
		return nil, err
	}
	is, err := next.DeletedRows(ctx, after)
	if err != nil || is == nil || !roaring64.AndNot(was, is).IsEmpty() {
		return nil, err
	}
	return roaring64.AndNot(is, was), nil
}

// removedIDs returns the row ids, in the base, of the rows that go.
func (p *patch) removedIDs() ([]uint64, error) {
	ids := roaring64.New()
	for _, data := range p.dropped {
		if err := p.places[data].rowIDs(nil, ids); err != nil {
			return nil, err
		}
	}
	for data, rows := range p.deleted {
		if err := p.places[data].rowIDs(rows, ids); err != nil {
			return nil, err
		}
	}
	return ids.ToArray(), nil
}

// addedRows is a query for the rows that come.
func (p *patch) addedRows(ctx context.Context, s *engine.Session, f *file) (string, error) {
	return rowsOf(ctx, s, f, func(data format.File) bool { return p.added[data.Path] })
}

// Text is the quickest way to hand DuckDB many numbers. The bounds let it pass over row groups.
const deleteRows = `
	delete from {table} where __tarn_file = {file} and __tarn_row between {first} and {last}
		and __tarn_row in (select unnest(string_split({rows}, ','))::bigint)`

// apply changes a copy of the base.
func (p *patch) apply(ctx context.Context, s *engine.Session, table string, f *file) error {
	number := func(n uint64) string { return fmt.Sprint(n) }
	if err := s.Exec(ctx, "begin"); err != nil {
		return err
	}
	defer s.Exec(context.WithoutCancel(ctx), "rollback") //nolint:errcheck // it fails if the commit was reached
	if len(p.dropped) > 0 {
		files := duckdb.Join(p.dropped, ", ", number)
		if err := s.Exec(ctx, "delete from "+table+" where __tarn_file in ("+files+")"); err != nil {
			return err
		}
	}
	for id, rows := range p.deleted {
		if rows.IsEmpty() {
			continue
		}
		fragments := duckdb.Fragments{
			"table": table, "file": number(id), "first": number(rows.Minimum()), "last": number(rows.Maximum()),
			"rows": duckdb.Literal(duckdb.Join(rows.ToArray(), ",", number)),
		}
		if err := s.Exec(ctx, duckdb.SQL(deleteRows, fragments)); err != nil {
			return err
		}
	}
	added, err := p.addedRows(ctx, s, f)
	if err != nil {
		return err
	}
	return s.Exec(ctx, "insert into "+table+" "+added+"; commit")
}
