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

	"tarn/warehouse/sandbox"
)

const (
	// spareSandboxes is how many may stand idle beside that of the current release, and idleLife for how long.
	spareSandboxes = 3
	idleLife       = time.Minute
)

var errNotStarted = errors.New("prepare a query process")

// contents are what a sandbox has attached: tables of one release and, for one Access, of other layers.
type contents struct {
	release string
	access  *Access // nil if there is only the gold that is being served
	files   []*file
}

// serve reports whether a sandbox with these contents has all that wanted has, and nothing forbidden to its caller.
func (c contents) serve(wanted contents) bool {
	missing := func(f *file) bool {
		return !slices.ContainsFunc(c.files, func(held *file) bool { return held.name == f.name })
	}
	return c.release == wanted.release && c.access == wanted.access && !slices.ContainsFunc(wanted.files, missing)
}

// only leaves out the tables that keep refuses. A sandbox with such contents is retired when idle, as a spare one is.
func (c contents) only(keep func(table string) bool) contents {
	c.release += " in part"
	c.files = slices.DeleteFunc(slices.Clone(c.files), func(f *file) bool { return !keep(f.table) })
	return c
}

// A box is a sandbox with the cached files that it has attached.
type box struct {
	*sandbox.Sandbox
	seals   *seals
	files   []*handle
	damaged atomic.Bool
}

// intact reports whether the files of the tables that were read are as they were made. Once one is not, the sandbox may
// hold any part of it in memory, and is of no further use.
func (b *box) intact(read func(table string) bool, thorough bool) bool {
	for _, h := range b.files {
		if read(h.table) && !b.seals.match(h, thorough) {
			b.damaged.Store(true)
		}
	}
	return !b.damaged.Load()
}

func anyTable(string) bool { return true }

func (b *box) close() {
	b.Close()
	closeHandles(b.files)
}

// A member is a sandbox that queries share.
type member struct {
	contents
	ready   chan struct{} // closed once sandbox or err is set
	sandbox *box
	err     error

	users    int // under the pool's lock, as is the next
	lastUsed time.Time
}

// broken reports whether the member has failed to start, has died or has read a damaged file.
func (m *member) broken() bool {
	select {
	case <-m.ready:
		return m.err != nil || !m.sandbox.Alive() || m.sandbox.damaged.Load()
	default:
		return false
	}
}

type pool struct {
	mu      sync.Mutex
	members []*member // oldest first
}

// lease returns a sandbox that serves wanted, which the caller must give back.
func (s *Server) lease(ctx context.Context, wanted contents) (*member, error) {
	p := &s.pool
	p.mu.Lock()
	at := slices.IndexFunc(p.members, func(m *member) bool { return m.serve(wanted) && !m.broken() })
	if at < 0 {
		at = len(p.members)
		started := &member{contents: wanted, ready: make(chan struct{}), users: 1}
		p.members = append(p.members, started)
		// Others may come to wait for it, so it does not end with this request.
		s.tasks.Go(func() {
			started.sandbox, started.err = s.startSandbox(s.life, wanted.files, s.Limits.Concurrency+spareTurns, "")
			close(started.ready)
			p.giveBack(started)
		})
	}
	m := p.members[at]
	m.users++
	p.mu.Unlock()
	var err error
	select {
	case <-m.ready:
		err = m.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.giveBack(m)
		return nil, err
	}
	return m, nil
}

func (p *pool) giveBack(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.users--
	m.lastUsed = time.Now()
}

// retire closes the sandboxes that are dead, long idle or too many, and reports whether there were any.
func (p *pool) retire(currentRelease string) bool {
	p.mu.Lock()
	var spare, retired []*member
	for _, m := range p.members {
		switch {
		case m.users > 0:
		case m.broken():
			retired = append(retired, m)
		case m.release != currentRelease || m.access != nil:
			spare = append(spare, m)
		}
	}
	slices.SortFunc(spare, func(a, b *member) int { return b.lastUsed.Compare(a.lastUsed) })
	for i, m := range spare {
		if i >= spareSandboxes || time.Since(m.lastUsed) > idleLife {
			retired = append(retired, m)
		}
	}
	p.members = slices.DeleteFunc(p.members, func(m *member) bool { return slices.Contains(retired, m) })
	p.mu.Unlock()
	closeAll(retired)
	return len(retired) > 0
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	closeAll(p.members)
	p.members = nil
}

func closeAll(members []*member) {
	for _, m := range members {
		if m.sandbox != nil {
			m.sandbox.close()
		}
	}
}

func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.members)
}

// files lists those that are attached.
func (p *pool) files() (files []*file) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		files = append(files, m.files...)
	}
	return files
}

// startSandbox fills the cache with files and attaches them. With a scratch folder, the sandbox can write Parquet.
func (s *Server) startSandbox(ctx context.Context, files []*file, connections int, scratch string) (*box, error) {
	s.cache.pinned.RLock()
	defer s.cache.pinned.RUnlock()
	started, err := s.attach(ctx, files, connections, scratch)
	if errors.Is(err, errDamaged) {
		started, err = s.attach(ctx, files, connections, scratch)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotStarted, err)
	}
	return started, nil
}

func (s *Server) attach(ctx context.Context, files []*file, connections int, scratch string) (*box, error) {
	handles, err := s.cache.fill(ctx, files)
	if err != nil {
		return nil, err
	}
	options := sandbox.Options{
		TimeZone: s.TimeZone, Memory: s.Limits.Memory, Threads: s.Limits.Threads, Connections: connections,
		Scratch: scratch, ScratchSize: s.Limits.DownloadSize,
	}
	for _, f := range files {
		options.Tables = append(options.Tables, sandbox.Table{Name: f.table, Path: s.cache.path(f), Columns: f.columns})
	}
	b := &box{seals: &s.cache.seals, files: handles}
	b.Sandbox, err = sandbox.Start(ctx, options)
	if err == nil {
		return b, nil
	}
	defer closeHandles(handles)
	if ctx.Err() == nil && !b.intact(anyTable, true) {
		return nil, errDamaged
	}
	return nil, err
}

// runAlone runs a query in a sandbox that is started for it.
func (s *Server) runAlone(ctx context.Context, files []*file, spools bool, run func(*box) error) error {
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
