package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// PositionColumn tells a row from every other in its snapshot. It is a BIGINT: the index of the row's file in
// Snapshot.Files, above the row's number in that file.
const PositionColumn = "__tarn_position"

const rowBits = 40

// FileIndexOf is an expression for the index in Snapshot.Files of the file that a position lies in.
func FileIndexOf(position string) string { return fmt.Sprintf("(%s >> %d)", position, rowBits) }

// RowNumberOf is an expression for the number within its file of the row at a position.
func RowNumberOf(position string) string {
	return fmt.Sprintf("(%s & %d)", position, int64(1<<rowBits-1))
}

func snapshotPosition(snapshot *format.Snapshot, files []format.File) string {
	indexOf := make(map[string]int64, len(snapshot.Files()))
	for i, file := range snapshot.Files() {
		indexOf[file.Path] = int64(i)
	}
	starts := make([]string, len(files))
	for i, file := range files {
		starts[i] = strconv.FormatInt(indexOf[file.Path]<<rowBits, 10)
	}
	return byFile(starts, "BIGINT") + " + file_row_number"
}

// A rowSet is some rows of each file of a scan, a bit for each row. Testing it is a filter that costs the same however
// many rows are in it, keeps their order, and lets a join's filters through to the scan. An anti join does none of that.
type rowSet [][]uint64

func (m rowSet) has(file, row uint64) bool {
	return file < uint64(len(m)) && row/64 < uint64(len(m[file])) && m[file][row/64]>>(row%64)&1 != 0
}

// How a predicate knows the file. One that needs only the row's number is applied before any column is read, which is
// best if few rows pass.
const (
	anyFile  = "file_index"
	onlyFile = "0"
)

// rowPredicate returns a predicate that is true of the given rows of the i-th file of a scan, for each i. It is valid until
// the scope is closed.
func (sc *Scope) rowPredicate(file string, rowsByFile ...*roaring64.Bitmap) (string, error) {
	m, batch := make(rowSet, len(rowsByFile)), make([]uint64, 1024)
	for i, rows := range rowsByFile {
		if rows == nil || rows.IsEmpty() {
			continue
		}
		m[i] = make([]uint64, rows.Maximum()/64+1)
		each := rows.ManyIterator()
		for n := each.NextMany(batch); n > 0; n = each.NextMany(batch) {
			for _, row := range batch[:n] {
				m[i][row/64] |= 1 << (row % 64)
			}
		}
	}
	id, err := sc.hold(m)
	return fmt.Sprintf("__tarn_in_row_set(%d, %s, file_row_number)", id, file), err
}

// isInRowSet is __tarn_in_row_set(rowSet, file_index, file_row_number).
func (e *Engine) isInRowSet(c *duckdb.Call) error {
	m := held[rowSet](e, duckdb.At[int64](&c.Arguments[0], 0))
	if m == nil {
		return errors.New("no such set of rows")
	}
	files, rows, results := &c.Arguments[1], &c.Arguments[2], duckdb.Results[bool](c)
	for i := range results {
		results[i] = m.has(duckdb.At[uint64](files, i), duckdb.At[uint64](rows, i))
	}
	return nil
}

func vectorKey(snapshot *format.Snapshot, file format.File) string {
	return fmt.Sprint(snapshot.Table(), " ", file.Path, " ", file.DeletionVector.ID())
}

// deletedRows loads a file's deletion vector once for all of a scope's sessions, which must not change it.
func (sc *Scope) deletedRows(ctx context.Context, snapshot *format.Snapshot, file format.File) (*roaring64.Bitmap, error) {
	if file.DeletionVector == nil {
		return nil, nil
	}
	key := vectorKey(snapshot, file)
	if rows, ok := sc.vectors.Load(key); ok {
		return rows.(*roaring64.Bitmap), nil
	}
	rows, err := snapshot.DeletedRows(ctx, file)
	if err == nil {
		sc.vectors.Store(key, rows)
	}
	return rows, err
}

// deletedPredicate is rowPredicate for the files' deletion vectors, and is made once for all of a scope's sessions.
func (sc *Scope) deletedPredicate(ctx context.Context, snapshot *format.Snapshot, files []format.File) (string, error) {
	var key strings.Builder
	for i, file := range files {
		if file.DeletionVector != nil {
			fmt.Fprintln(&key, i, vectorKey(snapshot, file))
		}
	}
	if predicate, ok := sc.deletions.Load(key.String()); ok {
		return predicate.(string), nil
	}
	rows := make([]*roaring64.Bitmap, len(files))
	for i, file := range files {
		var err error
		if rows[i], err = sc.deletedRows(ctx, snapshot, file); err != nil {
			return "", err
		}
	}
	predicate, err := sc.rowPredicate(anyFile, rows...)
	if err != nil {
		return "", err
	}
	first, _ := sc.deletions.LoadOrStore(key.String(), predicate)
	return first.(string), nil
}

// Positions returns what a query gives in its only column, which is a PositionColumn.
func (s *Scanner) Positions(ctx context.Context, query string) (positions []int64, err error) {
	var position int64
	err = s.session.Each(ctx, query, func() error {
		positions = append(positions, position)
		return nil
	}, &position)
	return positions, err
}
