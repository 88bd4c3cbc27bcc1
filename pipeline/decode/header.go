package decode

import (
	"bytes"
	"slices"

	"tarn/pipeline/spelling"
)

// sampleRecords is how far down a header is looked for.
const sampleRecords = 40

// sampleOf returns the first records that are not blank.
func sampleOf(next func(*record) (bool, error), options Options) ([]record, error) {
	lines := lookahead{read: next}
	sample := lines.sample(options)
	return sample, lines.err
}

// sample peeks at the first records. It stops at once if the first is clearly the header.
func (l *lookahead) sample(options Options) []record {
	if first := l.peek(0); first != nil && (first.filled() < len(first.cells) || first.matches(options) < 2 ||
		!first.isExpected(options)) {
		l.peek(sampleRecords - 1)
	}
	return l.queue
}

// findHeader returns the position of the table's first line, in a sample that is not empty. Titles, notes and export
// details may stand above it. Where that is not clear, it is the first record, and the rows that do not fit are reported.
func findHeader(sample []record, options Options) int {
	if options.SkipRows > 0 {
		return 0
	}
	best, width := 0, 0
	for i, r := range sample {
		if r.matches(options) > sample[best].matches(options) {
			best = i
		}
		width = max(width, r.filled())
	}
	if sample[best].isExpected(options) && !options.NoHeader {
		return best
	}
	for i, r := range sample {
		if i > 0 && endsTitle(sample[:i], r, sample[i+1:], options) {
			return i
		}
		if !isTitle(r, width) && !isComment(r) && !isDetail(r) || isTable(sample[:i+1]) {
			break
		}
	}
	return 0
}

// The most of a table's width that a line above it fills, if it has values and if it has only names.
const (
	widestDetails = 0.75
	widestTitle   = 0.5
)

// isTitle reports whether a record is narrow enough to stand above a table of some width.
func isTitle(r record, width int) bool {
	if r.filled() > 2 && r.isNames() {
		return float64(r.filled()) <= widestTitle*float64(width)
	}
	return float64(r.filled()) <= widestDetails*float64(width)
}

func isComment(r record) bool { return remark.Match(r.cells[r.first()]) || isRule(&r) }

// isDetail reports whether a record is a label with its value, such as "Account:,123".
func isDetail(r record) bool {
	return r.filled() == 2 && bytes.HasSuffix(bytes.TrimSpace(r.cells[r.first()]), []byte{':'})
}

// isTable reports whether some records end with a header and its rows, which are then no title, however narrow. The
// summary above a statement has a few rows too, but they start with words.
func isTable(records []record) bool {
	const fewestRows, fewestNamedRows = 2, 6
	last, named := records[len(records)-1], false
	for i, r := range slices.Backward(records) {
		if rows := len(records) - 1 - i; r.isNames() {
			return r.filled() >= last.filled() && (rows >= fewestNamedRows || rows >= fewestRows && !named)
		} else if r.apart || !r.hasValue() || isDetail(r) {
			return false
		}
		named = named || !kindOf(r.cells[r.first()]).isValue()
	}
	return false
}

// endsTitle reports whether a table starts with a record, and what is above that is only its title.
func endsTitle(above []record, first record, below []record, options Options) bool {
	const rowsCompared = 3
	width := first.filled()
	if width < 2 || isComment(first) && len(below) > 0 && below[0].isNames() || isDetail(first) ||
		slices.ContainsFunc(below[:min(len(below), rowsCompared)], func(r record) bool {
			return r.filled() > max(width+1, len(first.cells)) || r.filled() > width+1 && r.isNames()
		}) {
		return false
	}
	widest := 0
	for _, r := range above {
		if isDetail(r) && width == 2 || isComment(r) && (len(r.cells) != len(first.cells) || r.filled() < width) || isRule(&r) {
			widest = max(widest, 1)
		} else {
			widest = max(widest, r.filled())
		}
	}
	last := above[len(above)-1]
	overValues := slices.ContainsFunc(below, func(r record) bool { return r.hasValue() })
	switch {
	case widest >= width || first.fault != "":
		return false
	case options.NoHeader || !first.isNames():
		// Only the rows below show that this is no further detail of the export.
		return widest == 1 && isPlainTitle(above, first) && len(below) > 0 && !below[0].apart &&
			!slices.ContainsFunc(below, func(r record) bool { return r.filled() > len(first.cells) || r.isNames() && r.filled() >= width })
	case slices.ContainsFunc(below[:min(len(below), rowsCompared)], func(r record) bool { return r.filled() > width+1 }):
		return false
	case first.apart:
		return true
	case len(above) == 1 && len(last.cells) == width && last.filled() == width-1 && !isFilled(last.cells[0]):
		return false // a header whose first column has no name
	case widest == 1:
		return width > 2 || overValues || len(below) > 0 && isPlainTitle(above, first)
	}
	return overValues && (widest <= 2 || float64(widest) <= widestTitle*float64(width))
}

// isPlainTitle reports whether lines of one cell are a title, rather than the header of a table with one named column.
func isPlainTitle(above []record, first record) bool {
	top := above[0]
	phrase := bytes.Contains(bytes.TrimSpace(top.cells[top.first()]), []byte{' '})
	unquotedComma := bytes.HasPrefix(first.cell(1), []byte{' '}) // Lee, Ann
	return isComment(top) || first.apart || !unquotedComma && (phrase || len(top.cells) < len(first.cells))
}

// tableScore ranks the tables that different delimiters give. Scores are compared in order.
func tableScore(sample []record, options Options) []int {
	const grades = 4 // of the share of rows that fit, so that a footer or a bad row changes nothing
	if len(sample) == 0 {
		return nil
	}
	at := findHeader(sample, options)
	header, fitting := sample[at], 0
	for _, r := range sample[at:] {
		if r.fault == "" && len(r.cells) >= len(header.cells) && r.filled() <= len(header.cells) {
			fitting++
		}
	}
	clean := 1
	if slices.ContainsFunc(header.cells, hasStrayDelimiter) {
		clean = 0
	}
	return []int{
		header.matches(options), min(len(header.cells), 2), clean, grades * fitting / len(sample[at:]), len(header.cells),
	}
}

// hasStrayDelimiter reports whether a name was split wrongly. Names hold commas, but no tabs, and start with neither.
func hasStrayDelimiter(name []byte) bool {
	name = bytes.TrimSpace(name)
	return bytes.IndexByte(name, '\t') >= 0 || bytes.IndexAny(name, ",;") == 0
}

// matches counts the cells that name an expected field.
func (r *record) matches(options Options) int {
	if len(options.Expected) == 0 {
		return 0
	}
	n := 0
	for _, cell := range r.cells {
		if options.Expected[spelling.Fold(string(cell))] {
			n++
		}
	}
	return n
}

// isExpected reports whether the record names most of the expected fields.
func (r *record) isExpected(options Options) bool {
	return r.matches(options) > len(options.Expected)/2
}

// isNames reports whether the record could be a header: years may name columns, but other numbers and dates do not.
func (r *record) isNames() bool {
	years := 0
	for _, cell := range r.cells {
		if isYear(cell) {
			years++
		} else if kindOf(cell).isValue() {
			return false
		}
	}
	return r.fault == "" && years != 1 && r.filled() > 1
}

// repeatsName reports whether two neighbouring cells say the same, which the names of a header do not.
func (r *record) repeatsName() bool {
	for i := 1; i < len(r.cells); i++ {
		if isFilled(r.cells[i]) && bytes.Equal(r.cells[i], r.cells[i-1]) {
			return true
		}
	}
	return false
}

// isRow reports whether a supposed header is a row: it has amounts or dates like those below it, and no words above any.
// Years head columns, unless there is one, and the rows have years there too.
func isRow(header *record, rows shape, below *record) bool {
	like, years := 0, 0
	for i, cell := range header.cells {
		switch k, column := kindOf(cell), rows.column(i); {
		case k == gap:
		case isYear(cell):
			years++
			if below != nil && isYear(below.cell(i)) && header.filled() > 1 && years == 1 && !isYear(header.cell(i+1)) {
				like++
			}
		case k == column.kind && k.isValue():
			like++
		case column.kind.isValue() && (k != code || like == 0):
			return false
		}
	}
	return like > 0
}
