package engine

import (
	"context"
	"sync/atomic"
	"time"

	"tarn/warehouse/duckdb"
)

// A Session is one connection to an engine, with its own temporary tables and views. It runs one statement at a time,
// and cancelling a call's context interrupts it. DuckDB's own errors come back as *duckdb.Error.
//
// Its methods are those of duckdb.Conn, with Tarn's SQL functions defined, and with damaged data files named in errors.
type Session struct {
	Analyzer *Analyzer
	Scanner  *Scanner
	Writer   *Writer

	engine   *Engine
	scope    *Scope
	conn     *duckdb.Conn
	clockSet atomic.Bool // by StopClock
}

// Fork opens another session in the same scope, with the same memo.
func (s *Session) Fork(ctx context.Context) (*Session, error) {
	fork, err := s.scope.Session(ctx)
	if err == nil {
		fork.Analyzer.memo = s.Analyzer.memo
	}
	return fork, err
}

// Close drops the session's temporary objects.
func (s *Session) Close() error {
	s.conn.Close()
	s.scope.forget(s)
	return nil
}

// Location is the engine's time zone.
func (s *Session) Location() *time.Location { return s.engine.location }

// AsIfLarge is the engine's option.
func (s *Session) AsIfLarge() bool { return s.engine.options.AsIfLarge }

// DisableFooterCache comes before a session reads Parquet files that are not the lake's. Those may be written again under
// the same name, which DuckDB does not notice if the size and the second of the modification time stay the same.
func (s *Session) DisableFooterCache(ctx context.Context) error {
	return s.conn.Exec(ctx, "set session parquet_metadata_cache = false")
}

// run defines the macros that a statement may need, and then calls send, which gives it to the connection.
func (s *Session) run(ctx context.Context, statement string, send func() error) error {
	if err := s.defineMacrosFor(ctx, statement); err != nil {
		return err
	}
	return s.scope.origins.explain(send())
}

// Exec runs one or more statements.
func (s *Session) Exec(ctx context.Context, statement string) error {
	return s.run(ctx, statement, func() error { return s.conn.Exec(ctx, statement) })
}

// Row scans the first row of a query into dest, or returns sql.ErrNoRows.
func (s *Session) Row(ctx context.Context, query string, dest ...any) error {
	return s.run(ctx, query, func() error { return s.conn.Row(ctx, query, dest...) })
}

// Each scans every row of a query into dest, as database/sql would, and calls visit after each. The columns may be
// integers, doubles, booleans, text, and lists of those.
func (s *Session) Each(ctx context.Context, query string, visit func() error, dest ...any) error {
	return s.run(ctx, query, func() error { return s.conn.Each(ctx, query, visit, dest...) })
}

// Chunks runs a query to its end, and then shows its rows to visit, some at a time.
func (s *Session) Chunks(ctx context.Context, query string, visit func(columns []duckdb.Vector, rows int) error) error {
	return s.run(ctx, query, func() error { return s.conn.Chunks(ctx, query, visit) })
}

// Prepare binds one statement without running it.
func (s *Session) Prepare(ctx context.Context, text string) (statement *duckdb.Statement, err error) {
	err = s.run(ctx, text, func() error {
		statement, err = s.conn.Prepare(ctx, text)
		return err
	})
	return statement, err
}

// Materialize stores a query's rows in a new temporary table, and returns its name, ready to use in SQL.
func (s *Session) Materialize(ctx context.Context, query string) (table string, rows int64, err error) {
	table = s.engine.scratchName()
	err = s.Row(ctx, "create temp table "+table+" as "+query, &rows)
	return table, rows, err
}

// Share is Materialize for a table that all of the scope's sessions can read, until the scope is closed.
func (s *Session) Share(ctx context.Context, query string) (table string, rows int64, err error) {
	table = s.scope.newTableName()
	err = s.Row(ctx, "create table "+table+" as "+query, &rows)
	return table, rows, err
}
