package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

const (
	// maxDictionaryValues bounds the work that is wasted on a column which turns out to have too many values.
	maxDictionaryValues = 4096
	dictionarySlots     = 4 * maxDictionaryValues
	// pageRows keeps a page within the processor's cache, here and in readers.
	pageRows = 16384
)

// Run is a value that Rows consecutive rows share.
type Run[T any] struct {
	Value T
	Rows  int
}

// RowGroupEncoder encodes one row group of a TextWriter's file, a column at a time. It does no I/O and shares nothing,
// so that several row groups can be encoded at once. Start readies it, also for reuse.
type RowGroupEncoder struct {
	rows    int
	pages   []byte        // of every column
	columns []columnChunk // with offsets into pages
	err     error

	page, scratch, compressed []byte
	indexes                   []int32
	slots                     []int32 // the dictionary's hash table: an index into values, plus one
	values                    [][]byte
}

type columnChunk struct {
	element pq.SchemaElement
	meta    pq.ColumnMetaData
}

// Start begins a row group of the given length.
func (e *RowGroupEncoder) Start(rows int) {
	e.rows, e.pages, e.columns, e.err = rows, e.pages[:0], nil, nil
}

// Text adds a column of text, with a dictionary if it has few distinct values.
func (e *RowGroupEncoder) Text(name string, column *TextColumn) {
	column.pad(e.rows)
	chunk := e.startColumn(textElement(name))
	chunk.meta.Statistics.NullCount = int64(e.rows - len(column.lengths))
	indexed := e.index(column)
	if indexed {
		e.page = e.page[:0]
		for _, value := range e.values {
			e.page = appendPlainText(e.page, value)
		}
		e.dictionaryPage(len(e.values))
	}
	data, first := column.data, 0
	for levels := range slices.Chunk(column.levels, pageRows) {
		last := first + bytes.Count(levels, []byte{1})
		e.startPage(levels)
		if indexed {
			encoding := rle.Encoding{BitWidth: indexWidth(len(e.values))}
			e.page = append(e.page, byte(encoding.BitWidth))
			e.appendEncoded(encoding.EncodeInt32(e.scratch, e.indexes[first:last]))
			e.dataPage(len(levels), pq.RLEDictionary)
		} else {
			for _, length := range column.lengths[first:last] {
				e.page, data = appendPlainText(e.page, data[:length]), data[length:]
			}
			e.dataPage(len(levels), pq.Plain)
		}
		first = last
	}
}

// index fills values and indexes with the column's dictionary, or reports that one would not pay.
func (e *RowGroupEncoder) index(column *TextColumn) bool {
	limit := min(len(column.lengths)/4, maxDictionaryValues)
	if limit == 0 {
		return false
	}
	if e.slots == nil {
		e.slots = make([]int32, dictionarySlots)
	}
	clear(e.slots)
	e.values, e.indexes = e.values[:0], e.indexes[:0]
	data := column.data
	for _, length := range column.lengths {
		value := data[:length]
		data = data[length:]
		slot := xxh3.Hash(value) % dictionarySlots
		for e.slots[slot] != 0 && string(e.values[e.slots[slot]-1]) != string(value) {
			slot = (slot + 1) % dictionarySlots
		}
		if e.slots[slot] == 0 {
			if len(e.values) == limit {
				return false
			}
			e.values = append(e.values, value)
			e.slots[slot] = int32(len(e.values))
		}
		e.indexes = append(e.indexes, e.slots[slot]-1)
	}
	return true
}

// Integers adds a column of 64-bit integers without NULLs.
func (e *RowGroupEncoder) Integers(name string, values []int64) {
	chunk := e.startColumn(leafElement(name, pq.Int64))
	chunk.setBounds(slices.Min(values), slices.Max(values))
	e.startFullPage()
	e.appendEncoded(new(delta.BinaryPackedEncoding).EncodeInt64(e.scratch, values))
	e.dataPage(e.rows, pq.DeltaBinaryPacked)
}

// TextRuns adds a column of text without NULLs. The runs must cover the row group.
func (e *RowGroupEncoder) TextRuns(name string, runs []Run[string]) {
	chunk := e.startColumn(textElement(name))
	low, high := runs[0].Value, runs[0].Value
	e.page = e.page[:0]
	for _, run := range runs {
		low, high = min(low, run.Value), max(high, run.Value)
		e.page = appendPlainText(e.page, []byte(run.Value))
	}
	chunk.meta.Statistics.MinValue, chunk.meta.Statistics.MaxValue = []byte(low), []byte(high)
	encodeRuns(e, runs)
}

// IntegerRuns is TextRuns for 64-bit integers.
func (e *RowGroupEncoder) IntegerRuns(name string, runs []Run[int64]) {
	e.integerRuns(leafElement(name, pq.Int64), runs)
}

// TimestampRuns is TextRuns for instants, in microseconds since 1970.
func (e *RowGroupEncoder) TimestampRuns(name string, runs []Run[int64]) {
	element := leafElement(name, pq.Int64)
	element.ConvertedType = thrift.New(deprecated.TimestampMicros)
	element.LogicalType.Value = &pq.TimestampType{
		IsAdjustedToUTC: true,
		Unit:            pq.TimeUnit{Value: &pq.MicroSeconds{}},
	}
	e.integerRuns(element, runs)
}

func (e *RowGroupEncoder) integerRuns(element pq.SchemaElement, runs []Run[int64]) {
	chunk := e.startColumn(element)
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	e.page = e.page[:0]
	for _, run := range runs {
		low, high = min(low, run.Value), max(high, run.Value)
		e.page = binary.LittleEndian.AppendUint64(e.page, uint64(run.Value))
	}
	chunk.setBounds(low, high)
	encodeRuns(e, runs)
}

// encodeRuns writes the dictionary in e.page, which has an entry for each run, and a page that repeats each entry.
func encodeRuns[T any](e *RowGroupEncoder, runs []Run[T]) {
	e.dictionaryPage(len(runs))
	e.startFullPage()
	width := indexWidth(len(runs))
	e.page = append(e.page, byte(width))
	for i, run := range runs {
		e.page = appendRun(e.page, run.Rows, uint32(i), width)
	}
	e.dataPage(e.rows, pq.RLEDictionary)
}

func (e *RowGroupEncoder) startColumn(element pq.SchemaElement) *columnChunk {
	e.columns = append(e.columns, columnChunk{element, pq.ColumnMetaData{
		Type:         element.Type.V,
		Encoding:     []pq.Encoding{pq.RLE},
		PathInSchema: []string{element.Name},
		Codec:        pq.Snappy,
		NumValues:    int64(e.rows),
	}})
	return &e.columns[len(e.columns)-1]
}

// startPage begins a data page with its definition levels.
func (e *RowGroupEncoder) startPage(levels []byte) {
	e.page = append(e.page[:0], 0, 0, 0, 0)
	e.appendEncoded((&rle.Encoding{BitWidth: 1}).EncodeLevels(e.scratch, levels))
	binary.LittleEndian.PutUint32(e.page, uint32(len(e.page)-4))
}

// startFullPage begins a data page that has a value for every row of the row group.
func (e *RowGroupEncoder) startFullPage() {
	e.page = appendRun(append(e.page[:0], 0, 0, 0, 0), e.rows, 1, 1)
	binary.LittleEndian.PutUint32(e.page, uint32(len(e.page)-4))
}

func (e *RowGroupEncoder) appendEncoded(encoded []byte, err error) {
	e.page, e.scratch, e.err = append(e.page, encoded...), encoded, errors.Join(e.err, err)
}

// Offsets are counted from the file's start as if the row group came first, so that none is zero, which means absent.
func (e *RowGroupEncoder) offset() int64 { return int64(len(textMagic) + len(e.pages)) }

func (e *RowGroupEncoder) dictionaryPage(values int) {
	e.columns[len(e.columns)-1].meta.DictionaryPageOffset = e.offset()
	e.finishPage(pq.Plain, pq.PageHeader{
		Type:                 pq.DictionaryPage,
		DictionaryPageHeader: thrift.New(pq.DictionaryPageHeader{NumValues: int32(values), Encoding: pq.Plain}),
	})
}

func (e *RowGroupEncoder) dataPage(rows int, encoding pq.Encoding) {
	if meta := &e.columns[len(e.columns)-1].meta; meta.DataPageOffset == 0 {
		meta.DataPageOffset = e.offset()
	}
	e.finishPage(encoding, pq.PageHeader{
		Type: pq.DataPage,
		DataPageHeader: thrift.New(pq.DataPageHeader{
			NumValues:               int32(rows),
			Encoding:                encoding,
			DefinitionLevelEncoding: pq.RLE,
			RepetitionLevelEncoding: pq.RLE,
		}),
	})
}

func (e *RowGroupEncoder) finishPage(encoding pq.Encoding, header pq.PageHeader) {
	e.compressed = s2.EncodeSnappy(e.compressed[:cap(e.compressed)], e.page)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.page)), int32(len(e.compressed))
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	e.err = errors.Join(e.err, err)
	e.pages = append(append(e.pages, encoded...), e.compressed...)

	meta := &e.columns[len(e.columns)-1].meta
	meta.TotalUncompressedSize += int64(len(encoded) + len(e.page))
	meta.TotalCompressedSize += int64(len(encoded) + len(e.compressed))
	if !slices.Contains(meta.Encoding, encoding) {
		meta.Encoding = append(meta.Encoding, encoding)
	}
}

func (c *columnChunk) setBounds(low, high int64) {
	c.meta.Statistics.MinValue = binary.LittleEndian.AppendUint64(nil, uint64(low))
	c.meta.Statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, uint64(high))
}

func indexWidth(values int) int { return max(1, bits.Len(uint(values-1))) }

// appendRun appends one run of Parquet's hybrid of run lengths and bit packing.
func appendRun(dst []byte, rows int, value uint32, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(rows)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

func appendPlainText(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}

func leafElement(name string, physical pq.Type) pq.SchemaElement {
	return pq.SchemaElement{Name: name, Type: thrift.New(physical), RepetitionType: thrift.New(pq.Optional)}
}

func textElement(name string) pq.SchemaElement {
	element := leafElement(name, pq.ByteArray)
	element.ConvertedType = thrift.New(deprecated.UTF8)
	element.LogicalType.Value = &pq.StringType{}
	return element
}
