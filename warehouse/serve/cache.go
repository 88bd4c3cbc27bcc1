package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/warehouse/duckdb"
)

const concurrentLoads = 4

// thresholds choose how a version of a table is made.
type thresholds struct {
	baseRows     int64   // a smaller table is always loaded whole
	patchedShare float64 // and so is one of which more changes
	overlayRows  int64   // a larger patch is folded before it is served
	foldRows     int64   // a larger overlay is folded at once, in the background
	foldAfter    time.Duration
}

var defaultThresholds = thresholds{
	baseRows: 10_000, patchedShare: 0.25, overlayRows: 120_000, foldRows: 30_000, foldAfter: time.Minute,
}

// overlayShare is the part of a sandbox's memory that its overlays may take together.
const overlayShare = 8

// A cache has a database, or an overlay and its base, for each version of a table that is asked for.
type cache struct {
	folder
	options    Options
	thresholds thresholds

	pinned sync.RWMutex // read-locked from when files are found until they are attached; trimming needs it free
	series sync.Map     // file.series → *series
	full   atomic.Bool  // a file has not fitted on the disk since the last trim
	folded atomic.Bool  // since the last trim
}

func newCache(options Options) *cache {
	return &cache{
		folder:  folder{dir: options.Dir, log: options.Log, verifier: verifier{verified: map[string]fs.FileInfo{}}},
		options: options, thresholds: *cmp.Or(options.thresholds, &defaultThresholds),
	}
}

func (c *cache) overlayMemory() int64 { return c.options.Limits.Memory / overlayShare }

// An openTable is the cached files that have a version of a table.
type openTable struct {
	*file
	database *handle
	overlay  *handle // nil if database is the version's own
	note     overlayNote
}

// mayBeMismatched reports whether a sandbox, which goes by names, may have got an overlay with the wrong base. Another
// server can make either again.
func (t *openTable) mayBeMismatched() bool {
	return t.overlay != nil && (!t.database.isNamed() || !t.overlay.isNamed())
}

func (t *openTable) close() {
	t.database.content.Close()
	if t.overlay != nil {
		t.overlay.content.Close()
	}
}

func closeTables(tables []*openTable) {
	for _, t := range tables {
		if t != nil {
			t.close()
		}
	}
}

// A filling is the work of finding or making the files of one sandbox.
type filling struct {
	*cache
	loader *loader

	mu         sync.Mutex
	memoryLeft int64 // for overlays
}

// fill opens files, having made those that are missing or damaged. Their overlays take at most so much memory.
// The caller holds pinned, and closes the tables.
func (c *cache) fill(ctx context.Context, files []*file, overlayMemory int64) ([]*openTable, error) {
	work := &filling{cache: c, loader: newLoader(ctx, c.options), memoryLeft: overlayMemory}
	tables := make([]*openTable, len(files))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentLoads)
	for i, f := range files {
		group.Go(func() (err error) {
			if tables[i], err = work.ensure(groupCtx, f); err != nil {
				return fmt.Errorf("load %s: %w", f.table, err)
			}
			return nil
		})
	}
	err := group.Wait()
	work.loader.close()
	if err != nil {
		closeTables(tables)
		return nil, err
	}
	return tables, nil
}

func (w *filling) ensure(ctx context.Context, f *file) (*openTable, error) {
	s := w.seriesOf(f)
	s.making.Lock()
	defer s.making.Unlock()
	t := w.find(f)
	if t == nil {
		if s.tooBig == f.name && time.Since(s.tooBigAt) < retryAfter {
			return nil, s.tooBigErr
		}
		var err error
		t, err = w.make(ctx, f, s.baseName())
		if duckdb.IsOutOfSpace(err) {
			s.tooBig, s.tooBigAt, s.tooBigErr = f.name, time.Now(), err
			w.full.Store(true)
		}
		if err != nil {
			return nil, err
		}
	}
	s.served(t, t.note.Rows > w.thresholds.foldRows || t.note.Memory > w.overlayMemory()/2)
	return t, nil
}

// find returns nil if the cache lacks a version, or has only an overlay for which the sandbox has no room.
func (w *filling) find(f *file) *openTable {
	if database := w.open(f.databaseName(), false); database != nil {
		return &openTable{file: f, database: database}
	}
	// DuckDB would not notice damage in an overlay, so it is read whole for each sandbox.
	t := &openTable{file: f, overlay: w.open(f.overlayName(), true)}
	if t.overlay == nil {
		return nil
	}
	if t.overlay.readNote(&t.note) == nil {
		t.database = w.open(t.note.Base, false)
	}
	if t.database == nil {
		t.overlay.content.Close()
		return nil
	}
	end, err := t.database.trailer()
	if err != nil || end.checksum != t.note.BaseChecksum || !w.takeMemory(t.note.Memory) {
		t.close()
		return nil
	}
	return t
}

func (w *filling) takeMemory(bytes int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if bytes > w.memoryLeft {
		return false
	}
	w.memoryLeft -= bytes
	return true
}

// make takes the cheapest way to a version: an overlay on the base, a patched copy of that, or a load from the lake.
func (w *filling) make(ctx context.Context, f *file, baseName string) (*openTable, error) {
	s, err := w.loader.session(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	m, err := w.newMaker(ctx, s, f, baseName)
	if err != nil {
		return nil, err
	}
	defer m.close()
	if m.suitsOverlay() {
		err := m.makeOverlay(ctx)
		if duckdb.IsOutOfSpace(err) {
			return nil, err
		} else if err != nil && ctx.Err() == nil && !errors.Is(err, errNotLogged) {
			w.log.Warn("cannot make an overlay, so the table is copied", "table", f.table, "error", err)
		}
		if t := w.find(f); t != nil {
			return t, nil
		}
	}
	if err := m.makeDatabase(ctx); err != nil {
		return nil, err
	}
	if t := w.find(f); t != nil {
		return t, nil
	}
	return nil, errDamaged
}

func (c *cache) needsTrim() bool { return c.full.Load() || c.folded.Load() }

// trim deletes the files that were used longest ago, beyond the limit, or all of them if the disk is full. It
// spares inUse, and their bases. It gives way to a load, and then reports false.
func (c *cache) trim(inUse []*file) bool {
	if !c.pinned.TryLock() {
		return false
	}
	defer c.pinned.Unlock()
	c.folded.Store(false)
	names := map[string]bool{}
	for _, f := range inUse {
		names[f.databaseName()], names[f.overlayName()] = true, true
		for _, base := range c.seriesOf(f).basesInUse() {
			names[base] = true
		}
	}
	limit := c.options.Limits.CacheSize
	if c.full.Swap(false) {
		limit = 0
	}
	c.folder.trim(names, limit)
	return true
}
