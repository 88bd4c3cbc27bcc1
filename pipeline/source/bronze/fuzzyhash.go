package bronze

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	parquetgo "github.com/parquet-go/parquet-go"
	parquetformat "github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"tarn/pipeline/source/decode"
	"tarn/pipeline/source/parse"
)

// A spreadsheet reformats dates and numbers when it saves a file, and a Parquet writer changes every byte. A fuzzy
// hash stays the same through that, and is cheap to compute while a file is read. It only picks the files to compare
// in full.

// fuzzyRecords is how many records go into a file's fuzzy hash. More would slow the loading of every file.
const fuzzyRecords = 2000

// fuzzyStride says that only every nth record of a large file is inspected.
const fuzzyStride = 16

// tinyRecords is the size up to which a file is hashed with looseHash, because character counts would collide too
// often.
const tinyRecords = 4

// A fuzzyHasher computes the fuzzy hash and the date range of a text file or a sheet.
type fuzzyHasher struct {
	hashes, counts recordSum
	records        int64
	dates          []string // of the records that isDateSample picks; "" where there is none
	last           []byte   // of a large file, one of the last
}

func (l *fuzzyHasher) add(r decode.Record) {
	l.records = r.Mark.Records
	if l.records == 1 {
		l.hashes, l.counts, l.dates = recordSum{}, recordSum{}, l.dates[:0]
	}
	if isDateSample(l.records) {
		l.dates = append(l.dates, firstDate(r.Text))
	}
	if l.records <= tinyRecords {
		l.hashes.add(r.Text, looseHash)
	}
	if l.records <= fuzzyRecords {
		l.counts.add(r.Text, countCharacters)
	}
	l.last = append(l.last[:0], r.Text...)
}

// isDateSample picks the records that show a file's days. The first and the last would do only in a sorted file.
func isDateSample(record int64) bool {
	switch record {
	case 1, 4, 16, 64, 256, 1024:
		return true
	}
	return record%fuzzyRecords == 0
}

// digest is for Fingerprint.FuzzyHash. Of a file whose rows are numbered, it leaves the numbers out.
func (l *fuzzyHasher) digest(numbered bool) uint32 {
	sum := l.counts
	if l.records <= tinyRecords {
		sum = l.hashes
	}
	if numbered {
		return uint32(sum.unnumbered)
	}
	return uint32(sum.whole)
}

// A dateRange is a first and a last day, counted from 1970. It is zero if there are none.
type dateRange [2]int32

const secondsPerDay = 24 * 60 * 60

func (p dateRange) length() int64 { return int64(p[1]-p[0]) + 1 }

// with returns the range widened to have a day.
func (p dateRange) with(day int32) dateRange {
	if p == (dateRange{}) {
		return dateRange{day, day}
	}
	return dateRange{min(p[0], day), max(p[1], day)}
}

func (p dateRange) meets(other dateRange) bool {
	return p != dateRange{} && other != dateRange{} && p[0] <= other[1] && other[0] <= p[1]
}

// overlaps reports whether two periods have more than a day in common.
func (p dateRange) overlaps(other dateRange) bool { return min(p[1], other[1]) > max(p[0], other[0]) }

const (
	monthPattern   = `(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*`
	ordinalPattern = `\d\d?(?:st|nd|rd|th)?`
)

var (
	// datePattern finds the forms of a date that parse.ReadTime reads, except the one that is a bare number.
	datePattern = regexp.MustCompile(`\b(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|` +
		ordinalPattern + `[-/. ]? ?` + monthPattern + `[-/., ] ?\d{2,4}|` +
		monthPattern + `[-/. ] ?` + ordinalPattern + `[-/, ] ?\d{2,4})`)
	leadingDate = regexp.MustCompile("^" + datePattern.String())
)

// firstDate returns the first date in a record, or "". A bare number such as 20260314 may be an id, so it counts only
// if the record has no other date.
func firstDate(record []byte) string {
	const maxBytes = 4096
	var bare string
	for rest := record[:min(len(record), maxBytes)]; len(rest) > 0; {
		word := leadingWord(rest)
		if mayStartDate(word, rest[len(word):]) {
			if date := leadingDate.Find(rest); date != nil {
				if text := string(date); parse.IsTime(text) {
					return text
				}
				word = date
			}
		} else if bare == "" && isBareDate(word) {
			bare = string(word)
		}
		rest = rest[max(len(word), 1):]
	}
	return bare
}

// leadingWord returns the letters, digits and underscores that text starts with.
func leadingWord(text []byte) []byte {
	for i, c := range text {
		if !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'z') && c != '_' {
			return text[:i]
		}
	}
	return text
}

// mayStartDate rules out most words, since to try the pattern at each is the greatest cost of loading a small file.
func mayStartDate(word, after []byte) bool {
	digits := 0
	for digits < len(word) && isDigit(word[digits]) {
		digits++
	}
	switch {
	case digits == 0:
		const months = "jan feb mar apr may jun jul aug sep oct nov dec"
		return len(word) >= 3 && strings.Contains(months, string([]byte{word[0] | 0x20, word[1] | 0x20, word[2] | 0x20}))
	case digits < len(word):
		return digits <= 2
	}
	return digits <= 4 && len(after) > 0 && strings.IndexByte("-/. ", after[0]) >= 0
}

func isBareDate(word []byte) bool {
	return len(word) == len("20260314") && (string(word[:2]) == "19" || string(word[:2]) == "20") &&
		isNumber(string(word)) && parse.IsTime(string(word))
}

// days returns the date range of the inspected records. If either the day or the month may come first, it uses the
// source's usual order, or else the order that gives the shorter range.
func (l *fuzzyHasher) days(usual func() parse.DateOrder) dateRange {
	if len(l.dates) == 0 {
		return dateRange{}
	}
	l.dates = append(l.dates, firstDate(l.last))
	dated := slices.DeleteFunc(slices.Clone(l.dates), func(date string) bool { return date == "" })
	if l.dates[0] == "" && !mostOf(int64(len(dated)), int64(len(l.dates))) { // only a remark here and there has one
		return dateRange{}
	}
	a, b := dateRangeOf(dated, parse.DayFirst), dateRangeOf(dated, parse.MonthFirst)
	if a == b || a == (dateRange{}) || b == (dateRange{}) {
		return cmp.Or(a, b)
	}
	if order := usual(); order == parse.MonthFirst || order != parse.DayFirst && b.length() < a.length() {
		return b
	}
	return a
}

// dateRangeOf is zero if a date cannot be read.
func dateRangeOf(dates []string, order parse.DateOrder) (p dateRange) {
	for _, date := range dates {
		t, err := parse.ReadTime(date, order)
		if err != nil {
			return dateRange{}
		}
		p = p.with(int32(t.Unix() / secondsPerDay))
	}
	return p
}

// parquetFingerprint takes a Parquet file's fuzzy hash from the least and the greatest value of each column, and its days
// from the first column of dates or times. Both are in its footer.
func parquetFingerprint(file *parquetgo.File) (f Fingerprint) {
	defer func() { _ = recover() }() // the library panics on malformed bounds, without which a file is still sound
	var bounds []byte
	for i, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		columnType := leaf.Node.Type()
		least, greatest := boundsOf(file, i, columnType)
		bounds = greatest.AppendBytes(least.AppendBytes(bounds[:0]))
		f.FuzzyHash += uint32(xxh3.Hash(bounds))
		if perDay := unitsPerDay(columnType); perDay > 0 && f.Days == (dateRange{}) {
			f.Days = dateRange{int32(least.Int64() / perDay), int32(greatest.Int64() / perDay)}
		}
	}
	return f
}

func boundsOf(file *parquetgo.File, column int, columnType parquetgo.Type) (least, greatest parquetgo.Value) {
	for _, group := range file.RowGroups() {
		chunk, inFile := group.ColumnChunks()[column].(*parquetgo.FileColumnChunk)
		if !inFile {
			continue
		}
		low, high, ok := chunk.Bounds()
		if ok && (least.IsNull() || columnType.Compare(low, least) < 0) {
			least = low
		}
		if ok && (greatest.IsNull() || columnType.Compare(high, greatest) > 0) {
			greatest = high
		}
	}
	return least, greatest
}

// unitsPerDay is 0 for a type that is neither a date nor a timestamp.
func unitsPerDay(t parquetgo.Type) int64 {
	const day = secondsPerDay * time.Second
	if logical := t.LogicalType(); logical != nil {
		switch value := logical.Value.(type) {
		case *parquetformat.DateType:
			return 1
		case *parquetformat.TimestampType:
			return int64(day / value.Unit.Value.Duration())
		}
	}
	return 0
}
