package parquet

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"

	"tarn/format"
	"tarn/format/storage"
)

// A file is portable if delta-rs, pyarrow, Polars, Spark from 3.3 and Trino all read it. That takes three things:
//
//   - Its pages are PLAIN, in a dictionary, or deltas of integers that lie close enough for no delta to overflow. Spark
//     3.3 lacks DELTA_LENGTH_BYTE_ARRAY, Trino 434 lacks BYTE_STREAM_SPLIT, and DuckDB gives the deltas of a 32-bit
//     column up to 33 bits, which Arrow's readers refuse.
//   - It says which calendar it uses. Spark 2 wrote Julian dates, so Spark 3 refuses a date before 1582 or an instant
//     before 1900 unless the footer names a version of Spark from 3.0.0 on (DataSourceUtils.datetimeRebaseSpec).
//   - It has no infinite date or timestamp. DuckDB stores those as the largest integer, which others take for a time.

// The entry of a footer that tells Spark that the file's calendar is the proleptic Gregorian.
const (
	CalendarKey   = "org.apache.spark.version"
	CalendarValue = "3.0.0"
)

// Portable returns the options with which parquet-go writes portable files.
func Portable() []parquet.WriterOption {
	return []parquet.WriterOption{
		parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1),
		parquet.KeyValueMetadata(CalendarKey, CalendarValue),
	}
}

// An Inspection tells from a file's footer whether the file is portable.
type Inspection struct {
	footer *footer
	leaves []leaf
	end    int64 // of all that comes before the footer
}

// Inspect reads a file's footer.
func Inspect(file storage.File) (inspection *Inspection, err error) {
	defer recoverAsError(&err)
	f, end, err := readFooter(file)
	if err != nil {
		return nil, err
	}
	leaves := leavesOf(f.Schema)
	for _, group := range f.RowGroups {
		if len(group.Columns) != len(leaves) {
			return nil, errColumnsDiffer
		}
	}
	return &Inspection{footer: f, leaves: leaves, end: end}, nil
}

// anyChunk reports whether test is true of one of a leaf column's chunks.
func (in *Inspection) anyChunk(column int, test func(*chunk) bool) bool {
	return slices.ContainsFunc(in.footer.RowGroups, func(g rowGroupMeta) bool { return test(&g.Columns[column].Chunk) })
}

// NeedsRecoding reports whether the file has pages that some reader cannot decode, or that Require changes.
func (in *Inspection) NeedsRecoding() bool {
	for i, column := range in.leaves {
		if len(column.levels.dropped) > 0 || in.anyChunk(i, (*chunk).needsRecoding) {
			return true
		}
	}
	return false
}

func (c *chunk) needsRecoding() bool {
	return slices.ContainsFunc(c.Encodings, func(encoding meta.Encoding) bool {
		switch encoding {
		case meta.Plain, meta.RLEDictionary, meta.RLE, meta.BitPacked:
			return false
		case meta.PlainDictionary: //nolint:staticcheck // deprecated, but DuckDB's version 1 writes it
			return false
		case meta.DeltaBinaryPacked:
			low, high, bounded := c.integerBounds()
			return !bounded || uint64(high-low) > uint64(c.largestInteger())
		}
		return true
	})
}

func (c *chunk) largestInteger() int64 {
	if c.Type == meta.Int32 {
		return math.MaxInt32
	}
	return math.MaxInt64
}

// integerBounds encloses the values of a chunk of integers. Those of one with only NULLs are both zero.
func (c *chunk) integerBounds() (low, high int64, bounded bool) {
	stats := &c.Statistics
	switch nulls, counted := stats.NullCount.Get(); {
	case c.NumValues == 0 || counted && nulls == c.NumValues:
		return 0, 0, true
	case c.Type == meta.Int32 && len(stats.Min) == 4 && len(stats.Max) == 4:
		low, high := int32(binary.LittleEndian.Uint32(stats.Min)), int32(binary.LittleEndian.Uint32(stats.Max))
		return int64(low), int64(high), true
	case c.Type == meta.Int64 && len(stats.Min) == 8 && len(stats.Max) == 8:
		return int64(binary.LittleEndian.Uint64(stats.Min)), int64(binary.LittleEndian.Uint64(stats.Max)), true
	}
	return 0, 0, false
}

func (l leaf) isTime() bool {
	_, isTime := l.integer(0).(time.Time)
	return isTime && (l.Type.V == meta.Int32 || l.Type.V == meta.Int64)
}

// needsCalendar reports whether the file may have times that Spark 3 refuses for want of CalendarKey.
func (in *Inspection) needsCalendar() bool {
	if _, stated := in.entry(CalendarKey); stated {
		return false
	}
	const firstSafeYear = 1900
	for i, column := range in.leaves {
		ancient := func(c *chunk) bool {
			low, _, bounded := c.integerBounds()
			return !bounded || column.integer(low).(time.Time).UTC().Year() < firstSafeYear
		}
		if column.isTime() && in.anyChunk(i, ancient) {
			return true
		}
	}
	return false
}

func (in *Inspection) entry(key string) (value string, found bool) {
	for _, entry := range in.footer.KeyValues {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// Julian reports whether Spark has written a column's times, at any depth, in its legacy calendar. The rule is that of
// its DataSourceUtils.getRebaseSpec, which also compares versions as text.
func (in *Inspection) Julian(column format.Field) bool {
	version, stated := in.entry(CalendarKey)
	if _, bySpark := in.entry("org.apache.spark.sql.parquet.row.metadata"); !stated && !bySpark {
		return false
	}
	_, legacyTimes := in.entry("org.apache.spark.legacyDateTime")
	_, legacyINT96 := in.entry("org.apache.spark.legacyINT96")
	_, mapped := column.ID() // it may then have any name in the file
	return slices.ContainsFunc(in.leaves, func(l leaf) bool {
		timestamp, isTimestamp := l.LogicalType.Value.(*meta.TimestampType)
		switch {
		case !mapped && !strings.EqualFold(l.path[0], column.Name), isTimestamp && !timestamp.IsAdjustedToUTC:
			return false
		case l.Type.V == meta.Int96:
			return legacyINT96 || version < "3.1.0"
		}
		return l.isTime() && (legacyTimes || version < "3.0.0")
	})
}

// Infinite names the top-level columns whose bounds show an infinite date or timestamp, at any depth, and those that
// have no bounds to tell by.
func (in *Inspection) Infinite() (certain, unknown []string) {
	infinite := func(c *chunk) bool {
		low, high, _ := c.integerBounds()
		return high == c.largestInteger() || low <= -c.largestInteger()
	}
	unbounded := func(c *chunk) bool {
		_, _, bounded := c.integerBounds()
		return !bounded
	}
	for i, column := range in.leaves {
		switch {
		case !column.isTime():
		case in.anyChunk(i, infinite):
			certain = append(certain, column.path[0])
		case in.anyChunk(i, unbounded):
			unknown = append(unknown, column.path[0])
		}
	}
	return certain, unknown
}
