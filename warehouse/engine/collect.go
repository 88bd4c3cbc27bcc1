package engine

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/duckdb/duckdb-go/v2"
)

// A Collector gathers numbers that a statement notes in passing, such as the ids of the few rows that a write leaves
// out. DuckDB could send those rows to a second table in the same statement, but it then holds every row in memory.
type Collector struct {
	session *Session
	id      int64
	mu      sync.Mutex
	numbers roaring64.Bitmap
}

var (
	collectors   sync.Map // by id
	collectorIDs atomic.Int64
)

// Collect starts a collector, which the caller must close.
func (s *Session) Collect() (*Collector, error) {
	c := &Collector{session: s, id: collectorIDs.Add(1)}
	if err := s.define("__tarn_note", noteFunction{}); err != nil {
		return nil, err
	}
	collectors.Store(c.id, c)
	return c, nil
}

// Note returns SQL that is true, and that notes the value of a BIGINT expression. Put it in a branch of a CASE.
func (c *Collector) Note(number string) string {
	return fmt.Sprintf("__tarn_note(%d, %s)", c.id, number)
}

// Numbers returns a query for what has been noted, each number once, or "" if nothing has.
func (c *Collector) Numbers(ctx context.Context) (string, error) {
	if c.numbers.IsEmpty() {
		return "", nil
	}
	table := c.session.engine.scratchName()
	if err := c.session.Exec(ctx, "create table "+table+" (__tarn_at bigint)"); err != nil {
		return "", err
	}
	return "select __tarn_at from " + table, c.session.conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppenderFromConn(conn.(driver.Conn), "", table)
		if err != nil {
			return err
		}
		for each := c.numbers.Iterator(); each.HasNext() && err == nil; {
			err = appender.AppendRow(int64(each.Next()))
		}
		return errors.Join(err, appender.Close())
	})
}

// Close ends the collector.
func (c *Collector) Close() { collectors.Delete(c.id) }

type noteFunction struct{}

func (noteFunction) Config() duckdb.ScalarFuncConfig {
	number, _ := duckdb.NewTypeInfo(duckdb.TYPE_BIGINT) // fails only for types that take arguments
	boolean, _ := duckdb.NewTypeInfo(duckdb.TYPE_BOOLEAN)
	return duckdb.ScalarFuncConfig{
		InputTypeInfos: []duckdb.TypeInfo{number, number}, ResultTypeInfo: boolean, Volatile: true,
	}
}

func (noteFunction) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func(values []driver.Value) (any, error) {
		found, ok := collectors.Load(values[0])
		if !ok {
			return nil, fmt.Errorf("there is no collector %d", values[0])
		}
		c := found.(*Collector)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.numbers.Add(uint64(values[1].(int64)))
		return true, nil
	}}
}
