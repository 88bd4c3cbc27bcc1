package engine

import (
	"context"
	"errors"
	"strings"
	"sync"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A Tee copies to a table the rows that a statement shows it in passing, such as the few that a write leaves out.
// DuckDB could send rows to two places in one statement, but it then holds every row in memory.
type Tee struct {
	// SQL is true, and copies the row. Put it in a branch of a CASE.
	SQL string

	columns []string
	session *Session // its own, as the statement's is busy
	ctx     context.Context

	mu       sync.Mutex
	table    string
	appender capi.Appender
}

// Tee starts a tee of some columns, which the caller must close.
func (s *Session) Tee(ctx context.Context, columns []string) (*Tee, error) {
	t := &Tee{ctx: ctx, columns: columns}
	function, err := s.Define(nil, Function{More: Any, Result: Boolean, Volatile: true, Call: t.copy})
	if err != nil {
		return nil, err
	}
	t.SQL = function + "(" + Idents(columns) + ")"
	t.session, err = s.engine.Session(ctx)
	return t, err
}

func (t *Tee) copy(c *Call) error {
	results := Results[bool](c)
	for row := range results {
		results[row] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.table == "" {
		if err := t.createTable(c); err != nil {
			return err
		}
	}
	return t.complaint(capi.AppendDataChunk(t.appender, c.input))
}

func (t *Tee) createTable(c *Call) error {
	columns := make([]string, len(c.Arguments))
	for i := range columns {
		argument := takeType(capi.VectorGetColumnType(capi.DataChunkGetVector(c.input, capi.IdxT(i))))
		columns[i] = Ident(t.columns[i]) + " " + argument.SQL()
	}
	table := t.session.engine.scratchName()
	if err := t.session.Exec(t.ctx, "create table "+table+" ("+strings.Join(columns, ", ")+")"); err != nil {
		return err
	}
	t.table = table
	return t.complaint(capi.AppenderCreate(t.session.conn, "", table, &t.appender))
}

func (t *Tee) complaint(state capi.State) error {
	if state != capi.StateError {
		return nil
	} else if t.appender.Ptr == nil {
		return errors.New("the tee is closed")
	}
	return reported(t.ctx, capi.AppenderError(t.appender))
}

// Table names the table of the rows that were copied, once the statement has ended, or is empty text if none was.
func (t *Tee) Table() (string, error) {
	if t.table == "" {
		return "", nil
	}
	return t.table, t.complaint(capi.AppenderFlush(t.appender))
}

// Close drops the table.
func (t *Tee) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.table != "" {
		capi.AppenderClear(t.appender)
		capi.AppenderDestroy(&t.appender)
		_ = t.session.Exec(t.ctx, "drop table "+t.table) // else it goes with the engine
	}
	t.session.Close()
}
