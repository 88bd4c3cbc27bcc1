// Package serve owns the sandboxes in which callers' queries run, and the copies of tables that they read.
//
// Each version of a table becomes an immutable DuckDB file, or a small overlay on the file of another version. Both are
// caches that can be deleted at any time. A sandbox attaches the files of one release, so a query sees one release
// however long it runs. A new release gets a new sandbox, and takes over only once that is ready. Nothing here takes
// the lake's lock.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/format/storage/bucket"
	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/sandbox"
)

// Options configure a Server.
type Options struct {
	Lake     *catalog.Catalog
	Dir      string // for the cache
	TimeZone string
	Limits   Limits
	// OpenScope starts a piece of work on a DuckDB that runs no one else's SQL. Filling the cache changes its settings
	// for attached databases.
	OpenScope func(context.Context) (_ *engine.Scope, closeScope func(), _ error)
	Log       *slog.Logger

	thresholds *thresholds // the defaults if nil
}

// Limits bound what queries may use. All must be set, but for Threads.
type Limits struct {
	Memory          int64 // bytes, for each sandbox
	Threads         int   // for each sandbox; one for each core if 0
	Concurrency     int   // queries that run at once
	Queue           int   // queries that wait for their turn
	Timeout         time.Duration
	DownloadTimeout time.Duration
	ResultSize      int64 // bytes
	DownloadSize    int64
	CacheSize       int64 // bytes of cached tables, beyond those in use
}

// BucketOutageLimit is how long a server waits for a bucket that answers nothing. Its clients are waiting too.
const BucketOutageLimit = 5 * time.Second

const (
	// pollInterval is how soon an idle server starts to load a new release.
	pollInterval = 200 * time.Millisecond
	// remotePollInterval stands for it on an object store, where a poll is too slow to be made for each request.
	remotePollInterval = 2 * time.Second
	// staleAfter is how long a request trusts the last poll of the lake: less than it takes to end a run and ask.
	staleAfter = 2 * time.Millisecond
	// maxLoadWait is how long after a release appears requests wait for it, before they make do with the one before.
	maxLoadWait = time.Second
	// retryAfter is the pause before a release that failed to load is tried again.
	retryAfter = 5 * time.Second
)

// A Server is safe for concurrent use.
type Server struct {
	Options
	background context.Context // of work that no one request owns
	stop       context.CancelFunc
	tasks      sync.WaitGroup

	cache      *cache
	pool       pool
	spare      atomic.Pointer[sandbox.Sandbox] // see keepSpare; may be nil
	queue      *queue
	retryTurns *Turns // to have a sandbox to oneself for a second try

	current  atomic.Pointer[releaseLoad] // nil until one has loaded
	mu       sync.Mutex
	newest   *releaseLoad // the last that was seen, which may be loading or have failed to
	polledAt time.Time
}

// A releaseLoad is a release on its way to being served.
type releaseLoad struct {
	release catalog.Release
	id      string
	seenAt  time.Time
	ready   chan struct{} // closed once the rest is set
	files   []*file
	err     error
}

// idOf tells a release from every other, also one of the same number in a lake that was made anew.
func idOf(r catalog.Release) string { return fmt.Sprint(r.Number, r.RunID, r.Time.UnixNano()) }

// Start begins to follow the lake's releases.
func Start(options Options) *Server {
	s := &Server{Options: options, cache: newCache(options), queue: newQueue(options.Limits)}
	s.retryTurns = NewTurns(1, options.Limits.Concurrency+spareTurns, options.Limits.DownloadTimeout+options.Limits.Timeout)
	s.background, s.stop = context.WithCancel(bucket.WithOutageLimit(context.Background(), BucketOutageLimit))
	s.tasks.Go(s.follow)
	s.tasks.Go(func() { s.cache.foldUntilDone(s.background) })
	return s
}

// Close ends every sandbox. No call may be under way or follow.
func (s *Server) Close() {
	s.stop()
	s.tasks.Wait()
	s.pool.close()
	if spare := s.spare.Swap(nil); spare != nil {
		spare.Close()
	}
}

func (s *Server) follow() {
	ticker := time.NewTicker(pollInterval)
	if s.Lake.Remote() {
		ticker.Reset(remotePollInterval)
	}
	defer ticker.Stop()
	for failing, needsTrim := false, true; ; {
		_, published := s.Lake.Published()
		newest, err := s.poll()
		if err != nil && !failing && s.background.Err() == nil {
			s.Log.Error("cannot look for a new release", "error", err)
		}
		failing = err != nil
		if !failing && newest.loaded() {
			s.keepSpare()
		}
		if current := s.current.Load(); current != nil && (s.pool.evict(current.id) || needsTrim || s.cache.needsTrim()) {
			needsTrim = !s.cache.trim(slices.Concat(s.pool.files(), current.files, s.failedLoadFiles()))
		}
		select {
		case <-ticker.C:
		case <-published:
		case <-s.background.Done():
			return
		}
	}
}

// failedLoadFiles are those of a release that has failed to load, whose next try should not have to start from nothing.
func (s *Server) failedLoadFiles() []*file {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.newest.loaded() {
		return nil
	}
	return s.newest.files
}

// poll returns the newest load, having started to load the lake's newest release if no load is under way.
func (s *Server) poll() (*releaseLoad, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.newest
	published, _ := s.Lake.Published()
	isFresh := time.Since(s.polledAt) < staleAfter && s.polledAt.After(published)
	if last != nil && (isFresh || !last.loaded()) {
		return last, nil
	}
	s.polledAt = time.Now()
	latest, err := s.Lake.LatestRelease(s.background)
	if err != nil {
		return nil, err
	}
	if last != nil && idOf(latest) == last.id && (last.err == nil || time.Since(last.seenAt) < retryAfter) {
		return last, nil
	}
	next := &releaseLoad{release: latest, id: idOf(latest), seenAt: time.Now(), ready: make(chan struct{})}
	s.newest = next
	s.tasks.Go(func() {
		defer close(next.ready)
		next.err = s.load(next)
		if next.err == nil {
			s.current.Store(next)
			s.Log.Info("serving", "release", latest.Number, "loadedIn", time.Since(next.seenAt).Round(time.Millisecond))
		} else if s.background.Err() == nil {
			s.Log.Error("cannot load a release", "release", latest.Number, "error", next.err)
			// With no whole release to stay on, each query loads what it can of this one.
			current := s.current.Load()
			if errors.Is(next.err, errNotStarted) && (current == nil || current.err != nil) {
				s.current.Store(next)
			}
		}
	})
	return next, nil
}

func (e *releaseLoad) loaded() bool {
	select {
	case <-e.ready:
		return true
	default:
		return false
	}
}

func (s *Server) load(e *releaseLoad) error {
	if err := s.Lake.CheckFormat(s.background); err != nil { // a newer Tarn may have published this release
		return err
	}
	for _, name := range e.release.Names() {
		snapshot, err := e.release.Snapshot(s.background, s.Lake, name)
		if catalog.IsUnreadable(err) { // it fails only the queries that need it
			s.Log.Error("cannot read a table", "release", e.release.Number, "error", err)
			continue
		} else if err != nil {
			return err
		}
		e.files = append(e.files, newFile(name, snapshot, nil, nil))
	}
	leased, err := s.acquire(s.background, attachments{release: e.id, files: e.files})
	if err == nil {
		s.pool.giveBack(leased)
	}
	return err
}

// served returns the load that a request for the newest release gets.
func (s *Server) served(ctx context.Context) (*releaseLoad, error) {
	var fellBehind bool
	for {
		current := s.current.Load()
		if current != nil && s.Lake.Remote() && !s.awaitsOwnRelease(current) {
			return current, nil
		}
		newest, err := s.poll()
		current = s.current.Load()
		if current != nil && (err != nil || newest == current) {
			return current, nil //nolint:nilerr // what is loaded can be served while the lake cannot be read
		} else if err != nil {
			return nil, err
		}
		var deadline <-chan time.Time
		if current != nil {
			deadline = time.After(maxLoadWait - time.Since(newest.seenAt))
		}
		select {
		case <-newest.ready:
		case <-deadline:
			return current, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		current = s.current.Load()
		if current == nil {
			return nil, newest.err
		}
		// While that one loaded, nobody polled for a later one.
		if fellBehind {
			return current, nil
		}
		fellBehind = true
	}
}

// awaitsOwnRelease reports whether this process has just published a release after the current one was seen.
func (s *Server) awaitsOwnRelease(current *releaseLoad) bool {
	published, _ := s.Lake.Published()
	return published.After(current.seenAt) && time.Since(published) < maxLoadWait
}

// Await returns once a release that has been published is being served, or has failed to load.
func (s *Server) Await(ctx context.Context, number int64) {
	for ctx.Err() == nil && s.background.Err() == nil {
		newest, err := s.poll()
		if err != nil {
			return
		}
		select {
		case <-newest.ready:
		case <-ctx.Done():
		}
		if newest.release.Number >= number {
			return
		}
		time.Sleep(staleAfter)
	}
}

// Stats are a Server's figures at one moment.
type Stats struct {
	Release   int64 `json:"release" doc:"The one that is being served."`
	Running   int   `json:"runningQueries"`
	Waiting   int   `json:"waitingQueries"`
	Sandboxes int   `json:"sandboxes"`
}

// Stats returns the present figures.
func (s *Server) Stats() Stats {
	stats := Stats{Sandboxes: s.pool.size()}
	stats.Running, stats.Waiting = s.queue.counts()
	if current := s.current.Load(); current != nil {
		stats.Release = current.release.Number
	}
	return stats
}
