package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"tarn/format"
)

// Fetch returns the paths on this machine of some of a table's files. They are valid until the engine is closed, as a
// query that names them may be run at any time until then.
func (e *Engine) Fetch(ctx context.Context, table *format.Table, files []format.File) ([]string, error) {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name()
	}
	paths, release, err := table.Store().Fetch(ctx, names...)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cmp.Or(findMissing(ctx, table, names), err)
	} else if err != nil {
		return nil, err
	}
	// DuckDB's own errors would name no table and no remedy, and for a bucket only the copy.
	for i, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = table.Missing(names[i])
		} else if err == nil && info.Size() != files[i].Size && (table.Store().Remote() || isCutShort(path, info.Size())) {
			err = table.CheckSize(files[i], info.Size())
		}
		if err != nil {
			release()
			return nil, err
		}
	}
	e.fetched.mu.Lock()
	defer e.fetched.mu.Unlock()
	e.fetched.releases = append(e.fetched.releases, release)
	return paths, nil
}

// isCutShort reports whether a file lacks the end of a Parquet file. A whole one is read whatever size its log gives.
func isCutShort(path string, size int64) bool {
	const magic = "PAR1"
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	end := make([]byte, len(magic))
	_, err = file.ReadAt(end, size-int64(len(end)))
	return err != nil || string(end) != magic
}

func findMissing(ctx context.Context, table *format.Table, names []string) error {
	for _, name := range names {
		if _, err := table.Store().Stat(ctx, name); errors.Is(err, fs.ErrNotExist) {
			return table.Missing(name)
		}
	}
	return nil
}

// fetched is the files that an engine keeps on this machine.
type fetched struct {
	mu       sync.Mutex
	releases []func()
}

func (f *fetched) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, release := range f.releases {
		release()
	}
	f.releases = nil
}
