package parquet

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	meta "github.com/parquet-go/parquet-go/format"

	"tarn/format"
)

// DuckDB cannot be told to write a field as required, and delta-rs cannot query a file in which a struct's NOT NULL
// field is optional. A value's definition level counts the optional things on its path that are present, so a field
// becomes required by taking its level out of that count.

// Require has Recode make the NOT NULL fields of the schema's structs required. The file must be DuckDB's.
func (in *Inspection) Require(schema format.Schema) {
	w := schemaWalk{elements: in.footer.Schema[1:], leaves: in.leaves}
	for range in.footer.Schema[0].NumChildren.V {
		w.visit(fieldNamed(schema, w.elements[0].Name).Type, false, levels{})
	}
}

// levels describes the definition levels of a leaf column as it was written.
type levels struct {
	highest byte
	dropped []byte // those of the fields that become required, ascending
}

// schemaWalk holds what is left of a Parquet schema, which is a tree in prefix order, and of its leaves.
type schemaWalk struct {
	elements []meta.SchemaElement
	leaves   []leaf
}

// visit walks the next element, which is of type t, and all that is in it.
func (w *schemaWalk) visit(t format.Type, required bool, path levels) {
	element := &w.elements[0]
	w.elements = w.elements[1:]
	if element.RepetitionType.V != meta.Required {
		path.highest++
	}
	if required && element.RepetitionType.V == meta.Optional {
		element.RepetitionType.V = meta.Required
		path.dropped = append(slices.Clip(path.dropped), path.highest)
	}
	if element.NumChildren.V == 0 {
		w.leaves[0].levels = path
		w.leaves = w.leaves[1:]
	}
	for i := range element.NumChildren.V {
		switch {
		case t.Kind == format.Struct:
			field := fieldNamed(t.Fields, w.elements[0].Name)
			w.visit(field.Type, !field.Nullable, path)
		case element.RepetitionType.V != meta.Repeated: // the items are one group further in
			w.visit(t, false, path)
		case t.Kind == format.Array:
			w.visit(*t.Element, false, path)
		case i == 0:
			w.visit(*t.Key, false, path)
		default:
			w.visit(*t.Value, false, path)
		}
	}
}

func fieldNamed(fields []format.Field, physicalName string) format.Field {
	for _, field := range fields {
		if field.PhysicalName() == physicalName {
			return field
		}
	}
	return format.Field{Nullable: true} // such as a change feed's own column
}

// appendLowered appends a page's run of definition levels, with its length, as it is without the dropped ones.
func (l levels) appendLowered(page, run []byte, count int) ([]byte, error) {
	values, err := (&rle.Encoding{BitWidth: bits.Len8(l.highest)}).DecodeLevels(nil, run)
	if err != nil {
		return nil, err
	}
	values = values[:count]
	for i, level := range values {
		present, isNull := slices.BinarySearch(l.dropped, level+1)
		if isNull {
			return nil, errors.New("it has NULL in a field that is NOT NULL")
		}
		values[i] -= byte(present)
	}
	highest := l.highest - byte(len(l.dropped))
	if highest == 0 { // a column that is required throughout has no levels
		return page, nil
	}
	lowered, err := (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(nil, values)
	return append(binary.LittleEndian.AppendUint32(page, uint32(len(lowered))), lowered...), err
}
