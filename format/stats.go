package format

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Footer is what a data file says of its own rows.
type Footer struct {
	NumRows int64
	Columns []ColumnStats // the leaf columns that are in no array or map
}

// ColumnStats bounds the values of one column of a data file.
type ColumnStats struct {
	Path      []string
	NullCount int64 // -1 if unknown
	// Min and Max enclose every value that is not NULL, and are nil if unknown. Each is an int64, a float64, a
	// *big.Rat for a decimal, a string, or a time.Time for a date or timestamp.
	Min, Max any
}

// fileStats is the JSON in an add action's stats. Its maps nest like the schema.
type fileStats struct {
	NumRecords *int64         `json:"numRecords,omitempty"`
	MinValues  map[string]any `json:"minValues"`
	MaxValues  map[string]any `json:"maxValues"`
	NullCount  map[string]any `json:"nullCount"`
}

const (
	// indexedColumns is how many leading columns get statistics. Those named with a leading underscore always do:
	// writers put their own bookkeeping last, and filter on it.
	indexedColumns = 32
	// boundLength is how many characters of a string are kept as a bound.
	boundLength = 32
)

// NumRecords is the number of rows in the data file, deleted ones included, or -1 if its writer did not say.
func (f File) NumRecords() int64 {
	if rest, ok := strings.CutPrefix(f.Stats, `{"numRecords":`); ok {
		digits, _, _ := strings.Cut(strings.TrimSuffix(rest, "}"), ",")
		if count, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return count
		}
	}
	if count := f.stats().NumRecords; count != nil {
		return *count
	}
	return -1
}

// stats parses the file's statistics. They are optional, so ones that cannot be parsed count as absent.
func (f File) stats() fileStats {
	var stats fileStats
	decoder := json.NewDecoder(strings.NewReader(f.Stats))
	decoder.UseNumber()
	if decoder.Decode(&stats) != nil {
		return fileStats{}
	}
	return stats
}

// DescribeFile returns the add action for a staged data file, with its size, and its rows and bounds from its footer.
// It refuses a file that has NULL in a column that may hold none.
func (t *Table) DescribeFile(
	ctx context.Context, schema Schema, name string, partitionValues map[string]*string,
) (File, error) {
	footer, size, err := t.readFooter(ctx, name)
	if err != nil {
		return File{}, err
	}
	for _, field := range schema {
		value, isPartition := partitionValues[field.PhysicalName()]
		if !field.Nullable && (isPartition && (value == nil || *value == "") || footer.hasNulls(field)) {
			return File{}, fmt.Errorf("column %q of %s is NOT NULL, but a new row has no value for it", field.Name, t)
		}
	}
	stats, err := json.Marshal(footer.stats(schema, partitionValues))
	if err != nil {
		return File{}, err
	}
	return File{
		Path: encodePath(name), PartitionValues: orEmpty(partitionValues), Size: size,
		ModificationTime: t.options.Now().UnixMilli(), DataChange: true, Stats: string(stats),
	}, nil
}

func (t *Table) readFooter(ctx context.Context, name string) (Footer, int64, error) {
	file, err := t.store.Open(ctx, name)
	if err != nil {
		return Footer{}, 0, err
	}
	defer file.Close()
	footer, err := t.files.ReadFooter(file)
	if err != nil {
		return Footer{}, 0, t.corrupt(name, err)
	}
	return footer, file.Size(), nil
}

func (f Footer) hasNulls(field Field) bool {
	return slices.ContainsFunc(f.Columns, func(c ColumnStats) bool {
		return c.NullCount > 0 && len(c.Path) == 1 && c.Path[0] == field.PhysicalName()
	})
}

func (f Footer) stats(schema Schema, partitionValues map[string]*string) fileStats {
	stats := fileStats{&f.NumRows, map[string]any{}, map[string]any{}, map[string]any{}}
	for i, column := range f.Columns {
		if _, isPartition := partitionValues[column.Path[0]]; isPartition ||
			i >= indexedColumns && !strings.HasPrefix(column.Path[0], "_") {
			continue
		}
		columnType, ok := schema.physicalType(column.Path)
		if !ok {
			continue
		}
		if column.NullCount >= 0 {
			setNested(stats.NullCount, column.Path, column.NullCount)
		}
		// Both bounds or neither: some readers take a lone one to mean that the other is NULL.
		low, high := encodeBound(columnType, column.Min, false), encodeBound(columnType, column.Max, true)
		if low != nil && high != nil {
			setNested(stats.MinValues, column.Path, low)
			setNested(stats.MaxValues, column.Path, high)
		}
	}
	return stats
}

func (s Schema) physicalType(path []string) (Type, bool) {
	t := s.asType()
	for _, name := range path {
		i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.PhysicalName() == name })
		if i < 0 {
			return Type{}, false
		}
		t = t.Fields[i].Type
	}
	return t, true
}

func setNested(object map[string]any, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		inner, ok := object[name].(map[string]any)
		if !ok {
			inner = map[string]any{}
			object[name] = inner
		}
		object = inner
	}
	object[path[len(path)-1]] = value
}

// encodeBound returns a bound as the log holds it, loosened where the log keeps less of it, or nil if it cannot.
func encodeBound(t Type, bound any, upper bool) any {
	switch value := bound.(type) {
	case int64:
		if t.Kind == Byte || t.Kind == Short || t.Kind == Integer || t.Kind == Long {
			return value
		}
	case float64:
		if (t.Kind == Float || t.Kind == Double) && !math.IsNaN(value) && !math.IsInf(value, 0) {
			return value
		}
	case *big.Rat:
		if t.Kind == Decimal {
			return json.Number(value.FloatString(t.Scale))
		}
	case string:
		if t.Kind == String {
			return stringBound(value, upper)
		}
	case time.Time:
		return timeBound(t.Kind, value, upper)
	}
	return nil
}

func timeBound(kind Kind, value time.Time, upper bool) any {
	if upper && kind != Date {
		value = value.Add(time.Millisecond - 1) // the layouts cut to milliseconds
	}
	if value = value.UTC(); value.Year() < 1 || value.Year() > 9999 {
		return nil
	}
	switch kind {
	case Date:
		return value.Format(time.DateOnly)
	case Timestamp:
		return value.Format("2006-01-02T15:04:05.000Z")
	case TimestampNTZ:
		return value.Format("2006-01-02T15:04:05.000")
	}
	return nil
}

// stringBound cuts a string between characters. A prefix is a lower bound as it is, and an upper bound once its last
// character is raised.
func stringBound(value string, upper bool) any {
	end := 0
	for count := 0; end < len(value) && count < boundLength; count++ {
		r, size := utf8.DecodeRuneInString(value[end:])
		if r == utf8.RuneError && size == 1 {
			break // the footer's own bound was cut inside a character
		}
		end += size
	}
	if !upper || end == len(value) {
		return value[:end]
	}
	for prefix := []rune(value[:end]); len(prefix) > 0; prefix = prefix[:len(prefix)-1] {
		if last := &prefix[len(prefix)-1]; *last < unicode.MaxRune && utf8.ValidRune(*last+1) {
			*last++
			return string(prefix)
		}
	}
	return nil
}

// loosened returns the file's statistics as they must be under a deletion vector: with the number of physical rows,
// and marked as bounds that the live rows need not reach.
func (f File) loosened(numRecords int64) (string, error) {
	stats := f.stats()
	stats.NumRecords = &numRecords
	stats.MinValues, stats.MaxValues = orEmpty(stats.MinValues), orEmpty(stats.MaxValues)
	stats.NullCount = orEmpty(stats.NullCount)
	text, err := json.Marshal(struct {
		fileStats
		TightBounds bool `json:"tightBounds"`
	}{fileStats: stats})
	return string(text), err
}
