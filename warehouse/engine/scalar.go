package engine

import (
	"database/sql/driver"
	"fmt"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
)

// A TextFunction is a SQL function of two texts, written in Go. It gives NULL for a NULL argument, or if ok is false.
// It is called from several threads at once, and must always give the same result for the same arguments.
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
	return duckdb.ScalarFuncExecutor{RowExecutor: func(values []driver.Value) (any, error) {
		if result, ok := f.call(values[0].(string), values[1].(string)); ok {
			return result, nil
		}
		return nil, nil
	}}
}
