package duckdb

import (
	"encoding/binary"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// An Output is one column of some rows, whose values a function in Go sets.
type Output struct {
	Rows int

	vector   capi.Vector
	validity []uint64
}

// Values returns an output's values, to be set. T must be the layout of their type.
func Values[T any](o *Output) []T { return unsafe.Slice((*T)(capi.VectorGetData(o.vector)), o.Rows) }

// SetNull makes a row's value NULL.
func (o *Output) SetNull(row int) {
	if o.validity == nil {
		capi.VectorEnsureValidityWritable(o.vector)
		o.validity = unsafe.Slice((*uint64)(capi.VectorGetValidity(o.vector)), (o.Rows+63)/64)
	}
	o.validity[row/64] &^= 1 << (row % 64)
}

// SetText makes a copy of text, which is valid UTF-8 unless the type is BLOB, a row's value.
func (o *Output) SetText(row int, text []byte) {
	capi.UnsafeVectorAssignStringElementLen(o.vector, capi.IdxT(row), text)
}

// SetTexts gives every row its value with one copy, where SetText makes a call into DuckDB for each. all has the
// texts end to end, and each row's stops at its entry in ends.
func (o *Output) SetTexts(all []byte, ends []int) {
	type text struct { // DuckDB's string_t: a short text itself, or a long one's first bytes and its address
		length uint32
		bytes  [longestInline]byte
	}
	const prefix = 4
	o.SetText(0, all)
	results, start := Values[text](o), 0
	address := binary.NativeEndian.Uint64(results[0].bytes[prefix:]) // of the copy, which the vector keeps
	for row, end := range ends {
		results[row] = text{length: uint32(end - start)}
		copy(results[row].bytes[:], all[start:end])
		if end-start > longestInline {
			binary.NativeEndian.PutUint64(results[row].bytes[prefix:], address+uint64(start))
		}
		start = end
	}
}
