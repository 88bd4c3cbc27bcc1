// Package engine scans and writes Delta tables with DuckDB. It turns snapshots into SQL relations and queries into
// staged Parquet files; deciding what to commit is left to its callers.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"tarn/warehouse/duckdb"
)

// Options configure an Engine. The zero value is ready to use.
type Options struct {
	TimeZone    string    // an IANA name; UTC if empty, whatever the host's zone
	Now         time.Time // what now() and current_date read, outside a Scope; the real clock if zero
	MemoryLimit string    // in DuckDB's syntax, such as "4GB"; 80% of the machine's if empty
	Threads     int       // one for each core if zero
	SpillDir    string    // where work that exceeds the memory limit goes; nothing spills if empty
	MaskKey     string    // the key of mask()
	// StartSmall keeps to one thread until a large scan is asked for. A statement over few rows gains nothing from more,
	// and its caller spins while another thread runs it. The engine goes back to one when its last open Scope is closed.
	StartSmall bool
	IndexDir   string // where the indexes and copies that serve a Lookup are kept; there are none if empty
	// AsIfLarge has small tables take the paths that are meant for large ones. AsIfLargeVariable sets it too.
	AsIfLarge bool
}

// AsIfLargeVariable names the environment variable by which a test, or a report of a fault, sets Options.AsIfLarge.
const AsIfLargeVariable = "TARN_AS_IF_LARGE"

// An Engine is one in-memory DuckDB instance. It is safe for concurrent use; its sessions share its memory and threads.
type Engine struct {
	db        *duckdb.DB
	options   Options
	location  *time.Location
	scratchID atomic.Int64
	held      sync.Map // what SQL names by a number: see Scope.hold
	rowCache  rowCache
	functions functionPool

	keyMacros, clockMacros macroSet

	base *Scope // that of Engine.Session, which lasts as long as the engine

	mu        sync.Mutex
	scopes    map[*Scope]struct{} // those that are open, with base
	oneThread bool                // see Options.StartSmall
}

// Open starts DuckDB, with Tarn's SQL functions defined.
func Open(ctx context.Context, options Options) (*Engine, error) {
	settings := map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"async_threads":                "0", // files are local, and handing their reads over costs more than it hides
		"temp_directory":               options.SpillDir,
	}
	if options.MemoryLimit != "" {
		settings["memory_limit"] = options.MemoryLimit
	}
	if options.StartSmall {
		settings["threads"] = "1"
	} else if options.Threads > 0 {
		settings["threads"] = strconv.Itoa(options.Threads)
	}
	db, err := duckdb.Open(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	options.AsIfLarge = options.AsIfLarge || os.Getenv(AsIfLargeVariable) != ""
	e := &Engine{db: db, options: options, scopes: map[*Scope]struct{}{}, oneThread: options.StartSmall}
	e.rowCache.dir, e.rowCache.minRows = options.IndexDir, indexedFrom
	if options.AsIfLarge {
		e.rowCache.minRows = 2 // so that there are files of both kinds
	}
	e.base = e.NewScope(options.Now)
	if err := e.configure(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open DuckDB: %w", err), e.Close())
	}
	return e, nil
}

// The calendar would otherwise follow the host's locale. The lake's files never change, so their footers can be cached.
const globalSettings = `
	set global TimeZone = {zone};
	set global Calendar = 'gregorian';
	set global parquet_metadata_cache = true`

func (e *Engine) configure(ctx context.Context) error {
	conn, err := e.db.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	zone := cmp.Or(e.options.TimeZone, "UTC")
	if err := conn.Exec(ctx, duckdb.SQL(globalSettings, duckdb.Fragments{"zone": duckdb.Literal(zone)})); err != nil {
		return err
	}
	if e.location, err = time.LoadLocation(zone); err != nil {
		return err
	}
	return e.defineBuiltins(conn)
}

// largeScan is the size of files from which DuckDB can share their reading among threads: two row groups.
const largeScan = 2 * rowsPerGroup

// addThreadsFor ends StartSmall if a scan has many rows.
func (e *Engine) addThreadsFor(ctx context.Context, rows int64) error {
	if rows < largeScan {
		return nil
	}
	return e.UseAllThreads(ctx)
}

// UseAllThreads ends StartSmall, until the scopes that are open have been closed.
func (e *Engine) UseAllThreads(ctx context.Context) error {
	e.mu.Lock()
	needed := e.oneThread
	e.oneThread = false
	e.mu.Unlock()
	if !needed {
		return nil
	}
	statement := "reset threads"
	if e.options.Threads > 0 {
		statement = "set threads = " + strconv.Itoa(e.options.Threads)
	}
	return e.db.Exec(context.WithoutCancel(ctx), statement)
}

// Ending DuckDB's threads takes some milliseconds, which a process that is about to end should not wait for.
const threadsLinger = 20 * time.Millisecond

// endScope starts small again soon, if only the base scope is left by then.
func (e *Engine) endScope(sc *Scope) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.scopes, sc)
	if e.options.StartSmall && !e.oneThread {
		time.AfterFunc(threadsLinger, e.startSmallAgain)
	}
}

func (e *Engine) startSmallAgain() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.oneThread && len(e.scopes) == 1 {
		e.oneThread = e.db.Exec(context.Background(), "set threads = 1") == nil
	}
}

// Session opens a connection in a scope that lasts as long as the engine. Use NewScope for work that should be freed
// sooner.
func (e *Engine) Session(ctx context.Context) (*Session, error) { return e.base.Session(ctx) }

// scratchName is unique within the engine, and no project can give it to a table or a function.
func (e *Engine) scratchName() string { return fmt.Sprintf("__tarn_%d", e.scratchID.Add(1)) }

// UseOnce calls use with a session, and then closes the engine.
func (e *Engine) UseOnce(ctx context.Context, use func(*Session) error) error {
	defer e.Close()
	s, err := e.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

// IsUsable is false once an internal error has made DuckDB refuse all further work.
func (e *Engine) IsUsable() bool { return e.db.Exec(context.Background(), "select 1") == nil }

// HasSpilled reports whether the engine has a folder of work that exceeded its memory, which only Close removes.
func (e *Engine) HasSpilled() bool {
	_, err := os.Stat(e.options.SpillDir)
	return err == nil
}

// Close stops DuckDB, and frees its memory and spill files, as soon as its sessions are closed too.
func (e *Engine) Close() error {
	e.db.Close()
	e.mu.Lock()
	scopes := slices.Collect(maps.Keys(e.scopes))
	e.mu.Unlock()
	for _, sc := range scopes {
		sc.release()
	}
	return nil
}
