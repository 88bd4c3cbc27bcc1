package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
)

// A TextFunction is a SQL function of two texts, written in Go. It gives NULL for a NULL argument, or if ok is false.
// It is called from several threads at once, and must always give the same result for the same arguments.
// Those are DuckDB's own memory, so it must copy what it keeps of them.
type TextFunction func(first, second string) (result string, ok bool)

// Define gives all of the engine's sessions a function. Defining the same name again does nothing.
func (s *Session) Define(name string, function TextFunction) error {
	return s.define(name, textFunction{function})
}

func (s *Session) define(name string, function duckdb.ScalarFunc) error {
	once, _ := s.engine.functions.LoadOrStore(name, sync.OnceValue(func() error {
		if err := duckdb.RegisterScalarUDF(s.conn, name, function); err != nil {
			return fmt.Errorf("define %s: %w", name, err)
		}
		return nil
	}))
	return once.(func() error)()
}

type textFunction struct{ call TextFunction }

func (textFunction) Config() duckdb.ScalarFuncConfig {
	text, _ := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR) // fails only for types that take arguments
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{text, text}, ResultTypeInfo: text}
}

func (f textFunction) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{ChunkContextExecutor: f.execute}
}

// execute reads its arguments in place: the driver's row by row calls would copy each.
func (f textFunction) execute(_ context.Context, chunk *duckdb.ChunkIteratorState) error {
	var arguments [2]duckdb.VectorView[string]
	for i := range arguments {
		vector, err := chunk.GetInputChunk().GetVector(i)
		if err == nil {
			arguments[i], err = duckdb.GetVectorView[string](vector)
		}
		if err != nil {
			return err
		}
	}
	results, err := duckdb.GetVectorWriter[string](chunk.GetResultVector())
	for row := 0; row < arguments[0].Len() && err == nil; row++ {
		first, hasFirst, _ := arguments[0].GetValueBorrowed(row) // fails only for a row out of range
		second, hasSecond, _ := arguments[1].GetValueBorrowed(row)
		if !hasFirst || !hasSecond {
			continue // the driver makes it NULL
		}
		if result, ok := f.call(first, second); ok {
			err = results.Set(row, result)
		} else {
			err = results.SetNull(row)
		}
	}
	return err
}
