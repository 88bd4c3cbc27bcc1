package serve

import (
	"context"
	"sync"
	"time"

	"tarn/warehouse/duckdb"
)

// A series is what the cache knows of the versions of a table that have the same columns.
//
// Each overlay has all that has changed since its base, so each takes longer to make than the last. Folding gives the
// newest version a database of its own, which is the base of those that follow. No release or query waits for that.
type series struct {
	making sync.Mutex // held while a sandbox's file is found or made, and for the next three
	// The file that last did not fit on the disk, so that not every query fills the disk again.
	tooBig    string
	tooBigAt  time.Time
	tooBigErr error

	mu         sync.Mutex
	base       string // the name of the database from which to make the next version
	newest     string // the name of the newest version
	newestBase string // under its overlay, or its own database
	unfolded   *file  // the newest version, while that is to be folded
	since      time.Time
	large      bool // the next overlay on base would be large
}

func (c *cache) seriesOf(f *file) *series {
	s, _ := c.series.LoadOrStore(f.series, &series{})
	return s.(*series)
}

func (s *series) baseName() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.base
}

func (s *series) basesInUse() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []string{s.base, s.newestBase}
}

// served notes how a sandbox has got a version.
func (s *series) served(t *openTable, large bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.past || t.name == s.newest && t.database.name == s.newestBase {
		return
	}
	// A fold may have ended while this overlay was made on the base before.
	if t.overlay == nil || t.database.name != s.newestBase {
		s.base = t.database.name
	}
	s.newest, s.newestBase, s.unfolded = t.name, t.database.name, nil
	if t.overlay != nil {
		s.unfolded, s.since, s.large = t.file, time.Now(), large && s.base == t.database.name
	}
}

// takeDue returns the version that is to be folded now, or nil. It returns each only once, whatever becomes of it.
func (s *series) takeDue(idle time.Duration) (due *file, base string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.large || time.Since(s.since) > idle {
		due, s.unfolded = s.unfolded, nil
	}
	return due, s.base
}

// rebase puts a folded database in the place of the base that it was made from, unless another has taken that.
func (s *series) rebase(from, to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.base == from {
		s.base, s.large = to, false
	}
}

// foldUntilDone folds one table at a time, until ctx is done.
func (c *cache) foldUntilDone(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.foldWhatIsDue(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (c *cache) foldWhatIsDue(ctx context.Context) {
	for _, s := range c.series.Range {
		c.foldIfDue(ctx, s.(*series))
	}
}

func (c *cache) foldIfDue(ctx context.Context, s *series) {
	f, base := s.takeDue(c.thresholds.foldAfter)
	if f == nil {
		return
	}
	c.pinned.RLock()
	defer c.pinned.RUnlock()
	err := c.fold(ctx, f, base)
	if err == nil {
		s.rebase(base, f.databaseName())
		c.folded.Store(true)
	} else if ctx.Err() == nil {
		c.log.Warn("cannot fold a table's overlay, which goes on being served", "table", f.table, "error", err)
	}
	if duckdb.IsOutOfSpace(err) {
		c.full.Store(true)
	}
}

func (c *cache) fold(ctx context.Context, f *file, base string) error {
	l := newLoader(ctx, c.options)
	defer l.close()
	s, err := l.session(ctx)
	if err != nil {
		return err
	}
	m, err := c.newMaker(ctx, s, f, base)
	if err != nil {
		return err
	}
	defer m.close()
	return m.makeDatabase(ctx)
}
