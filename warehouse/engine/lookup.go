package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	capi "github.com/duckdb/duckdb-go-bindings"

	"tarn/format"
	"tarn/warehouse/hashindex"
)

// A Lookup lets a scan leave out the rows whose Column holds none of some values. The scan may keep any of them, so
// the query around it must still compare.
type Lookup struct {
	Column string
	Values string // a query of one column
}

// indexedFrom is how many rows a file must have for reading a column of it to cost more than a lookup.
const indexedFrom = 50_000

// CanLookUp reports whether a Lookup in a column may spare a scan of the snapshot anything. Only text is indexed:
// numbers are quick to read, and mostly in an order that lets DuckDB pass over row groups.
func (s *Session) CanLookUp(snapshot *format.Snapshot, column string) bool {
	at := snapshot.Schema().Index(column)
	return at >= 0 && snapshot.Schema()[at].Type.Kind == format.String &&
		slices.ContainsFunc(snapshot.Files(), s.engine.indexes.covers)
}

// indexes are those of data files' columns that an engine has opened. Each is made when it is first needed.
type indexes struct {
	dir     string
	minRows int64
	opened  sync.Map // by path, a func() (*hashindex.Index, error)
}

func (x *indexes) covers(file format.File) bool {
	return x.dir != "" && file.NumRecords() >= cmp.Or(x.minRows, indexedFrom) && file.NumRecords() <= hashindex.MaxRows
}

// prefix starts the name of each index of a file. The hash function is DuckDB's, which a release may change.
func (x *indexes) prefix(snapshot *format.Snapshot, file format.File) string {
	table := sha256.Sum256([]byte(snapshot.ID()))
	content := sha256.Sum256(fmt.Append(nil, capi.LibraryVersion(), file.Path, file.Size))
	return fmt.Sprintf("%x-%x-", table[:6], content[:12])
}

func (x *indexes) close() {
	for path, open := range x.opened.Range {
		if index, err := open.(func() (*hashindex.Index, error))(); err == nil {
			index.Close()
		}
		x.opened.Delete(path)
	}
}

// lookUp returns the parts of the files that a lookup leaves.
func (s *Session) lookUp(
	ctx context.Context, snapshot *format.Snapshot, files []format.File, lookup Lookup,
) (parts []format.FileRows, err error) {
	hashes, usable, err := s.hashesOf(ctx, lookup.Values)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		var rows *roaring64.Bitmap
		if usable && s.engine.indexes.covers(file) {
			if rows, err = s.rowsWith(ctx, snapshot, file, lookup.Column, hashes); err != nil {
				return nil, err
			}
		}
		if rows == nil || !rows.IsEmpty() {
			parts = append(parts, format.FileRows{File: file, Rows: rows})
		}
	}
	return parts, nil
}

// hashesOf hashes a query's values. They are not usable unless they are text: a number may equal many texts.
func (s *Session) hashesOf(ctx context.Context, values string) (hashes []uint64, usable bool, err error) {
	usable = true
	query := "select hash(v), typeof(v) = 'VARCHAR' from (" + values + ") sought(v)"
	err = s.Chunks(ctx, query, func(columns []Vector, rows int) error {
		for row := range rows {
			hashes, usable = append(hashes, At[uint64](&columns[0], row)), usable && At[bool](&columns[1], row)
		}
		return nil
	})
	slices.Sort(hashes)
	return slices.Compact(hashes), usable, err
}

// rowsWith returns the live rows of a file that may have one of the hashes, or nil if there is no index to ask.
func (s *Session) rowsWith(
	ctx context.Context, snapshot *format.Snapshot, file format.File, column string, hashes []uint64,
) (*roaring64.Bitmap, error) {
	x, name := &s.engine.indexes, sha256.Sum256([]byte(snapshot.Schema()[snapshot.Schema().Index(column)].PhysicalName()))
	path := filepath.Join(x.dir, fmt.Sprintf("%s%x", x.prefix(snapshot, file), name[:6]))
	open, _ := x.opened.LoadOrStore(path, sync.OnceValues(func() (*hashindex.Index, error) {
		if index, err := hashindex.Open(path, file.NumRecords()); err == nil {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // only so that it is kept
			return index, nil
		}
		x.sweep(snapshot)
		if err := s.writeIndex(ctx, snapshot, file, column, path); err != nil {
			return nil, err
		}
		return hashindex.Open(path, file.NumRecords())
	}))
	// The scan does without an index that cannot be had, and reports any fault of the file itself.
	index, err := open.(func() (*hashindex.Index, error))()
	if err != nil {
		return nil, context.Cause(ctx)
	}
	rows, err := index.Find(hashes)
	if errors.Is(err, hashindex.ErrDamaged) {
		_ = os.Remove(path)
		return nil, nil
	}
	deleted, err := snapshot.DeletedRows(ctx, file)
	if deleted != nil {
		rows.AndNot(deleted)
	}
	return rows, err
}

func (s *Session) writeIndex(ctx context.Context, snapshot *format.Snapshot, file format.File, column, path string) error {
	rows, err := s.readFiles(ctx, snapshot, []format.File{file}, true)
	if err != nil {
		return err
	}
	hashes := make([]uint64, file.NumRecords())
	query := fmt.Sprintf("select hash(%s), %s from (%s)", Ident(column), PositionColumn, rows)
	err = s.Chunks(ctx, query, func(columns []Vector, rows int) error {
		for i := range rows {
			row := At[int64](&columns[1], i) & (1<<rowBits - 1)
			if row >= int64(len(hashes)) {
				return fmt.Errorf("%s has more rows than its log says", file.Name())
			}
			hashes[row] = At[uint64](&columns[0], i)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return hashindex.Write(path, hashes)
}

const unusedIndexLife = 35 * 24 * time.Hour // outlasts the gap between monthly runs

// sweep removes the indexes of files that have left a table, and those of any table that nothing has used for long.
func (x *indexes) sweep(snapshot *format.Snapshot) {
	live := map[string]bool{}
	var table string
	for _, file := range snapshot.Files() {
		prefix := x.prefix(snapshot, file)
		table, _, _ = strings.Cut(prefix, "-")
		live[prefix] = true
	}
	entries, _ := os.ReadDir(x.dir) // whatever is left only takes room
	for _, entry := range entries {
		parts := strings.SplitAfter(entry.Name(), "-")
		gone := len(parts) > 2 && parts[0] == table+"-" && !live[parts[0]+parts[1]]
		if info, err := entry.Info(); gone || err == nil && time.Since(info.ModTime()) > unusedIndexLife {
			_ = os.Remove(filepath.Join(x.dir, entry.Name()))
		}
	}
}
