package duckdb

import (
	"fmt"
	"iter"
	"math/big"
	"math/bits"
	"regexp"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A ValueType is the type of a result's values.
type ValueType struct {
	Name             string   // as DuckDB writes it, without arguments: DECIMAL, LIST, STRUCT, …
	Precision, Scale int      // of a DECIMAL
	Size             int      // of an ARRAY
	Members          []Member // the element of a LIST or ARRAY, the key and value of a MAP, or the fields
}

// A Member is a column of a result, or a part of a nested type.
type Member struct {
	Name string
	Type ValueType
}

var typeNames = map[capi.Type]string{
	capi.TypeBoolean: "BOOLEAN", capi.TypeFloat: "FLOAT", capi.TypeDouble: "DOUBLE", capi.TypeDecimal: "DECIMAL",
	capi.TypeTinyInt: "TINYINT", capi.TypeSmallInt: "SMALLINT", capi.TypeInteger: "INTEGER", capi.TypeBigInt: "BIGINT",
	capi.TypeUTinyInt: "UTINYINT", capi.TypeUSmallInt: "USMALLINT", capi.TypeUInteger: "UINTEGER",
	capi.TypeUBigInt: "UBIGINT", capi.TypeHugeInt: "HUGEINT", capi.TypeUHugeInt: "UHUGEINT", capi.TypeBigNum: "BIGNUM",
	capi.TypeDate: "DATE", capi.TypeTime: "TIME", capi.TypeTimeNS: "TIME_NS", capi.TypeTimeTZ: "TIME WITH TIME ZONE",
	capi.TypeTimestamp: "TIMESTAMP", capi.TypeTimestampS: "TIMESTAMP_S", capi.TypeTimestampMS: "TIMESTAMP_MS",
	capi.TypeTimestampNS: "TIMESTAMP_NS", capi.TypeTimestampTZ: "TIMESTAMP WITH TIME ZONE",
	typeTimestampTZNS: "TIMESTAMPTZ_NS", capi.TypeInterval: "INTERVAL",
	capi.TypeVarchar: "VARCHAR", capi.TypeBlob: "BLOB", capi.TypeBit: "BIT", capi.TypeUUID: "UUID", capi.TypeEnum: "ENUM",
	capi.TypeGeometry: "GEOMETRY", capi.TypeVariant: "VARIANT", capi.TypeSQLNull: `"NULL"`,
	capi.TypeList: "LIST", capi.TypeArray: "ARRAY", capi.TypeMap: "MAP", capi.TypeStruct: "STRUCT",
	capi.TypeUnion: "UNION",
}

// The bindings lack a name for DUCKDB_TYPE_TIMESTAMP_TZ_NS.
const typeTimestampTZNS capi.Type = 42

// takeType describes a logical type, and frees it.
func takeType(logical capi.LogicalType) ValueType {
	defer capi.DestroyLogicalType(&logical)
	t := ValueType{Name: typeNames[capi.GetTypeId(logical)]}
	add := func(name string, member capi.LogicalType) {
		t.Members = append(t.Members, Member{name, takeType(member)})
	}
	switch t.Name {
	case "":
		t.Name = "UNKNOWN"
	case "VARCHAR":
		if capi.LogicalTypeGetAlias(logical) == "JSON" {
			t.Name = "JSON"
		}
	case "DECIMAL":
		t.Precision, t.Scale = int(capi.DecimalWidth(logical)), int(capi.DecimalScale(logical))
	case "LIST":
		add("", capi.ListTypeChildType(logical))
	case "ARRAY":
		t.Size = int(capi.ArrayTypeArraySize(logical))
		add("", capi.ArrayTypeChildType(logical))
	case "MAP":
		add("", capi.MapTypeKeyType(logical))
		add("", capi.MapTypeValueType(logical))
	case "UNION":
		for i := range capi.UnionTypeMemberCount(logical) {
			add(capi.UnionTypeMemberName(logical, i), capi.UnionTypeMemberType(logical, i))
		}
	case "STRUCT":
		for i := range capi.StructTypeChildCount(logical) {
			add(capi.StructTypeChildName(logical, i), capi.StructTypeChildType(logical, i))
		}
		if len(t.Members) > 0 && t.Members[0].Name == "" {
			t.Name = "TUPLE"
		}
	}
	return t
}

// logical is the reverse of takeType, for a type that a Delta table can hold. The caller frees it.
func (t ValueType) logical() capi.LogicalType {
	members, names := make([]capi.LogicalType, len(t.Members)), make([]string, len(t.Members))
	for i, member := range t.Members {
		members[i], names[i] = member.Type.logical(), member.Name
		defer capi.DestroyLogicalType(&members[i])
	}
	switch t.Name {
	case "DECIMAL":
		return capi.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	case "LIST":
		return capi.CreateListType(members[0])
	case "MAP":
		return capi.CreateMapType(members[0], members[1])
	case "STRUCT":
		return capi.CreateStructType(members, names)
	}
	for id, name := range typeNames {
		if name == t.Name {
			return capi.CreateLogicalType(id)
		}
	}
	return capi.CreateLogicalType(capi.TypeAny)
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// String formats the type for people.
func (t ValueType) String() string {
	return t.format(func(name string) string {
		if plainName.MatchString(name) {
			return name
		}
		return Ident(name)
	})
}

// SQL formats the type for a cast. An ENUM lacks its values, and so cannot be cast to.
func (t ValueType) SQL() string { return t.format(Ident) }

func (t ValueType) format(quote func(string) string) string {
	members := Join(t.Members, ", ", func(m Member) string {
		if m.Name == "" {
			return m.Type.format(quote)
		}
		return quote(m.Name) + " " + m.Type.format(quote)
	})
	switch {
	case t.Name == "DECIMAL":
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Name == "LIST":
		return members + "[]"
	case t.Name == "ARRAY":
		return fmt.Sprintf("%s[%d]", members, t.Size)
	case members != "":
		return t.Name + "(" + members + ")"
	}
	return t.Name
}

// A Vector is a view of one column of a chunk of rows, in DuckDB's own memory and layout (see duckdb.h).
type Vector struct {
	Type    ValueType
	Members []Vector // as in Type

	data, validity unsafe.Pointer
}

// NewVectors returns vectors for Statement.Next to fill.
func NewVectors(columns []Member) []Vector {
	vectors := make([]Vector, len(columns))
	for i, column := range columns {
		vectors[i] = Vector{Type: column.Type, Members: NewVectors(column.Type.Members)}
	}
	return vectors
}

// loadChunk points vectors at a chunk's columns, and returns how many rows those have.
func loadChunk(chunk capi.DataChunk, vectors []Vector) (rows int) {
	for i := range vectors {
		vectors[i].load(capi.DataChunkGetVector(chunk, capi.IdxT(i)))
	}
	return int(capi.DataChunkGetSize(chunk))
}

func (v *Vector) load(vector capi.Vector) {
	v.validity = capi.VectorGetValidity(vector)
	loadFields := func(fields capi.Vector, first int) {
		for i := range v.Members {
			v.Members[i].load(capi.StructVectorGetChild(fields, capi.IdxT(first+i)))
		}
	}
	switch v.Type.Name {
	case "STRUCT", "TUPLE":
		loadFields(vector, 0)
	case "UNION":
		v.data = capi.VectorGetData(capi.StructVectorGetChild(vector, 0))
		loadFields(vector, 1)
	case "ARRAY":
		v.Members[0].load(capi.ArrayVectorGetChild(vector))
	case "LIST":
		v.data = capi.VectorGetData(vector)
		v.Members[0].load(capi.ListVectorGetChild(vector))
	case "MAP":
		v.data = capi.VectorGetData(vector)
		loadFields(capi.ListVectorGetChild(vector), 0)
	default:
		v.data = capi.VectorGetData(vector)
	}
}

// Nulls yields those of the first so many rows that are NULL.
func (v *Vector) Nulls(rows int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for first := 0; v.validity != nil && first < rows; first += 64 {
			for nulls := ^*(*uint64)(unsafe.Add(v.validity, first/8)); nulls != 0; nulls &= nulls - 1 {
				if row := first + bits.TrailingZeros64(nulls); row >= rows || !yield(row) {
					return
				}
			}
		}
	}
}

// IsNull reports whether a row has no value. Nothing else may be asked of such a row.
func (v *Vector) IsNull(row int) bool {
	return v.validity != nil && *(*uint64)(unsafe.Add(v.validity, row/64*8))&(1<<(row%64)) == 0
}

// At returns a row's value. T must be the layout of the vector's type; that of a UNION is uint8, the member's index.
func At[T any](v *Vector, row int) T {
	var value T
	return *(*T)(unsafe.Add(v.data, uintptr(row)*unsafe.Sizeof(value)))
}

// Int128 is the layout of a HUGEINT, and of a DECIMAL of over 18 digits.
type Int128 struct {
	Lower uint64
	Upper int64
}

// Int128Of returns the layout of a number that fits it.
func Int128Of(number *big.Int) Int128 {
	upper, lower := new(big.Int).DivMod(number, new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
	return Int128{lower.Uint64(), upper.Int64()}
}

// longestInline is the length up to which a vector holds a text itself, and not its address.
const longestInline = 12

// Bytes returns a row's text, which is valid only as long as the vector.
func (v *Vector) Bytes(row int) []byte {
	const size = 16
	at := unsafe.Add(v.data, row*size)
	length := *(*uint32)(at)
	if length <= longestInline {
		return unsafe.Slice((*byte)(unsafe.Add(at, 4)), length)
	}
	return unsafe.Slice(*(**byte)(unsafe.Add(at, 8)), length)
}

type listEntry struct{ offset, length uint64 }

// Items returns the rows of the members that make up a row of a LIST, ARRAY or MAP.
func (v *Vector) Items(row int) (first, end int) {
	if v.Type.Name == "ARRAY" {
		return row * v.Type.Size, (row + 1) * v.Type.Size
	}
	entry := At[listEntry](v, row)
	return int(entry.offset), int(entry.offset + entry.length)
}
