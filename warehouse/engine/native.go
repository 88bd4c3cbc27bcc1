package engine

/*
void tarnMarked(void *, void *, void *);
void tarnKey(void *, void *, void *);
*/
import "C"

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// The two functions here run for every row of large scans. They are given to DuckDB through its C interface, which
// hands over whole vectors; through the driver, each value would be boxed.

// handle is the session's connection as the C interface knows it. The driver keeps that to itself.
func (s *Session) handle() (conn capi.Connection, err error) {
	err = s.conn.Raw(func(driverConn any) error {
		conn.Ptr = reflect.ValueOf(driverConn).Elem().FieldByName("conn").FieldByName("Ptr").UnsafePointer()
		return nil
	})
	return conn, err
}

func (s *Session) defineNativeFunctions() error {
	conn, err := s.handle()
	if err != nil {
		return err
	}
	for _, f := range []struct {
		name       string
		callback   unsafe.Pointer
		result     capi.Type
		parameters []capi.Type // any number of VARCHARs if nil
	}{
		{"__tarn_marked", C.tarnMarked, capi.TypeBoolean, []capi.Type{capi.TypeBigInt, capi.TypeUBigInt, capi.TypeBigInt}},
		{"__tarn_key", C.tarnKey, capi.TypeBigInt, nil},
	} {
		function := capi.CreateScalarFunction()
		withType := func(t capi.Type, set func(capi.ScalarFunction, capi.LogicalType)) {
			logical := capi.CreateLogicalType(t)
			set(function, logical)
			capi.DestroyLogicalType(&logical)
		}
		capi.ScalarFunctionSetName(function, f.name)
		capi.ScalarFunctionSetFunction(function, f.callback)
		withType(f.result, capi.ScalarFunctionSetReturnType)
		for _, parameter := range f.parameters {
			withType(parameter, capi.ScalarFunctionAddParameter)
		}
		if f.parameters == nil {
			withType(capi.TypeVarchar, capi.ScalarFunctionSetVarargs)
			capi.ScalarFunctionSetSpecialHandling(function) // of NULL
		}
		state := capi.RegisterScalarFunction(conn, function)
		if capi.DestroyScalarFunction(&function); state == capi.StateError {
			return fmt.Errorf("DuckDB refused to define %s", f.name)
		}
	}
	return nil
}

func values[T any](vector capi.Vector, count int) []T {
	return unsafe.Slice((*T)(capi.VectorGetData(vector)), count)
}

// tarnMarked is __tarn_marked(marking, file_index, file_row_number): see marking.
//
//export tarnMarked
func tarnMarked(info, input, output unsafe.Pointer) {
	chunk := capi.DataChunk{Ptr: input}
	count := int(capi.DataChunkGetSize(chunk))
	if count == 0 {
		return
	}
	found, ok := markings.Load(values[int64](capi.DataChunkGetVector(chunk, 0), count)[0])
	if !ok {
		capi.ScalarFunctionSetError(capi.FunctionInfo{Ptr: info}, "no such marking of rows")
		return
	}
	m := found.(marking)
	files := values[uint64](capi.DataChunkGetVector(chunk, 1), count)
	rows := values[uint64](capi.DataChunkGetVector(chunk, 2), count)
	marked := values[bool](capi.Vector{Ptr: output}, count)
	for i, row := range rows {
		marked[i] = m.has(files[i], row)
	}
}

// tarnKey is surrogate_key, once its values are text. Stored keys depend on this formula, so it never changes: each
// value becomes its length in bytes, a colon and itself, or a dash if NULL, and the key is the first 63 bits of the
// SHA-256 of those, end to end.
//
//export tarnKey
func tarnKey(_, input, output unsafe.Pointer) {
	chunk := capi.DataChunk{Ptr: input}
	parts := make([]Vector, capi.DataChunkGetColumnCount(chunk))
	for i := range parts {
		parts[i].load(capi.DataChunkGetVector(chunk, capi.IdxT(i)))
	}
	var text []byte
	keys := values[int64](capi.Vector{Ptr: output}, int(capi.DataChunkGetSize(chunk)))
	for row := range keys {
		text = text[:0]
		for i := range parts {
			if parts[i].IsNull(row) {
				text = append(text, '-')
				continue
			}
			part := parts[i].Bytes(row)
			text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
		}
		digest := sha256.Sum256(text)
		keys[row] = int64(binary.BigEndian.Uint64(digest[:]) >> 1)
	}
}
