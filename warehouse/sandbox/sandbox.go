// Package sandbox owns the child process in which other people's SQL is parsed and run.
//
// The child has some DuckDB files attached read-only. It can open no other file and change no setting, runs only
// SELECT statements, each in a read-only transaction, and inherits no environment. The operating system bounds its
// memory and lets it grow no file. None of this relies on the guard. Whatever a query does to the child, the parent
// loses only the queries that were running there.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/guard"
	"tarn/warehouse/results"
)

// ErrDied means that the child ended, by itself or because a query in it could not be stopped.
var ErrDied = errors.New("the query process ended")

// gracePeriod is how long a cancelled query has to stop. DuckDB cannot be interrupted inside one function call.
const gracePeriod = 2 * time.Second

// Options describe a sandbox.
type Options struct {
	TimeZone    string
	Memory      int64 // bytes, for the whole process
	Threads     int
	Connections int // how many queries can run at once

	// Scratch is an empty folder, or else "". With one, the sandbox can write Parquet results,
	// through a file there of up to ScratchSize bytes; it is then for one query only.
	Scratch     string
	ScratchSize int64
}

// A Table is some columns of the table of the same name in a DuckDB file.
type Table struct {
	Name, Path string
	Columns    []string
	// Overlay is the path of a write-ahead log that is applied to the file in memory, or else "". The log must end by
	// making the table OverlayEnd, since DuckDB passes over in silence what it cannot read of one.
	Overlay string
}

// OverlayEnd names the empty table with which an overlay ends.
const OverlayEnd = "__tarn_overlay_end"

// A Query is SQL to run, and how to write its rows.
type Query struct {
	SQL     string
	Explain string // as in guard.Statement
	results.Options
}

// Of returns the query for a statement that has passed the guard.
func (q Query) Of(statement guard.Statement) Query {
	q.SQL, q.Explain = statement.Query, statement.Explain
	// Finding the first rows is far less work than sorting them all.
	if statement.Sorts && q.Explain == "" && 0 < q.MaxRows && q.MaxRows < math.MaxInt32 {
		q.SQL += fmt.Sprint("\nlimit ", q.MaxRows+1)
	}
	return q
}

// A Sandbox is a running child. Once it has its tables, it is safe for concurrent use.
type Sandbox struct {
	options     Options
	process     *os.Process
	input       io.Writer
	connections []*connection
	idle        chan *connection
	exited      chan struct{}
	stderr      stderrHead // to be read once exited is closed
}

// Spawn starts this program again as a sandbox, which gets DuckDB ready and waits for Attach. The caller closes it.
func Spawn(options Options) (*Sandbox, error) {
	s := &Sandbox{options: options, idle: make(chan *connection, options.Connections), exited: make(chan struct{})}
	if err := s.spawn(); err != nil {
		return nil, fmt.Errorf("start the query process: %w", err)
	}
	config := childConfig{Options: options}
	if options.Scratch != "" {
		config.Spool, config.SpoolSize = filepath.Join(options.Scratch, "result.parquet"), options.ScratchSize
	}
	s.tell(config)
	return s, nil
}

func (s *Sandbox) spawn() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.Command(self, childArgument)
	if runtime.GOOS == "linux" {
		command.Path = "/proc/self/exe" // still this version, if an upgrade has replaced the file
	}
	command.Env, command.Stderr = []string{}, &s.stderr
	if s.input, err = command.StdinPipe(); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	s.process = command.Process
	go func() {
		if err := command.Wait(); err != nil && s.stderr.String() == "" {
			fmt.Fprint(&s.stderr, err)
		}
		close(s.exited)
	}()
	return nil
}

func (s *Sandbox) tell(message any) {
	_ = json.NewEncoder(s.input).Encode(message) // a child that does not get it has exited, or does so, and says why
}

// Attach gives the sandbox its tables, once, and returns when it has locked itself. links is a free path on the tables'
// file system, for a folder that is there only meanwhile.
func (s *Sandbox) Attach(ctx context.Context, tables []Table, links string) error {
	defer os.RemoveAll(links)
	tables = slices.Clone(tables)
	for i, table := range tables {
		// DuckDB looks for a log beside the database, and several logs may apply to one. Also, a DuckDB that may write
		// one file may write to the paths that it has attached, so those must be gone before the first query.
		if table.Overlay != "" || s.options.Scratch != "" {
			tables[i].Path = filepath.Join(links, fmt.Sprint(i))
			if err := link(table, tables[i].Path); err != nil {
				return err
			}
		}
	}
	if err := s.connect(ctx, tables); err != nil || s.options.Scratch == "" {
		return err
	}
	return os.RemoveAll(links)
}

func link(table Table, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Link(table.Path, path); err != nil || table.Overlay == "" {
		return err
	}
	return os.Link(table.Overlay, path+".wal")
}

func (s *Sandbox) connect(ctx context.Context, tables []Table) error {
	dir, err := os.MkdirTemp("", "tarn")
	if duckdb.IsOutOfSpace(err) && runtime.GOOS == "linux" {
		dir, err = os.MkdirTemp("/dev/shm", "tarn") // which is in memory
	}
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) // all connections are made at the start, so nobody else can ever join
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		return fmt.Errorf("start the query process: %w", err)
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, s.kill)()
	go func() {
		<-s.exited
		listener.Close()
	}()
	s.tell(childTables{Tables: tables, Socket: listener.Addr().String()})
	for range s.options.Connections {
		conn, err := listener.Accept()
		if err != nil {
			s.kill()
			return errors.Join(ctx.Err(), fmt.Errorf("start the query process: %s", s.stderr.String()))
		}
		s.connections = append(s.connections, newConnection(conn))
		s.idle <- s.connections[len(s.connections)-1]
	}
	return nil
}

// stderrHead keeps the start of what a dying child prints, which says why.
type stderrHead struct{ kept bytes.Buffer }

func (w *stderrHead) Write(text []byte) (int, error) {
	w.kept.Write(text[:min(len(text), max(0, 1000-w.kept.Len()))])
	return len(text), nil
}

func (w *stderrHead) String() string {
	firstLine, _, _ := strings.Cut(strings.TrimSpace(w.kept.String()), "\n")
	return firstLine
}

// Alive reports whether the child is still running.
func (s *Sandbox) Alive() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// kill ends the child, which has nothing to save, and waits for that.
func (s *Sandbox) kill() {
	_ = s.process.Kill() // fails only if it has ended already
	<-s.exited
}

// Close ends the child, and with it any query that is running.
func (s *Sandbox) Close() {
	s.kill()
	for _, c := range s.connections {
		c.conn.Close()
	}
}

// An Outcome says how far a query got.
type Outcome struct {
	Statement guard.Statement
	Ran       bool
	Summary   results.Summary
}

// Check has the guard look at a query. That happens in the child because parsing, too, can take any time and memory.
// With a w, one that passes and names only the sandbox's own tables is also run, which spares a second exchange.
func (s *Sandbox) Check(ctx context.Context, q Query, w io.Writer) (Outcome, error) {
	resp, err := s.call(ctx, request{Query: q, Check: true, Run: w != nil}, cmp.Or(w, io.Discard))
	return resp.Outcome, err
}

// Run writes a query's rows to w, with no guard. An error is ErrDied, ctx's cause, w's own, or an *duckdb.Error.
func (s *Sandbox) Run(ctx context.Context, q Query, w io.Writer) (results.Summary, error) {
	resp, err := s.call(ctx, request{Query: q, Run: true}, w)
	return resp.Summary, err
}

// call returns only when the child has stopped working on the request, one way or another.
func (s *Sandbox) call(ctx context.Context, r request, w io.Writer) (response, error) {
	var c *connection
	select {
	case c = <-s.idle:
		defer func() { s.idle <- c }()
	case <-ctx.Done():
		return response{}, context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var resp response
	err := c.sendJSON(requestFrame, r)
	if err == nil {
		stop := c.cancelOn(ctx)
		resp, err = c.relay(ctx, w, cancel)
		stop()
	}
	// After an error of these kinds, DuckDB refuses all further work.
	if err != nil || resp.Failure != nil && (resp.Failure.Kind == duckdb.KindFatal || resp.Failure.Kind == duckdb.KindInternal) {
		s.kill()
		err = deathError(cmp.Or(resp.Failure, &duckdb.Error{Message: s.stderr.String()}).Message)
	}
	switch {
	case ctx.Err() != nil:
		return resp, context.Cause(ctx)
	case err == nil && resp.Failure != nil:
		return resp, resp.Failure
	}
	return resp, err
}

// cancelOn tells the child to stop when ctx is done.
func (c *connection) cancelOn(ctx context.Context) (stop func()) {
	sent := make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		defer close(sent)
		_ = c.send(cancelFrame, nil) // if this fails, so does the read
		_ = c.conn.SetReadDeadline(time.Now().Add(gracePeriod))
	})
	return func() {
		if !forget() {
			<-sent
			_ = c.conn.SetReadDeadline(time.Time{})
		}
	}
}

// relay copies data to w until the response comes.
func (c *connection) relay(ctx context.Context, w io.Writer, cancel func(error)) (resp response, err error) {
	for {
		kind, payload, err := c.receive()
		if err != nil {
			return resp, err
		}
		if kind == responseFrame {
			err := decode(payload, &resp)
			return resp, err
		}
		if ctx.Err() == nil {
			if _, err := w.Write(payload); err != nil {
				cancel(err)
			}
			// Time spent on a slow client does not count against the child.
			if ctx.Err() != nil {
				_ = c.conn.SetReadDeadline(time.Now().Add(gracePeriod))
			}
		}
	}
}
