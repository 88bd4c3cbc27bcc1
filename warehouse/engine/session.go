package engine

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// A Session is one connection, with its own temporary tables and views. It runs one statement at a time.
// Cancelling a call's context interrupts DuckDB.
type Session struct {
	engine *Engine
	conn   *sql.Conn
}

// Session opens a connection. That takes well under a millisecond, so each task has its own.
func (e *Engine) Session(ctx context.Context) (*Session, error) {
	conn, err := e.db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to DuckDB: %w", err)
	}
	return &Session{engine: e, conn: conn}, nil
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
func (s *Session) Close() error { return s.conn.Close() }

// Location is the engine's time zone.
func (s *Session) Location() *time.Location { return s.engine.location }

// starting comes before every statement, and done after.
func (s *Session) starting(ctx context.Context, statement string) (done func()) {
	s.defineMacrosFor(ctx, statement)
	return trace(statement)
}

// Exec runs one or more statements. DuckDB's own complaints come back as *Error, here and from every other method.
func (s *Session) Exec(ctx context.Context, statement string, args ...any) error {
	defer s.starting(ctx, statement)()
	_, err := s.conn.ExecContext(ctx, statement, args...)
	return translate(ctx, err)
}

// Query runs a statement to its end and returns its rows.
func (s *Session) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	defer s.starting(ctx, query)()
	rows, err := s.conn.QueryContext(ctx, query, args...)
	return rows, translate(ctx, err)
}

// Row scans the first row of a query into dest.
func (s *Session) Row(ctx context.Context, query string, dest ...any) error {
	defer s.starting(ctx, query)()
	return translate(ctx, s.conn.QueryRowContext(ctx, query).Scan(dest...))
}

// Each scans every row of a query into dest, and calls visit after each.
func (s *Session) Each(ctx context.Context, query string, visit func() error, dest ...any) error {
	rows, err := s.Query(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return translate(ctx, rows.Err())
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

// scratchName is unique within the engine, and no project can give it to a table.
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
