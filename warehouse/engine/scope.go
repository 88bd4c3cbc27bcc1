package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"tarn/warehouse/duckdb"
)

// A Scope is one piece of work on an engine, such as a run. It has its own clock, and owns all that its sessions make
// there: tables, functions, fetched files and fetched rows. Closing it frees those, so the engine can outlive it.
//
// It is safe for concurrent use, and several may be open at once. A query that one of its sessions returns is valid in
// all of them, until the scope is closed.
type Scope struct {
	engine *Engine
	now    time.Time // zero for the real clock

	functions sync.Map // see Session.Define
	deletions sync.Map // see deletedPredicate
	origins   fileOrigins
	vectors   sync.Map // see deletedRows

	fetchedBytes atomic.Int64

	mu       sync.Mutex
	closed   bool
	sessions map[*Session]struct{}
	tables   []string
	cleanups []func()
}

var errScopeClosed = errors.New("the engine's scope has been closed")

// NewScope starts a scope in which now() and current_date read now, or the real clock if that is zero.
func (e *Engine) NewScope(now time.Time) *Scope {
	sc := &Scope{engine: e, now: now, sessions: map[*Session]struct{}{}}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.scopes[sc] = struct{}{}
	return sc
}

// Session opens a connection. That takes well under a millisecond, so each task has its own.
func (sc *Scope) Session(ctx context.Context) (*Session, error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.closed {
		return nil, errScopeClosed
	}
	conn, err := sc.engine.db.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{engine: sc.engine, scope: sc, conn: conn}
	s.Analyzer = &Analyzer{session: s}
	s.Scanner = &Scanner{session: s}
	s.Writer = &Writer{session: s}
	sc.sessions[s] = struct{}{}
	return s, nil
}

func (sc *Scope) forget(s *Session) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	delete(sc.sessions, s)
}

// onClose has cleanup called when the scope is closed. If it has been already, it calls it now, and fails.
func (sc *Scope) onClose(cleanup func()) error {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.closed {
		cleanup()
		return errScopeClosed
	}
	sc.cleanups = append(sc.cleanups, cleanup)
	return nil
}

// hold returns a number by which one of Tarn's functions finds a value, until the scope is closed.
func (sc *Scope) hold(value any) (id int64, err error) {
	id = sc.engine.scratchID.Add(1)
	sc.engine.held.Store(id, value)
	return id, sc.onClose(func() { sc.engine.held.Delete(id) })
}

// held returns the value that a scope holds under a number, or the zero T if there is none of that type.
func held[T any](e *Engine, id int64) T {
	value, _ := e.held.Load(id)
	found, _ := value.(T)
	return found
}

// newTableName names a table that all sessions can read, and that is dropped with the scope.
func (sc *Scope) newTableName() string {
	name := sc.engine.scratchName()
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.tables = append(sc.tables, name)
	return name
}

// Close closes the sessions that are still open, and frees all that the scope owns. No call on one of its sessions
// may be under way. If it fails, DuckDB is unfit for more work, and the engine should be closed too.
func (sc *Scope) Close() error {
	sc.mu.Lock()
	wasClosed, sessions, tables := sc.closed, sc.sessions, sc.tables
	sc.closed, sc.sessions, sc.tables = true, nil, nil
	sc.mu.Unlock()
	if wasClosed {
		return nil
	}
	for s := range sessions {
		s.conn.Close()
	}
	var err error
	if len(tables) > 0 {
		drops := duckdb.Join(tables, "; ", func(table string) string { return "drop table if exists " + table })
		err = sc.engine.db.Exec(context.Background(), drops)
	}
	sc.release()
	sc.engine.endScope(sc)
	return err
}

// release frees what the scope owns outside DuckDB's catalog.
func (sc *Scope) release() {
	sc.mu.Lock()
	cleanups := sc.cleanups
	sc.closed, sc.cleanups = true, nil
	sc.mu.Unlock()
	for _, cleanup := range cleanups {
		cleanup()
	}
}
