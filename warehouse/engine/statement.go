package engine

import (
	"context"
	"strings"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2"
)

// A Statement is a prepared statement whose rows arrive a chunk at a time, where Session.Query would first gather
// them all. The driver has no such call, so this goes through DuckDB's C interface. Until it is closed, its session
// must do nothing else.
type Statement struct {
	conn     capi.Connection
	prepared capi.PreparedStatement
	result   *capi.Result // nil until Start
	chunk    capi.DataChunk
	running  bool
}

// Prepare binds one statement without running it.
func (s *Session) Prepare(ctx context.Context, text string) (*Statement, error) {
	if strings.ContainsRune(text, 0) {
		return nil, &Error{Kind: "Parser", Message: "SQL cannot hold a NUL character"}
	}
	defer s.starting(ctx, text)()
	conn, err := s.handle()
	if err != nil {
		return nil, err
	}
	statement := &Statement{conn: conn}
	defer statement.interruptOn(ctx)()
	if capi.Prepare(statement.conn, text, &statement.prepared) == capi.StateError {
		defer statement.Close()
		return nil, reported(ctx, capi.PrepareError(statement.prepared))
	}
	return statement, nil
}

func reported(ctx context.Context, message string) error {
	return translate(ctx, &duckdb.Error{Msg: message})
}

// interruptOn interrupts DuckDB from when ctx is done until stop is called. Once is not enough: DuckDB forgets an
// interrupt that comes just before a statement starts.
func (s *Statement) interruptOn(ctx context.Context) (stop func()) {
	finished, stopped := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for {
			capi.Interrupt(s.conn)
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

// IsQuery reports whether the statement is a SELECT, in any of its spellings. One may still hold a write, in a CTE.
func (s *Statement) IsQuery() bool {
	return capi.PreparedStatementType(s.prepared) == capi.StatementTypeSelect
}

// IsExplain reports whether the statement is an EXPLAIN.
func (s *Statement) IsExplain() bool {
	return capi.PreparedStatementType(s.prepared) == capi.StatementTypeExplain
}

// Columns describes the result. Before Start, it returns nil if that depends on the values of parameters.
func (s *Statement) Columns() []Member {
	if s.result != nil {
		columns := make([]Member, capi.ColumnCount(s.result))
		for i := range capi.IdxT(len(columns)) {
			columns[i] = Member{capi.ColumnName(s.result, i), takeType(capi.ColumnLogicalType(s.result, i))}
		}
		return columns
	}
	columns := make([]Member, capi.PreparedStatementColumnCount(s.prepared))
	for i := range capi.IdxT(len(columns)) {
		if capi.PreparedStatementColumnType(s.prepared, i) == capi.TypeInvalid {
			return nil
		}
		columns[i].Name = capi.PreparedStatementColumnName(s.prepared, i)
		columns[i].Type = takeType(capi.PreparedStatementColumnLogicalType(s.prepared, i))
	}
	return columns
}

// Start runs the statement as far as its first rows. It is called once.
func (s *Statement) Start(ctx context.Context, params Params) error {
	if err := params.bind(s.prepared); err != nil {
		return err
	}
	defer s.interruptOn(ctx)()
	s.result = &capi.Result{}
	if capi.ExecutePreparedStreaming(s.prepared, s.result) == capi.StateError {
		return reported(ctx, capi.ResultError(s.result))
	}
	s.running = true
	return nil
}

// Next fills vectors, which match the result's columns, with the next rows, and returns how many those are: none at
// the end. They are valid until the next call, or Close.
func (s *Statement) Next(ctx context.Context, vectors []Vector) (rows int, err error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	defer s.interruptOn(ctx)()
	capi.DestroyDataChunk(&s.chunk)
	if s.chunk = capi.FetchChunk(*s.result); s.chunk.Ptr == nil {
		s.running = false
		if message := capi.ResultError(s.result); message != "" {
			return 0, reported(ctx, message)
		}
		return 0, nil
	}
	for i := range vectors {
		vectors[i].load(capi.DataChunkGetVector(s.chunk, capi.IdxT(i)))
	}
	return int(capi.DataChunkGetSize(s.chunk)), nil
}

// Close abandons whatever rows are left.
func (s *Statement) Close() {
	capi.DestroyDataChunk(&s.chunk)
	if s.result != nil {
		capi.DestroyResult(s.result)
		s.result = nil
	}
	if s.running {
		// DuckDB keeps an unfinished query, with its memory and its threads at work, until the next one begins.
		var next capi.Result
		capi.Query(s.conn, "select 1", &next)
		capi.DestroyResult(&next)
		s.running = false
	}
	capi.DestroyPrepare(&s.prepared)
}
