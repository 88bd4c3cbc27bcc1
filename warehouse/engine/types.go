package engine

import (
	"fmt"
	"strings"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// sqlTypes are the Delta types that are a DuckDB type under another name.
var sqlTypes = map[format.Kind]string{
	format.Boolean:      "BOOLEAN",
	format.Byte:         "TINYINT",
	format.Short:        "SMALLINT",
	format.Integer:      "INTEGER",
	format.Long:         "BIGINT",
	format.Float:        "FLOAT",
	format.Double:       "DOUBLE",
	format.String:       "VARCHAR",
	format.Binary:       "BLOB",
	format.Date:         "DATE",
	format.Timestamp:    "TIMESTAMP WITH TIME ZONE",
	format.TimestampNTZ: "TIMESTAMP",
}

// storedAs maps the DuckDB types that Delta lacks to ones that hold the same values. A 128-bit integer of more than
// 38 digits fails the cast, and so the write.
var storedAs = map[string]string{
	"UTINYINT":     "SMALLINT",
	"USMALLINT":    "INTEGER",
	"UINTEGER":     "BIGINT",
	"UBIGINT":      "DECIMAL(20,0)",
	"HUGEINT":      "DECIMAL(38,0)",
	"UHUGEINT":     "DECIMAL(38,0)",
	"TIMESTAMP_S":  "TIMESTAMP",
	"TIMESTAMP_MS": "TIMESTAMP",
	"UUID":         "VARCHAR",
	"JSON":         "VARCHAR",
	"ENUM":         "VARCHAR",
	"TIME":         "VARCHAR",
	`"NULL"`:       "INTEGER",
}

var typeHints = map[string]string{
	"INTERVAL":     "store its length, as with epoch(x), or cast it to varchar",
	"TIMESTAMP_NS": "cast it to timestamp, which keeps microseconds, or store epoch_ns(x)",
	"TUPLE":        "name its fields, as in {a: x, b: y}",
}

// SQLType is how DuckDB writes a Delta type.
func SQLType(t format.Type) string {
	switch t.Kind {
	case format.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case format.Array:
		return SQLType(*t.Element) + "[]"
	case format.Map:
		return fmt.Sprintf("MAP(%s, %s)", SQLType(*t.Key), SQLType(*t.Value))
	case format.Struct:
		member := func(f format.Field) string { return duckdb.Ident(f.Name) + " " + SQLType(f.Type) }
		return "STRUCT(" + duckdb.Join(t.Fields, ", ", member) + ")"
	case format.Void:
		return "INTEGER"
	}
	return sqlTypes[t.Kind]
}

// valueType is SQLType, taken apart.
func valueType(t format.Type) duckdb.ValueType {
	member := func(name string, t format.Type) duckdb.Member { return duckdb.Member{Name: name, Type: valueType(t)} }
	switch t.Kind {
	case format.Decimal:
		return duckdb.ValueType{Name: "DECIMAL", Precision: t.Precision, Scale: t.Scale}
	case format.Array:
		return duckdb.ValueType{Name: "LIST", Members: []duckdb.Member{member("", *t.Element)}}
	case format.Map:
		return duckdb.ValueType{Name: "MAP", Members: []duckdb.Member{member("", *t.Key), member("", *t.Value)}}
	case format.Struct:
		whole := duckdb.ValueType{Name: "STRUCT"}
		for _, field := range t.Fields {
			whole.Members = append(whole.Members, member(field.Name, field.Type))
		}
		return whole
	}
	return duckdb.ValueType{Name: SQLType(t)}
}

// DeltaSchema is the schema in which a query's columns are stored.
func DeltaSchema(columns []Column) (format.Schema, error) {
	schema := make(format.Schema, len(columns))
	for i, column := range columns {
		stored, err := DeltaType(column.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		schema[i] = format.Field{Name: column.Name, Type: stored, Nullable: true}
	}
	return schema, nil
}

// DeltaType is the type in which a DuckDB type, written as DuckDB prints it, is stored. It refuses one that would lose
// something.
func DeltaType(sqlType string) (format.Type, error) { return ParseType(sqlType, storedScalar) }

// ParseType takes a DuckDB type apart, and asks scalar for the type of each part that is not nested.
func ParseType(sqlType string, scalar func(sqlType string) (format.Type, error)) (format.Type, error) {
	if strings.HasSuffix(sqlType, "]") {
		element, err := ParseType(sqlType[:strings.LastIndexByte(sqlType, '[')], scalar)
		return format.Type{Kind: format.Array, Element: &element}, err
	}
	switch name, arguments := cutArguments(sqlType); name {
	case "MAP":
		keyType, valueType := cutOutside(arguments, ',')
		key, err := ParseType(keyType, scalar)
		if err != nil {
			return key, err
		}
		value, err := ParseType(valueType, scalar)
		return format.Type{Kind: format.Map, Key: &key, Value: &value}, err
	case "STRUCT":
		return parseStruct(arguments, scalar)
	}
	return scalar(sqlType)
}

func cutArguments(sqlType string) (name, arguments string) {
	name, arguments, _ = strings.Cut(strings.TrimSuffix(sqlType, ")"), "(")
	return name, arguments
}

func storedScalar(sqlType string) (format.Type, error) {
	name, arguments := cutArguments(sqlType)
	if stored, ok := storedAs[name]; ok {
		return storedScalar(stored)
	}
	if name == "DECIMAL" {
		t := format.Type{Kind: format.Decimal}
		_, err := fmt.Sscanf(arguments, "%d,%d", &t.Precision, &t.Scale)
		return t, err
	}
	for kind, sqlName := range sqlTypes {
		if sqlName == name {
			return format.Type{Kind: kind}, nil
		}
	}
	remedy, ok := typeHints[name]
	if !ok {
		remedy = "cast it to another type, such as varchar"
	}
	return format.Type{}, fmt.Errorf("a Delta table cannot hold %s: %s", name, remedy)
}

func parseStruct(members string, scalar func(string) (format.Type, error)) (format.Type, error) {
	t := format.Type{Kind: format.Struct}
	for members != "" {
		var member string
		member, members = cutOutside(members, ',')
		name, sqlType := cutOutside(member, ' ')
		if strings.HasPrefix(name, `"`) {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		parsed, err := ParseType(sqlType, scalar)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, format.Field{Name: name, Type: parsed, Nullable: true})
	}
	return t, nil
}

// cutOutside cuts text at the first separator that is in no parentheses or quotes.
func cutOutside(text string, separator byte) (before, after string) {
	var quote byte
	depth := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == separator && depth == 0:
			return text[:i], strings.TrimSpace(text[i+1:])
		}
	}
	return text, ""
}
