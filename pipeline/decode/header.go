package decode

import (
	"bytes"
	"slices"
	"strconv"

	"tarn/pipeline/spelling"
)

// sampleRecords is how far down a header is looked for.
const sampleRecords = 40

// sampleOf returns the first records that are not blank.
func sampleOf(next records, options Options) ([]record, error) {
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
	} else if at := afterDescriptions(sample); at > 0 {
		return at
	}
	for i, r := range sample {
		if i > 0 && endsTitle(sample[:i], r, sample[i+1:], options) {
			return i
		}
		if !isTitle(r, width) && !isComment(r) && !isDetail(r) && !isCaptions(r, width) || isTable(r, sample[i+1:]) {
			break
		}
	}
	return 0
}

// afterDescriptions returns the position of a header below lines that describe each of its columns, such as
// "Unit:,Percent,Index", or 0. They are as wide as the table, so only their labels tell them from rows.
func afterDescriptions(sample []record) int {
	const fewest = 2
	at := 1
	for at < len(sample) && hasCaption(sample[at]) {
		at++
	}
	if at > fewest && at+1 < len(sample) && sample[at].isNames() && kindOf(sample[at+1].cell(0)).isValue() &&
		sample[at].filled() >= sample[at+1].filled() {
		return at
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
func isDetail(r record) bool { return r.filled() == 2 && hasCaption(r) }

func hasCaption(r record) bool {
	return bytes.HasSuffix(bytes.TrimSpace(r.cells[r.first()]), []byte{':'})
}

// isCaptions reports whether a record has only details such as "Account: 123", and fewer than a table has columns.
func isCaptions(r record, width int) bool {
	return r.filled() < width && !slices.ContainsFunc(r.cells, func(cell []byte) bool {
		return isFilled(cell) && !caption.Match(cell)
	})
}

// isTable reports whether a record heads rows of its own, and is then no title, however narrow. Details of an export
// look much like that, but their values are of mixed kinds.
func isTable(header record, below []record) bool {
	if !header.isNames() || isDetail(header) || slices.ContainsFunc(header.cells[header.first():][:header.filled()], isGap) {
		return false
	}
	var first *record
	for i := range below {
		switch r := &below[i]; {
		case r.apart || isDetail(*r) || r.filled() > header.filled():
			return false
		case !r.hasValue(): // units or a heading
		case first != nil:
			return sharesForm(first, r)
		default:
			first = r
		}
	}
	return false
}

// sharesForm reports whether two records have values in one column that are written alike: two dates, two whole numbers
// or two fractions.
func sharesForm(a, b *record) bool {
	for i, cell := range a.cells {
		k, other := kindOf(cell), b.cell(i)
		if k.isValue() && k == kindOf(other) && bytes.ContainsAny(cell, ".,") == bytes.ContainsAny(other, ".,") {
			return true
		}
	}
	return false
}

// endsTitle reports whether a table starts with a record, and what is above that is only its title.
func endsTitle(above []record, first record, below []record, options Options) bool {
	const rowsCompared = 3
	if isTable(first, below) {
		if end := slices.IndexFunc(below, func(r record) bool { return r.apart }); end >= 0 {
			below = below[:end] // another table may follow it
		}
	}
	width := first.filled()
	if width < 2 || isComment(first) && len(below) > 0 && below[0].isNames() || isDetail(first) ||
		slices.ContainsFunc(below[:min(len(below), rowsCompared)], func(r record) bool {
			return r.filled() > max(width+1, len(first.cells)) || r.filled() > width+1 && r.isNames()
		}) {
		return false
	}
	overValues := slices.ContainsFunc(below, func(r record) bool { return r.hasValue() })
	widest, last := 1, above[len(above)-1]
	for _, r := range above {
		// A header may start with a # too, so a comment must differ from the line below it in some way.
		comment := isComment(r) && (r.filled() != width || overValues && first.isNames())
		if !comment && !isRule(&r) && !isDetail(r) && !isCaptions(r, width) {
			widest = max(widest, r.filled())
		}
	}
	switch {
	case widest >= width || first.fault != "":
		return false
	case options.NoHeader || !first.isNames():
		// Only the rows below show that this is no further detail of the export.
		rival := func(r record) bool { return r.filled() > len(first.cells) || r.isNames() && r.filled() >= width }
		return widest == 1 && isPlainTitle(above, first) && len(below) > 0 && !below[0].apart &&
			!slices.ContainsFunc(below, rival)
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
	lines := len(sample) - at
	if !header.isNames() {
		lines = len(sample) // nothing shows that those above it are a title
	}
	return []int{
		header.matches(options),
		min(len(header.cells), 2),
		point(!slices.ContainsFunc(header.cells, hasStrayDelimiter)),
		grades * fitting / lines,
		point(at == 0 || header.isNames()),
		len(header.cells),
	}
}

func point(earned bool) int {
	if earned {
		return 1
	}
	return 0
}

// hasStrayDelimiter reports whether a name was split wrongly. Names hold commas, but no tab or single quote mark,
// and start with no delimiter.
func hasStrayDelimiter(name []byte) bool {
	name = bytes.TrimSpace(name)
	return bytes.IndexByte(name, '\t') >= 0 || bytes.IndexAny(name, ",;|") == 0 || bytes.Count(name, []byte{'"'}) == 1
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
	if header.isNumbering() && (below == nil || !below.isNumbering()) {
		return false
	}
	if below == nil { // dates may head the columns of an empty table, but not its first
		return kindOf(header.cell(0)) == date || slices.ContainsFunc(header.cells, func(cell []byte) bool {
			return kindOf(cell) == amount && !isYear(cell)
		})
	}
	like, years := 0, 0
	for i, cell := range header.cells {
		switch k, column := kindOf(cell), rows.column(i); {
		case k == gap:
		case isYear(cell):
			years++
			if isYear(below.cell(i)) && header.filled() > 1 && years == 1 && !isYear(header.cell(i+1)) {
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

// isNumbering reports whether all the amounts of a record count up by one, as in a header such as team,0,1,2.
func (r *record) isNumbering() bool {
	const fewest = 3
	var numbers []int
	for _, cell := range r.cells {
		if n, err := strconv.Atoi(string(cell)); err == nil && (numbers == nil || n == numbers[0]+len(numbers)) {
			numbers = append(numbers, n)
		} else if kindOf(cell).isValue() {
			return false
		}
	}
	return len(numbers) >= fewest
}
