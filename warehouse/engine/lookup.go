package engine

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// A Lookup lets a scan leave out the rows whose Column holds none of some values. The scan may keep any of them, so
// the query around it must still compare. It keeps text that differs from a value only by spaces and tabs at its ends.
type Lookup struct {
	Column string
	Values string // a query of one column
	// Equal says that the values are compared with =, so that a NULL among them finds nothing.
	Equal bool
}

// mostLookups is how many of a scan's lookups are tried. Each costs a statement.
const mostLookups = 3

// lookUp returns the parts of the files that are left by the lookups' bounds, and by the index of the one that has the
// most values, which is likely to be the one that finds the fewest rows.
func (s *Scanner) lookUp(
	ctx context.Context, snapshot *format.Snapshot, files []format.File, lookups []Lookup,
) ([]format.FileRows, error) {
	fieldOf := func(lookup Lookup) format.Field { return snapshot.Schema()[snapshot.Schema().Index(lookup.Column)] }
	lookups = slices.DeleteFunc(slices.Clone(lookups), func(l Lookup) bool { return keyKind(valueType(fieldOf(l).Type)) == "" })
	var best *sought
	for _, lookup := range lookups[:min(len(lookups), mostLookups)] {
		if !slices.ContainsFunc(files, s.session.engine.rowCache.isLarge) {
			break
		}
		values, err := s.seek(ctx, fieldOf(lookup), lookup)
		switch {
		case err != nil:
			return nil, err
		case values == nil:
			continue
		case len(values.keys) == 0:
			return nil, nil
		case best == nil || len(values.keys) > len(best.keys):
			best = values
		}
		mayHold := snapshot.Matcher(values.bounds()...)
		files = slices.DeleteFunc(slices.Clone(files), func(f format.File) bool { return !mayHold(f) })
	}
	parts := make([]format.FileRows, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		parts[i].File = file
		if best != nil && s.session.engine.rowCache.isLarge(file) {
			group.Go(func() (err error) {
				parts[i].Rows, err = s.liveRowsWith(ctx, snapshot, file, best)
				return err
			})
		}
	}
	err := group.Wait()
	return slices.DeleteFunc(parts, func(part format.FileRows) bool { return part.Rows != nil && part.Rows.IsEmpty() }), err
}

// liveRowsWith returns the rows of a file that may have one of some values, or nil if it is better scanned.
func (s *Scanner) liveRowsWith(
	ctx context.Context, snapshot *format.Snapshot, file format.File, values *sought,
) (*roaring64.Bitmap, error) {
	found, ok := s.findInIndex(ctx, snapshot, file, values)
	if !ok {
		return nil, nil
	}
	rows := roaring64.New()
	for _, row := range found {
		rows.Add(uint64(row))
	}
	if len(found) == 0 || file.NumDeleted() == 0 {
		return rows, nil
	}
	deleted, err := s.session.scope.deletedRows(ctx, snapshot, file)
	if err != nil {
		return nil, err
	}
	rows.AndNot(deleted)
	return rows, nil
}

// sought is the values of a lookup, as the keys of an index.
type sought struct {
	field format.Field
	keys  []int64 // distinct and ascending
}

// seek runs a lookup's query. It returns nil if its values could equal ones of the column that have other keys, as a
// number may equal many texts.
func (s *Scanner) seek(ctx context.Context, field format.Field, lookup Lookup) (*sought, error) {
	kind := keyKind(valueType(field.Type))
	values, usable := &sought{field: field}, true
	err := s.session.Chunks(ctx, lookup.Values, func(columns []duckdb.Vector, rows int) error {
		usable = usable && keyKind(columns[0].Type) == kind
		key := keyFunction(&columns[0])
		for row := 0; usable && row < rows; row++ {
			if columns[0].IsNull(row) {
				usable = lookup.Equal // no index has the NULLs
			} else {
				values.keys = append(values.keys, key(row))
			}
		}
		return nil
	})
	if err != nil || !usable {
		return nil, err
	}
	slices.Sort(values.keys)
	values.keys = slices.Compact(values.keys)
	return values, nil
}

// keyKind is the same for two types if their values have the same key whenever they are equal. It is empty text for a
// type that has no keys.
func keyKind(t duckdb.ValueType) string {
	switch t.Name {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT":
		return "scale 0"
	case "DECIMAL":
		return fmt.Sprint("scale ", t.Scale)
	case "VARCHAR", "BLOB", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE":
		return t.Name
	}
	return ""
}

// textKeyBits is how much of a text's hash is its key: enough that few other rows of a file share it.
const textKeyBits = 32

// keyFunction returns what gives the key of a vector's row, which is not NULL. The vector's type has a keyKind.
func keyFunction(v *duckdb.Vector) func(row int) int64 {
	if width := v.Type.Width(); width > 0 {
		return func(row int) int64 { return v.Number(row, width) }
	} else if v.Type.IsText() {
		return func(row int) int64 { return int64(xxh3.Hash(bytes.Trim(v.Bytes(row), " \t")) >> (64 - textKeyBits)) }
	}
	// A long decimal that is cut short here equals no shorter number, so it does no harm to their bounds.
	return func(row int) int64 { return int64(duckdb.At[duckdb.Int128](v, row).Lower) }
}

// bounds are true of every row that has one of the values. There are none where keys are not in the values' order.
func (s *sought) bounds() []format.Condition {
	low, high := s.logText(s.keys[0]), s.logText(s.keys[len(s.keys)-1])
	if low == "" || high == "" {
		return nil
	}
	return []format.Condition{
		{Column: s.field.Name, Op: format.AtLeast, Values: []string{low}},
		{Column: s.field.Name, Op: format.AtMost, Values: []string{high}},
	}
}

// logText is the value that has a key as a format.Condition takes it, or empty text if that is not known.
func (s *sought) logText(key int64) string {
	t, at, layout := s.field.Type, time.UnixMicro(key).UTC(), "2006-01-02 15:04:05.999999"
	switch {
	case t.IsInteger():
		return strconv.FormatInt(key, 10)
	case t.Kind == format.Date:
		at, layout = time.Unix(0, 0).UTC().AddDate(0, 0, int(key)), time.DateOnly
	case !t.IsTime():
		return ""
	}
	if at.Year() < 1 || at.Year() > 9999 {
		return ""
	}
	return at.Format(layout)
}
