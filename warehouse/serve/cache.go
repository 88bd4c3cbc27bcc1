package serve

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/warehouse/engine"
)

const (
	// layout is part of every file's name. It changes with what a file holds, and with DuckDB's storage format.
	layout = 1

	temporarySuffix = ".tmp"
	abandonedAfter  = 24 * time.Hour // a temporary file may be another server's
	maxSpareFiles   = 200
	concurrentLoads = 4
)

// A file is some columns of a snapshot, as a DuckDB database with one table.
type file struct {
	table    string
	snapshot *format.Snapshot
	columns  []string
	// name follows from the content, not the version: a lake that is restored from a backup uses its versions twice.
	name string
}

// newFile takes the columns that shows accepts, or all if it is nil.
func newFile(table string, snapshot *format.Snapshot, shows func(column string) bool) *file {
	f := &file{table: table, snapshot: snapshot}
	digest := sha256.New()
	fmt.Fprintln(digest, layout, snapshot.ID())
	for _, field := range snapshot.Schema() {
		if shows == nil || shows(field.Name) {
			f.columns = append(f.columns, field.Name)
			fmt.Fprintln(digest, engine.Ident(field.Name), field.PhysicalName(), engine.SQLType(field.Type))
		}
	}
	for _, data := range snapshot.Files() {
		fmt.Fprintln(digest, data.Path, vectorOf(data))
	}
	f.name = fmt.Sprintf("%s-%x.duckdb", table, digest.Sum(nil)[:12])
	return f
}

// vectorOf tells a data file's deletion vector from any other.
func vectorOf(data format.File) string {
	if data.DeletionVector == nil {
		return ""
	}
	description, _ := json.Marshal(data.DeletionVector) // plain fields, which cannot fail
	return string(description)
}

// A cache is a folder of files. Each appears there whole and never changes.
type cache struct {
	dir     string
	options Options

	pinned sync.RWMutex // read-locked from when files are found until they are attached; trimming needs it free
	tables sync.Map     // name → *cachedTable
}

type cachedTable struct {
	sync.Mutex       // held while a file of the table is being made
	newest     *file // from which the next may be made
}

func openCache(options Options) (*cache, error) {
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the serving cache: %w", err)
	}
	return &cache{dir: options.Dir, options: options}, nil
}

func (c *cache) path(f *file) string { return filepath.Join(c.dir, f.name) }

func (c *cache) temporaryPath() string { return filepath.Join(c.dir, uuid.NewString()+temporarySuffix) }

// touch marks a file as just used, and reports whether it is there.
func (c *cache) touch(f *file) bool { return os.Chtimes(c.path(f), time.Time{}, time.Now()) == nil }

// fill makes those of files that are missing, and keeps them all until done is called.
func (c *cache) fill(ctx context.Context, files []*file) (done func(), err error) {
	c.pinned.RLock()
	var opened *engine.Engine
	open := sync.OnceValues(func() (_ *engine.Engine, err error) {
		if err := os.MkdirAll(c.dir, 0o700); err != nil { // it may have been deleted
			return nil, err
		}
		opened, err = c.options.OpenEngine(ctx)
		return opened, err
	})
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentLoads)
	for _, f := range files {
		group.Go(func() error { return c.ensure(groupCtx, f, open) })
	}
	if err = group.Wait(); opened != nil {
		opened.Close()
	}
	if err != nil {
		c.pinned.RUnlock()
		return nil, err
	}
	return c.pinned.RUnlock, nil
}

func (c *cache) ensure(ctx context.Context, f *file, open func() (*engine.Engine, error)) error {
	entry, _ := c.tables.LoadOrStore(f.table, &cachedTable{})
	table := entry.(*cachedTable)
	table.Lock()
	defer table.Unlock()
	base := table.newest
	if !c.touch(f) {
		e, err := open()
		if err == nil {
			err = c.make(ctx, e, f, base)
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", f.table, err)
		}
	}
	if base == nil || base.snapshot.ID() != f.snapshot.ID() || base.snapshot.Version() <= f.snapshot.Version() {
		table.newest = f
	}
	return nil
}

func (c *cache) make(ctx context.Context, e *engine.Engine, f, base *file) error {
	s, err := e.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	draft := c.temporaryPath()
	defer os.Remove(draft)
	defer os.Remove(draft + ".wal")
	patch, err := planPatch(ctx, base, f)
	if err == nil && patch != nil && copyFile(c.path(base), draft) == nil {
		err = writing(ctx, s, draft, f, patch.apply)
	} else {
		os.Remove(draft)
		err = writing(ctx, s, draft, f, loadWhole)
	}
	if err != nil {
		return err
	}
	if err := os.Chmod(draft, 0o400); err != nil {
		return err
	}
	return os.Rename(draft, c.path(f))
}

// trim deletes the files that were used longest ago, beyond the limit. It spares inUse. It gives way to a load,
// and then reports false.
func (c *cache) trim(inUse []*file) bool {
	if !c.pinned.TryLock() {
		return false
	}
	defer c.pinned.Unlock()
	entries, _ := os.ReadDir(c.dir) // what cannot be listed or deleted now is tried again next time
	var spare []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		switch {
		case err != nil || slices.ContainsFunc(inUse, func(f *file) bool { return f.name == entry.Name() }):
		case !strings.Contains(entry.Name(), temporarySuffix):
			spare = append(spare, info)
		case time.Since(info.ModTime()) > abandonedAfter:
			_ = os.RemoveAll(filepath.Join(c.dir, entry.Name()))
		}
	}
	slices.SortFunc(spare, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for i, info := range spare {
		if size += info.Size(); size > c.options.Limits.CacheSize || i >= maxSpareFiles {
			os.Remove(filepath.Join(c.dir, info.Name()))
		}
	}
	return true
}
