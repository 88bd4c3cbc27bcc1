package serve

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// places are the note of a database. They say which rows of which data files it has, by idOfData, and at which of
// DuckDB's row ids. So a later deletion vector leads to the rows that it removes with no look at the table.
// A database that is too small to be a base has none.
type places map[uint64]*place

// A place is where the live rows of one data file are: at the row ids from First up to End, less Gaps.
type place struct {
	Vector        string // the ID of its deletion vector
	Deleted, Gaps []byte // bitmaps, which are decoded only for a data file that has changed
	First, End    uint64
	Rows          int64
	Shuffled      bool // the rows are not in the order of the data file
}

func decodeBitmap(encoded []byte) (*roaring64.Bitmap, error) {
	rows := roaring64.New()
	if len(encoded) == 0 {
		return rows, nil
	}
	return rows, rows.UnmarshalBinary(encoded)
}

// rowIDs adds the ids of some of the data file's rows to ids, or of all if rows is nil.
func (p *place) rowIDs(rows, ids *roaring64.Bitmap) error {
	deleted, deletedErr := decodeBitmap(p.Deleted)
	gaps, gapsErr := decodeBitmap(p.Gaps)
	if err := errors.Join(deletedErr, gapsErr); err != nil {
		return err
	}
	if rows == nil {
		ids.Or(roaring64.Flip(gaps, p.First, p.End))
		return nil
	}
	nextDeleted, nextGap := deleted.Iterator(), gaps.Iterator()
	var deletedBefore, gapsBefore uint64
	for _, row := range rows.ToArray() {
		for nextDeleted.HasNext() && nextDeleted.PeekNext() < row {
			nextDeleted.Next()
			deletedBefore++
		}
		withoutGaps := p.First + row - deletedBefore
		for nextGap.HasNext() && nextGap.PeekNext() <= withoutGaps+gapsBefore {
			nextGap.Next()
			gapsBefore++
		}
		ids.Add(withoutGaps + gapsBefore)
	}
	return nil
}

// The table's own columns get other names, as one may be called rowid.
const (
	selectLastID    = `select coalesce(max(rowid), 0) from {table} t({aliases})`
	selectPositions = `
		select rowid, __tarn_file, __tarn_row from {table} t({aliases}) where rowid >= {from} and rowid < {to}`
	idsAtOnce = 1 << 20
)

// findPlaces reads them from the finished database at path, since a checkpoint may move rows.
func findPlaces(ctx context.Context, s *engine.Session, path string, f *file) (places, error) {
	finder := placeFinder{files: map[uint64]*foundPlace{}}
	var aliases []string
	for i := range f.columns {
		aliases = append(aliases, fmt.Sprint("c", i))
	}
	err := withAttached(ctx, s, path, func(catalog string) error {
		fragments := duckdb.Fragments{"table": catalog + "." + duckdb.Ident(f.table), "aliases": duckdb.Idents(aliases)}
		var last int64
		err := s.Row(ctx, duckdb.SQL(selectLastID, fragments), &last)
		for from := int64(0); err == nil && from <= last; from += idsAtOnce {
			fragments["from"], fragments["to"] = fmt.Sprint(from), fmt.Sprint(from+idsAtOnce)
			err = s.Chunks(ctx, duckdb.SQL(selectPositions, fragments), finder.add)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return finder.places(ctx, f)
}

// A placeFinder takes a table's rows in the order of their ids.
type placeFinder struct {
	files  map[uint64]*foundPlace
	nextID uint64
}

type foundPlace struct {
	place
	gaps    roaring64.Bitmap
	nextRow uint64
}

func (pf *placeFinder) add(columns []duckdb.Vector, rows int) error {
	var p *foundPlace
	var lastData uint64
	for i := range rows {
		id, data, row := duckdb.At[uint64](&columns[0], i), duckdb.At[uint64](&columns[1], i), duckdb.At[uint64](&columns[2], i)
		if id < pf.nextID {
			return errors.New("DuckDB has given a table's rows out of order")
		}
		if p == nil || data != lastData {
			if pf.files[data] == nil {
				pf.files[data] = &foundPlace{place: place{First: id, End: id}}
			}
			p, lastData = pf.files[data], data
		}
		if id > p.End {
			p.gaps.AddRange(p.End, id)
		}
		p.Shuffled = p.Shuffled || row < p.nextRow
		p.End, p.nextRow, pf.nextID = id+1, row+1, id+1
		p.Rows++
	}
	return nil
}

func (pf *placeFinder) places(ctx context.Context, f *file) (places, error) {
	all := places{}
	for _, data := range f.snapshot.Files() {
		p := pf.files[idOfData(data)]
		if p == nil {
			continue
		}
		deleted, err := f.snapshot.DeletedRows(ctx, data)
		if err == nil && deleted != nil {
			p.Deleted, err = deleted.MarshalBinary()
		}
		if err != nil {
			return nil, err
		}
		p.gaps.RunOptimize()
		if p.Gaps, err = p.gaps.MarshalBinary(); err != nil {
			return nil, err
		}
		p.Vector = data.DeletionVector.ID()
		all[idOfData(data)] = &p.place
	}
	return all, nil
}
