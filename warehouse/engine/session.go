package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A Session is one connection, with its own temporary tables and views. It runs one statement at a time.
// Cancelling a call's context interrupts DuckDB.
//
// It speaks to DuckDB's C interface. The database/sql driver prepares each statement before it runs it, which plans a
// query over Parquet twice, and a small run is mostly planning.
type Session struct {
	engine *Engine
	mu     sync.Mutex // keeps conn open while it is in use
	conn   capi.Connection

	memo *Memo // may be nil
}

var errClosed = errors.New("DuckDB has been closed")

// Session opens a connection. That takes well under a millisecond, so each task has its own.
func (e *Engine) Session(ctx context.Context) (*Session, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	s := &Session{engine: e}
	if e.database.Ptr == nil || capi.Connect(e.database, &s.conn) == capi.StateError {
		return nil, errClosed
	}
	return s, nil
}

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

// Close drops the session's temporary objects.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	capi.Disconnect(&s.conn)
	return nil
}

// Location is the engine's time zone.
func (s *Session) Location() *time.Location { return s.engine.location }

// readyFor does what must come before a statement. done must come after it.
func (e *Engine) readyFor(ctx context.Context, statement string) (done func(), err error) {
	if strings.ContainsRune(statement, 0) {
		return nil, &Error{Kind: "Parser", Message: "SQL cannot hold a NUL character"}
	} else if err := e.defineMacrosFor(ctx, statement); err != nil {
		return nil, err
	}
	return e.guardDistinctOn(ctx, statement)
}

// send hands a statement to DuckDB through call, which returns DuckDB's complaint if there is one.
func (s *Session) send(ctx context.Context, statement string, call func() (complaint string)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if s.conn.Ptr == nil {
		return errClosed
	}
	defer trace(statement)()
	defer interruptOn(ctx, s.conn)()
	return s.engine.fetched.blame(reported(ctx, call()))
}

// interruptOn interrupts DuckDB from when ctx is done until stop is called. Once is not enough: DuckDB forgets an
// interrupt that comes just before a statement starts.
func interruptOn(ctx context.Context, conn capi.Connection) (stop func()) {
	finished, stopped := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for {
			capi.Interrupt(conn)
			select {
			case <-finished:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	return func() {
		if close(finished); !cancel() {
			<-stopped
		}
	}
}

// run runs a statement to its end. The result must be destroyed even if it fails.
func (s *Session) run(ctx context.Context, statement string, result *capi.Result) error {
	done, err := s.engine.readyFor(ctx, statement)
	if err != nil {
		return err
	}
	defer done()
	return s.send(ctx, statement, s.running(statement, result))
}

// execApart runs the engine's own statements, on a session that is in no transaction.
func (e *Engine) execApart(ctx context.Context, statement string) error {
	s, err := e.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	var result capi.Result
	defer capi.DestroyResult(&result)
	return s.send(ctx, statement, s.running(statement, &result))
}

func (s *Session) running(statement string, result *capi.Result) func() string {
	return func() string {
		if capi.Query(s.conn, statement, result) == capi.StateError {
			return capi.ResultError(result)
		}
		return ""
	}
}

// Exec runs one or more statements. DuckDB's own complaints come back as *Error, here and from every other method.
func (s *Session) Exec(ctx context.Context, statement string) error {
	var result capi.Result
	defer capi.DestroyResult(&result)
	return s.run(ctx, statement, &result)
}

// Chunks runs a query to its end, and then shows its rows to visit, some at a time.
func (s *Session) Chunks(ctx context.Context, query string, visit func(columns []Vector, rows int) error) error {
	var result capi.Result
	defer capi.DestroyResult(&result)
	if err := s.run(ctx, query, &result); err != nil {
		return err
	}
	columns := NewVectors(resultColumns(&result))
	var chunk capi.DataChunk
	defer capi.DestroyDataChunk(&chunk)
	for ctx.Err() == nil {
		capi.DestroyDataChunk(&chunk)
		if chunk = capi.FetchChunk(result); chunk.Ptr == nil {
			return nil
		}
		if err := visit(columns, loadChunk(chunk, columns)); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Each scans every row of a query into dest, as database/sql would, and calls visit after each. The columns may be
// integers, doubles, booleans, text, and lists of those.
func (s *Session) Each(ctx context.Context, query string, visit func() error, dest ...any) error {
	return s.Chunks(ctx, query, func(columns []Vector, rows int) error {
		if len(columns) != len(dest) {
			return fmt.Errorf("a query has %d columns, and %d were expected", len(columns), len(dest))
		}
		for row := range rows {
			for i := range columns {
				if err := columns[i].scan(row, dest[i]); err != nil {
					return fmt.Errorf("read column %d of a query: %w", i+1, err)
				}
			}
			if err := visit(); err != nil {
				return err
			}
		}
		return nil
	})
}

var errFirstRow = errors.New("the first row has been read")

// Row scans the first row of a query into dest, or returns sql.ErrNoRows.
func (s *Session) Row(ctx context.Context, query string, dest ...any) error {
	switch err := s.Each(ctx, query, func() error { return errFirstRow }, dest...); {
	case errors.Is(err, errFirstRow):
		return nil
	case err == nil:
		return sql.ErrNoRows
	default:
		return err
	}
}

// Materialize stores a query's rows in a new temporary table, and returns its name, ready to use in SQL.
func (s *Session) Materialize(ctx context.Context, query string) (table string, rows int64, err error) {
	table = s.engine.scratchName()
	err = s.Row(ctx, "create temp table "+table+" as "+query, &rows)
	return table, rows, err
}

// Share is Materialize for a table that all of the engine's sessions can read, until the engine is closed.
func (s *Session) Share(ctx context.Context, query string) (table string, rows int64, err error) {
	table = s.engine.scratchName()
	err = s.Row(ctx, "create table "+table+" as "+query, &rows)
	return table, rows, err
}

// scratchName is unique within the engine, and no project can give it to a table or a function.
func (e *Engine) scratchName() string { return fmt.Sprintf("__tarn_%d", e.scratchID.Add(1)) }

// A Column is a column of a query's result.
type Column struct {
	Name string
	Type string // as DuckDB spells it, such as DECIMAL(18,2)
}

// Describe binds a query without running it, and returns its columns. An error's span refers to query.
func (s *Session) Describe(ctx context.Context, query string) ([]Column, error) {
	const prefix = "describe "
	var columns []Column
	var column Column
	var ignored any
	err := s.Each(ctx, prefix+query, func() error {
		columns = append(columns, column)
		return nil
	}, &column.Name, &column.Type, &ignored, &ignored, &ignored, &ignored)
	return columns, Rebase(err, len(prefix), len(query))
}
