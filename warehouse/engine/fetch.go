package engine

import (
	"context"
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
	if err != nil {
		return nil, err
	}
	if table.Store().Remote() { // DuckDB's own error would name the copy
		for i, path := range paths {
			info, err := os.Stat(path)
			if err == nil {
				err = table.CheckSize(files[i], info.Size())
			}
			if err != nil {
				release()
				return nil, err
			}
		}
	}
	e.fetched.mu.Lock()
	defer e.fetched.mu.Unlock()
	e.fetched.releases = append(e.fetched.releases, release)
	return paths, nil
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
