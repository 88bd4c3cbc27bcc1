package duckdb

import (
	"encoding/binary"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A value of any type that a Delta table can hold leaves DuckDB, and comes back, exactly: as a number if its layout
// fits one, as its bytes if it is text, and else encoded.

// Width is the size of a type's layout, or zero if that is more than a number has, or is not all of a value.
func (t ValueType) Width() int {
	switch t.Name {
	case "BOOLEAN", "TINYINT":
		return 1
	case "SMALLINT":
		return 2
	case "INTEGER", "FLOAT", "DATE":
		return 4
	case "BIGINT", "DOUBLE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE":
		return 8
	case "DECIMAL":
		for i, digits := range []int{4, 9, 18} {
			if t.Precision <= digits {
				return 2 << i
			}
		}
	}
	return 0
}

// IsText reports whether a type's values are what Vector.Bytes gives.
func (t ValueType) IsText() bool { return t.Name == "VARCHAR" || t.Name == "BLOB" }

// Number returns the layout of a row's value, given its type's Width.
func (v *Vector) Number(row, width int) int64 {
	switch width {
	case 1:
		return int64(At[int8](v, row))
	case 2:
		return int64(At[int16](v, row))
	case 4:
		return int64(At[int32](v, row))
	}
	return At[int64](v, row)
}

// SetNumbers is the reverse of Vector.Number, for every row.
func (o *Output) SetNumbers(numbers []int64, width int) {
	switch width {
	case 1:
		narrow(Values[int8](o), numbers)
	case 2:
		narrow(Values[int16](o), numbers)
	case 4:
		narrow(Values[int32](o), numbers)
	default:
		copy(Values[int64](o), numbers)
	}
}

func narrow[T int8 | int16 | int32](to []T, from []int64) {
	for i, number := range from {
		to[i] = T(number)
	}
}

// AppendEncoded appends a row's value, which may be NULL.
func (v *Vector) AppendEncoded(to []byte, row int) []byte {
	if v.IsNull(row) {
		return append(to, 0)
	}
	to = append(to, 1)
	switch width := v.Type.Width(); {
	case width > 0:
		return binary.AppendVarint(to, v.Number(row, width))
	case v.Type.IsText():
		return append(binary.AppendVarint(to, int64(len(v.Bytes(row)))), v.Bytes(row)...)
	case v.Type.Name == "DECIMAL":
		number := At[Int128](v, row)
		return binary.AppendVarint(binary.AppendVarint(to, int64(number.Lower)), number.Upper)
	}
	first, end := row, row+1
	if v.Type.Name != "STRUCT" {
		first, end = v.Items(row)
		to = binary.AppendVarint(to, int64(end-first))
	}
	for item := first; item < end; item++ {
		for i := range v.Members {
			to = v.Members[i].AppendEncoded(to, item)
		}
	}
	return to
}

// SetEncoded is the reverse of Vector.AppendEncoded, for every row, whose encodings are end to end.
func (o *Output) SetEncoded(t ValueType, encoded []byte) {
	decoded := newDecodedColumn(t)
	for range o.Rows {
		encoded = decoded.read(encoded)
	}
	decoded.set(o.vector)
}

// A decodedColumn gathers values, since a list's vector must know how many items it has before any is set.
type decodedColumn struct {
	of      ValueType
	rows    int
	nulls   []int
	numbers []int64
	wide    []Int128
	lists   []listEntry
	text    []byte
	ends    []int
	members []decodedColumn
}

func newDecodedColumn(t ValueType) decodedColumn {
	c := decodedColumn{of: t}
	for _, member := range t.Members {
		c.members = append(c.members, newDecodedColumn(member.Type))
	}
	return c
}

// read adds the value that starts from, and returns what follows.
func (c *decodedColumn) read(from []byte) []byte {
	if from[0] == 0 {
		c.addNull()
		return from[1:]
	}
	c.rows, from = c.rows+1, from[1:]
	next := func() int64 {
		number, size := binary.Varint(from)
		from = from[size:]
		return number
	}
	items := int64(0)
	switch {
	case c.of.Width() > 0:
		c.numbers = append(c.numbers, next())
	case c.of.IsText():
		size := next()
		c.text, from = append(c.text, from[:size]...), from[size:]
		c.ends = append(c.ends, len(c.text))
	case c.of.Name == "DECIMAL":
		lower := uint64(next())
		c.wide = append(c.wide, Int128{lower, next()})
	case c.of.Name == "STRUCT":
		items = 1
	default:
		items = next()
		c.lists = append(c.lists, listEntry{uint64(c.members[0].rows), uint64(items)})
	}
	for range items {
		for i := range c.members {
			from = c.members[i].read(from)
		}
	}
	return from
}

func (c *decodedColumn) addNull() {
	c.nulls = append(c.nulls, c.rows)
	c.rows++
	switch {
	case c.of.Width() > 0:
		c.numbers = append(c.numbers, 0)
	case c.of.IsText():
		c.ends = append(c.ends, len(c.text))
	case c.of.Name == "DECIMAL":
		c.wide = append(c.wide, Int128{})
	case c.of.Name == "STRUCT": // DuckDB wants its fields to be NULL too
		for i := range c.members {
			c.members[i].addNull()
		}
	default:
		c.lists = append(c.lists, listEntry{})
	}
}

func (c *decodedColumn) set(vector capi.Vector) {
	if c.rows == 0 {
		return
	}
	o := &Output{Rows: c.rows, vector: vector}
	switch {
	case c.of.Width() > 0:
		o.SetNumbers(c.numbers, c.of.Width())
	case c.of.IsText():
		o.SetTexts(c.text, c.ends)
	case c.of.Name == "DECIMAL":
		copy(Values[Int128](o), c.wide)
	case c.of.Name == "STRUCT":
		c.setFields(vector)
	default:
		copy(Values[listEntry](o), c.lists)
		items := capi.IdxT(c.members[0].rows)
		capi.ListVectorReserve(vector, items)
		capi.ListVectorSetSize(vector, items)
		if child := capi.ListVectorGetChild(vector); c.of.Name == "MAP" {
			c.setFields(child)
		} else {
			c.members[0].set(child)
		}
	}
	for _, row := range c.nulls {
		o.SetNull(row)
	}
}

func (c *decodedColumn) setFields(vector capi.Vector) {
	for i := range c.members {
		c.members[i].set(capi.StructVectorGetChild(vector, capi.IdxT(i)))
	}
}
