package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/sandbox"
)

const (
	// maxIdleSandboxes is how many may stand idle beside that of the current release, and idleTimeout for how long.
	maxIdleSandboxes = 3
	idleTimeout      = time.Minute
)

var (
	errNotStarted   = errors.New("prepare a query process")
	errWithOverlays = errors.New("attach tables with overlays")
)

// attachments are what a sandbox has attached: tables of one release and, for one Access, of other layers.
type attachments struct {
	release string
	access  *Access // nil if there is only the gold that is being served
	files   []*file
}

// serve reports whether a sandbox with these attachments has all that wanted has, and nothing forbidden to its caller.
func (a attachments) serve(wanted attachments) bool {
	missing := func(f *file) bool {
		return !slices.ContainsFunc(a.files, func(held *file) bool { return held.name == f.name })
	}
	return a.release == wanted.release && a.access == wanted.access && !slices.ContainsFunc(wanted.files, missing)
}

// only leaves out the tables that keep refuses. A sandbox with such attachments is evicted when idle.
func (a attachments) only(keep func(table string) bool) attachments {
	a.release += " in part"
	a.files = slices.DeleteFunc(slices.Clone(a.files), func(f *file) bool { return !keep(f.table) })
	return a
}

// A process is a sandbox with the cached files that it has attached.
type process struct {
	*sandbox.Sandbox
	verifier *verifier
	tables   []*openTable
	damaged  atomic.Bool
}

// intact reports whether the files of the tables that were read are as they were made. Once one is not, the sandbox may
// hold any part of it in memory, and is of no further use.
func (p *process) intact(read func(table string) bool, thorough bool) bool {
	for _, t := range p.tables {
		if read(t.table) && !p.verifier.match(t.database, thorough) {
			p.damaged.Store(true)
		}
	}
	return !p.damaged.Load()
}

func anyTable(string) bool { return true }

func (p *process) close() {
	p.Close()
	closeTables(p.tables)
}

// A sharedSandbox is one in which several queries run.
type sharedSandbox struct {
	attachments
	ready   chan struct{} // closed once sandbox or err is set
	sandbox *process
	err     error

	users    int // under the pool's lock, as is the next
	lastUsed time.Time
}

// broken reports whether the sandbox has failed to start, has died or has read a damaged file.
func (shared *sharedSandbox) broken() bool {
	select {
	case <-shared.ready:
		return shared.err != nil || !shared.sandbox.Alive() || shared.sandbox.damaged.Load()
	default:
		return false
	}
}

type pool struct {
	mu        sync.Mutex
	sandboxes []*sharedSandbox // oldest first
}

// acquire returns a sandbox that serves wanted, which the caller must give back.
func (s *Server) acquire(ctx context.Context, wanted attachments) (*sharedSandbox, error) {
	p := &s.pool
	p.mu.Lock()
	at := slices.IndexFunc(p.sandboxes, func(shared *sharedSandbox) bool { return shared.serve(wanted) && !shared.broken() })
	if at < 0 {
		at = len(p.sandboxes)
		started := &sharedSandbox{attachments: wanted, ready: make(chan struct{}), users: 1}
		p.sandboxes = append(p.sandboxes, started)
		// Others may come to wait for it, so it does not end with this request.
		s.tasks.Go(func() {
			started.sandbox, started.err = s.startSandbox(s.background, wanted.files, s.sharedConnections(), "")
			close(started.ready)
			p.giveBack(started)
		})
	}
	shared := p.sandboxes[at]
	shared.users++
	p.mu.Unlock()
	var err error
	select {
	case <-shared.ready:
		err = shared.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.giveBack(shared)
		return nil, err
	}
	return shared, nil
}

func (p *pool) giveBack(shared *sharedSandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared.users--
	shared.lastUsed = time.Now()
}

// evict closes the sandboxes that are dead, long idle or too many, and reports whether there were any.
func (p *pool) evict(currentRelease string) bool {
	p.mu.Lock()
	var idle, evicted []*sharedSandbox
	for _, shared := range p.sandboxes {
		switch {
		case shared.users > 0:
		case shared.broken():
			evicted = append(evicted, shared)
		case shared.release != currentRelease || shared.access != nil:
			idle = append(idle, shared)
		}
	}
	slices.SortFunc(idle, func(a, b *sharedSandbox) int { return b.lastUsed.Compare(a.lastUsed) })
	for i, shared := range idle {
		if i >= maxIdleSandboxes || time.Since(shared.lastUsed) > idleTimeout {
			evicted = append(evicted, shared)
		}
	}
	p.sandboxes = slices.DeleteFunc(p.sandboxes, func(shared *sharedSandbox) bool { return slices.Contains(evicted, shared) })
	p.mu.Unlock()
	closeAll(evicted)
	return len(evicted) > 0
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	closeAll(p.sandboxes)
	p.sandboxes = nil
}

func closeAll(sandboxes []*sharedSandbox) {
	for _, shared := range sandboxes {
		if shared.sandbox != nil {
			shared.sandbox.close()
		}
	}
}

func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.sandboxes)
}

// files lists those that are attached.
func (p *pool) files() (files []*file) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, shared := range p.sandboxes {
		files = append(files, shared.files...)
	}
	return files
}

// startSandbox fills the cache with files and attaches them. With a scratch folder, the sandbox can write Parquet.
func (s *Server) startSandbox(ctx context.Context, files []*file, connections int, scratch string) (*process, error) {
	s.cache.pinned.RLock()
	defer s.cache.pinned.RUnlock()
	options, overlayMemory := s.sandboxOptions(connections, scratch), s.cache.overlayMemory()
	started, err := s.attach(ctx, files, options, overlayMemory)
	if errors.Is(err, errDamaged) {
		started, err = s.attach(ctx, files, options, overlayMemory)
	}
	if errors.Is(err, errWithOverlays) {
		s.Log.Warn("cannot attach overlays, so their tables are copied", "error", err)
		started, err = s.attach(ctx, files, options, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotStarted, err)
	}
	return started, nil
}

func (s *Server) attach(ctx context.Context, files []*file, options sandbox.Options, overlayMemory int64) (*process, error) {
	opened, err := s.cache.fill(ctx, files, overlayMemory)
	if err != nil {
		return nil, err
	}
	var tables []sandbox.Table
	for _, t := range opened {
		table := sandbox.Table{Name: t.table, Path: t.database.content.Name(), Columns: t.columns}
		if t.overlay != nil {
			table.Overlay = t.overlay.content.Name()
		}
		tables = append(tables, table)
	}
	p := &process{verifier: &s.cache.verifier, tables: opened}
	p.Sandbox, err = s.blankSandbox(options)
	if err == nil {
		err = p.Attach(ctx, tables, s.cache.temporaryPath())
	}
	switch {
	case slices.ContainsFunc(opened, (*openTable).mayBeMismatched):
		err = errDamaged
	case err == nil:
		return p, nil
	case ctx.Err() != nil:
	case !p.intact(anyTable, true):
		err = errDamaged
	case slices.ContainsFunc(opened, func(t *openTable) bool { return t.overlay != nil }) && !duckdb.IsOutOfSpace(err):
		err = fmt.Errorf("%w: %w", errWithOverlays, err)
	}
	if p.Sandbox != nil {
		p.Close()
	}
	closeTables(opened)
	return nil, err
}

// blankSandbox returns one that has no tables yet: the spare, if that will do.
func (s *Server) blankSandbox(options sandbox.Options) (*sandbox.Sandbox, error) {
	if options == s.sandboxOptions(s.sharedConnections(), "") {
		if spare := s.spare.Swap(nil); spare != nil && spare.Alive() {
			return spare, nil
		}
	}
	return sandbox.Spawn(options)
}

// keepSpare starts a sandbox ahead of need, as that takes longer than to attach a release.
func (s *Server) keepSpare() {
	if s.spare.Load() == nil {
		spare, _ := sandbox.Spawn(s.sandboxOptions(s.sharedConnections(), "")) // whoever needs one will meet the error
		s.spare.Store(spare)
	}
}

func (s *Server) sharedConnections() int { return s.Limits.Concurrency + spareTurns }

func (s *Server) sandboxOptions(connections int, scratch string) sandbox.Options {
	return sandbox.Options{
		TimeZone: s.TimeZone, Memory: s.Limits.Memory, Threads: s.Limits.Threads, Connections: connections,
		Scratch: scratch, ScratchSize: s.Limits.DownloadSize,
	}
}

// runAlone runs a query in a sandbox that is started for it.
func (s *Server) runAlone(ctx context.Context, files []*file, spools bool, run func(*process) error) error {
	var scratch string
	if spools {
		scratch = s.cache.temporaryPath()
		if err := os.MkdirAll(scratch, 0o700); err != nil { // with the cache's own folder, if that has been deleted
			return fmt.Errorf("%w: %w", errNotStarted, err)
		}
		defer os.RemoveAll(scratch)
	}
	own, err := s.startSandbox(ctx, files, 1, scratch)
	if err != nil {
		return err
	}
	defer own.close()
	return run(own)
}
