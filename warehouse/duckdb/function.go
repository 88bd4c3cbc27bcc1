package duckdb

/*
#include <stdlib.h>

void tarnCall(void *, void *, void *);
void tarnRelease(void *);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A Function is a SQL function written in Go. It is given whole vectors, from several threads at once, and NULL
// arguments too.
type Function struct {
	Parameters []ValueType
	More       ValueType // of any number of further arguments, if it has a name
	Result     ValueType
	Volatile   bool // it does more than give a result
	Call       func(*Call) error
}

// The types that functions commonly take and give. An argument of type Any only tells whether it is NULL.
var (
	Any     = ValueType{Name: "ANY"}
	Boolean = ValueType{Name: "BOOLEAN"}
	BigInt  = ValueType{Name: "BIGINT"}
	Varchar = ValueType{Name: "VARCHAR"}
)

// A Call is one of a Function, for some rows. It must give each of them a result.
type Call struct {
	Output
	Arguments []Vector

	input capi.DataChunk
}

// ArgumentType is the type that an argument has in this call.
func (c *Call) ArgumentType(argument int) ValueType {
	return takeType(capi.VectorGetColumnType(capi.DataChunkGetVector(c.input, capi.IdxT(argument))))
}

// Results returns a call's results, to be set. T must be the layout of their type.
func Results[T any](c *Call) []T { return Values[T](&c.Output) }

// Return makes an argument the result of every row, without copying it.
func (c *Call) Return(argument int) {
	capi.VectorReferenceVector(c.vector, capi.DataChunkGetVector(c.input, capi.IdxT(argument)))
}

// Register gives all of the database's connections a function. It cannot be removed again.
func (c *Conn) Register(name string, f Function) error {
	function := capi.CreateScalarFunction()
	defer capi.DestroyScalarFunction(&function)
	withType := func(t ValueType, set func(capi.ScalarFunction, capi.LogicalType)) {
		logical := t.logical()
		set(function, logical)
		capi.DestroyLogicalType(&logical)
	}
	capi.ScalarFunctionSetName(function, name)
	capi.ScalarFunctionSetFunction(function, C.tarnCall)
	capi.ScalarFunctionSetSpecialHandling(function) // of NULL
	withType(f.Result, capi.ScalarFunctionSetReturnType)
	for _, parameter := range f.Parameters {
		withType(parameter, capi.ScalarFunctionAddParameter)
	}
	if f.More.Name != "" {
		withType(f.More, capi.ScalarFunctionSetVarargs)
	}
	if f.Volatile {
		capi.ScalarFunctionSetVolatile(function)
	}
	capi.ScalarFunctionSetExtraInfo(function, newHandle(f.Call), C.tarnRelease)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handle.Ptr == nil || capi.RegisterScalarFunction(c.handle, function) == capi.StateError {
		return fmt.Errorf("DuckDB refused to define %s", name)
	}
	return nil
}

//export tarnCall
func tarnCall(infoPointer, input, output unsafe.Pointer) {
	info := capi.FunctionInfo{Ptr: infoPointer}
	defer func() {
		if bug := recover(); bug != nil { // a panic cannot unwind DuckDB's stack
			capi.ScalarFunctionSetError(info, fmt.Sprint("internal error: ", bug))
		}
	}()
	c := &Call{input: capi.DataChunk{Ptr: input}, Output: Output{vector: capi.Vector{Ptr: output}}}
	c.Arguments = make([]Vector, capi.DataChunkGetColumnCount(c.input))
	c.Rows = loadChunk(c.input, c.Arguments)
	if c.Rows == 0 {
		return
	}
	call := fromHandle[func(*Call) error](capi.ScalarFunctionGetExtraInfo(info))
	if err := call(c); err != nil {
		capi.ScalarFunctionSetError(info, err.Error())
	}
}

// newHandle lets DuckDB hold a value of Go's, until it calls tarnRelease.
func newHandle(value any) unsafe.Pointer {
	handle := (*cgo.Handle)(C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0)))))
	*handle = cgo.NewHandle(value)
	return unsafe.Pointer(handle)
}

func fromHandle[T any](handle unsafe.Pointer) T { return (*cgo.Handle)(handle).Value().(T) }

//export tarnRelease
func tarnRelease(handle unsafe.Pointer) {
	(*cgo.Handle)(handle).Delete()
	C.free(handle)
}
