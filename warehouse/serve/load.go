package serve

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// Beside its columns, a cached table says where each row came from, so that a later deletion vector can be applied to
// it. Both columns compress to next to nothing, and no view shows them.
const selectRows = `
	select {columns}, ([{ids}]::ubigint[])[{file} + 1] as __tarn_file, {row} as __tarn_row
	from ({scan})`

func idOfData(data format.File) uint64 {
	digest := sha256.Sum256([]byte(data.Path))
	return binary.BigEndian.Uint64(digest[:])
}

// rowsOf is a query for the rows of those of f's data files that keep accepts.
func rowsOf(ctx context.Context, s *engine.Session, f *file, keep func(format.File) bool) (string, error) {
	scan, err := s.Scanner.Scan(ctx, f.snapshot, engine.ScanOptions{Positions: true, Keep: keep})
	ids := duckdb.Join(f.snapshot.Files(), ", ", func(data format.File) string { return fmt.Sprint(idOfData(data)) })
	columns := duckdb.Join(f.columns, ", ", func(name string) string {
		if condition, ok := f.nullWhere[name]; ok {
			return fmt.Sprintf("if(%s, null, %[2]s) as %[2]s", condition, duckdb.Ident(name))
		}
		return duckdb.Ident(name)
	})
	return duckdb.SQL(selectRows, duckdb.Fragments{
		"columns": columns, "ids": ids, "scan": scan,
		"file": engine.FileIndexOf(engine.PositionColumn), "row": engine.RowNumberOf(engine.PositionColumn),
	}), err
}

// withAttached attaches the database at path, which need not exist, while use works on it under the name catalog.
func withAttached(ctx context.Context, s *engine.Session, path string, use func(catalog string) error) error {
	catalog := duckdb.Ident(filepath.Base(path))
	if err := s.Exec(ctx, "attach "+duckdb.Literal(path)+" as "+catalog+" (type duckdb)"); err != nil {
		return err
	}
	err := use(catalog)
	return errors.Join(err, s.Exec(context.WithoutCancel(ctx), "detach "+catalog))
}

// A change is made to table, the name in SQL of f's table.
type change func(ctx context.Context, s *engine.Session, table string, f *file) error

// changeDatabase leaves all of a change in the database at path, and none in its log.
func changeDatabase(ctx context.Context, s *engine.Session, path string, f *file, apply change) error {
	return withAttached(ctx, s, path, func(catalog string) error {
		if err := apply(ctx, s, catalog+"."+duckdb.Ident(f.table), f); err != nil {
			return err
		}
		return s.Exec(ctx, "checkpoint "+catalog)
	})
}

func loadWhole(ctx context.Context, s *engine.Session, table string, f *file) error {
	rows, err := rowsOf(ctx, s, f, nil)
	if err != nil {
		return err
	}
	return s.Exec(ctx, "create table "+table+" as "+rows)
}

// DuckDB is to make a checkpoint only when it is told to, since an overlay is taken from its log. Nothing need be
// synced: a file that a crash has left unfinished does not match its checksum.
const loadSettings = `
	set global wal_autocheckpoint = '1TB';
	set global checkpoint_on_detach = 'disabled';
	set global fsync_mode = 'none'`

// A loader hands out sessions for making files. It takes an engine only when the first is asked for.
type loader struct {
	scope      func() (*engine.Scope, error)
	closeScope func() // nil until it is open
}

func newLoader(ctx context.Context, options Options) *loader {
	l := &loader{}
	l.scope = sync.OnceValues(func() (*engine.Scope, error) {
		if err := os.MkdirAll(options.Dir, 0o700); err != nil { // it may have been deleted
			return nil, err
		}
		scope, closeScope, err := options.OpenScope(ctx)
		if err != nil {
			return nil, err
		}
		l.closeScope = closeScope
		s, err := scope.Session(ctx)
		if err != nil {
			return nil, err
		}
		return scope, s.Exec(ctx, loadSettings)
	})
	return l
}

// close comes after the last use of a session.
func (l *loader) close() {
	if l.closeScope != nil {
		l.closeScope()
	}
}

func (l *loader) session(ctx context.Context) (*engine.Session, error) {
	scope, err := l.scope()
	if err != nil {
		return nil, err
	}
	return scope.Session(ctx)
}
