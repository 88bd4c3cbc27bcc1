package decode

import (
	"bytes"
	"slices"
)

// sampleRecords is how far down a header is looked for.
const sampleRecords = 40

// sampleOf returns the first records that are not blank.
func sampleOf(next records, options Options) ([]record, error) {
	lines := lookahead{read: next}
	lines.sample(options)
	return lines.queue, lines.err
}

// sample peeks at the first records. It stops at once if the first is clearly the header.
func (l *lookahead) sample(options Options) {
	if first := l.peek(0); first != nil && (first.filled() < len(first.cells) ||
		first.matches(options) <= max(1, len(options.Expected)/2)) {
		l.peek(sampleRecords - 1)
	}
}

// findHeader returns the position of the table's first line, in a sample that is not empty. The first rule that holds
// decides:
//
//   - It is the line that names most of the columns that the source declares.
//   - It is the line of names below a title that says the same in each of its cells.
//   - It is the line of names below lines that describe each column, such as "Unit:,Percent,Index".
//   - It is the first line that is as wide as the rows, if only titles, comments and export details are above it.
//   - It is the first line that names every column of the rows below it, if the first line is too narrow for that.
//   - Otherwise it is the first line, and the rows that do not fit it are reported.
func findHeader(sample []record, options Options) int {
	if options.SkipRows > 0 || len(sample) == 1 {
		return 0
	}
	best := 0
	for i, r := range sample {
		if r.matches(options) > sample[best].matches(options) {
			best = i
		}
	}
	if sample[best].isExpected(options) && !options.NoHeader {
		return best
	} else if at := belowSpreadTitle(sample, options); at > 0 {
		return at
	}
	return belowTitle(sample, options)
}

// belowSpreadTitle returns the position of a header below a title that says the same in each of its cells, as some
// programs write a merged cell, or 0. Such a line may be a header too, so the lower one must name amounts or dates.
func belowSpreadTitle(sample []record, options Options) int {
	if options.NoHeader || options.AllRows || !slices.ContainsFunc(sample, isSpread) {
		return 0
	}
	narrowed := slices.Clone(sample)
	for i, r := range sample {
		if isSpread(r) {
			narrowed[i].cells = r.cells[:r.first()+1]
		}
	}
	at := belowTitle(narrowed, options)
	if !slices.ContainsFunc(sample[:at], isSpread) || at+1 == len(sample) || !namesValues(sample[at], sample[at+1]) {
		return 0
	}
	return at
}

// isSpread reports whether a record has one text in several cells, and nothing else.
func isSpread(r record) bool {
	text := r.start()
	isOther := func(cell []byte) bool { return isFilled(cell) && !bytes.Equal(bytes.TrimSpace(cell), text) }
	return !slices.ContainsFunc(r.cells, isOther) && r.filled() > 1 && kindOf(text) != amount && !isRule(&r)
}

// namesValues reports whether a record has only names, or years where a row has none, and that row has values.
func namesValues(header, row record) bool {
	for i, cell := range header.cells {
		if kindOf(cell).isValue() && (!isYear(cell) || isYear(row.cell(i))) {
			return false
		}
	}
	return row.hasValue()
}

// belowTitle finds the table's first line by the form of the lines alone.
func belowTitle(sample []record, options Options) int {
	if at := afterDescriptions(sample); at > 0 {
		return at
	}
	width := 0
	for _, r := range sample {
		width = max(width, r.filled())
	}
	for i, r := range sample {
		if i > 0 && endsTitle(sample[:i], r, sample[i+1:], options) {
			return i
		}
		if !isTitle(r, width) && !isCommentOrRule(r) && !isDetail(r) && !isCaptions(r, width) || isTable(r, sample[i+1:]) {
			break
		}
	}
	return belowWideTitle(sample, width, options)
}

// belowWideTitle returns the position of a header below a title, some of whose lines are nearly as wide as the table, or
// 0. The top line has one cell, and no line down to the header heads rows or fills the width. The header does both, or
// names most columns of a full row right below it.
func belowWideTitle(sample []record, width int, options Options) int {
	if options.NoHeader || sample[0].filled() > 1 || width <= 2 {
		return 0
	}
	for i, r := range sample {
		headsRows, isFull := isTable(r, sample[i+1:]), r.filled() == width
		switch {
		case headsRows && isFull:
			return i
		case isFull && r.hasValue() && namesMostColumns(sample[i-1], width):
			return i - 1
		case headsRows || isFull:
			return 0
		}
	}
	return 0
}

func namesMostColumns(r record, width int) bool {
	return r.isNames() && !isDetail(r) && 2*r.filled() > width
}

// afterDescriptions returns the position of a header below lines that describe each of its columns, such as
// "Unit:,Percent,Index", or 0. They are as wide as the table, so only their labels tell them from rows.
func afterDescriptions(sample []record) int {
	const minCount = 2
	at := 1
	for at < len(sample) && hasCaption(sample[at]) {
		at++
	}
	if at <= minCount || at+1 >= len(sample) {
		return 0
	}
	header, row := sample[at], sample[at+1]
	if header.isNames() && header.filled() >= row.filled() && (kindOf(row.cell(0)).isValue() || isPointInTime(row.cell(0))) {
		return at
	}
	return 0
}

// The most of a table's width that a line above it fills, for a line with values and for a line of names.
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

// isCommentOrRule reports whether a record is a comment or a rule.
func isCommentOrRule(r record) bool { return isRemark(&r) || isRule(&r) }

// isDetail reports whether a record has labels with their values, such as "Account:,123" or "From:,May,To:,June". Some
// labels may lack a value, but a longer line of nothing but labels is a header.
func isDetail(r record) bool {
	if !hasCaption(r) {
		return false
	} else if r.filled() == 2 {
		return true
	}
	values := 0
	for i := r.first(); i < len(r.cells); i += 2 {
		label, value := r.cell(i), r.cell(i+1)
		if isCaption(value) || !isCaption(label) && (isFilled(label) || isFilled(value)) {
			return false
		}
		values += oneIf(isFilled(value))
	}
	return values > 0
}

func hasCaption(r record) bool { return isCaption(r.start()) }

func isCaption(cell []byte) bool { return bytes.HasSuffix(bytes.TrimSpace(cell), []byte{':'}) }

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
		case r.afterBlank || isDetail(*r) || r.filled() > header.filled():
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
		if end := slices.IndexFunc(below, func(r record) bool { return r.afterBlank }); end >= 0 {
			below = below[:end] // another table may follow it
		}
	}
	width := first.filled()
	if width < 2 || isCommentOrRule(first) && len(below) > 0 && below[0].isNames() || isDetail(first) ||
		slices.ContainsFunc(below[:min(len(below), rowsCompared)], func(r record) bool {
			return r.filled() > max(width+1, len(first.cells)) || r.filled() > width+1 && r.isNames()
		}) {
		return false
	}
	overValues := slices.ContainsFunc(below, func(r record) bool { return r.hasValue() })
	widest, last := 1, above[len(above)-1]
	for _, r := range above {
		// A header may start with a # too, so a comment must differ from the line below it in some way.
		comment := isCommentOrRule(r) && (r.filled() != width || overValues && first.isNames())
		if !comment && !isRule(&r) && !isDetail(r) && !isCaptions(r, width) {
			widest = max(widest, r.filled())
		}
	}
	switch {
	case widest >= width || first.fault != "":
		return false
	case options.NoHeader || !first.isNames() && !namesPeriods(first, below):
		// Only the rows below show that this is no further detail of the export.
		long := isLongList(first, below)
		competes := func(r record) bool {
			return r.filled() > len(first.cells) || !long && r.isNames() && r.filled() >= width
		}
		return widest == 1 && isPlainTitle(above, first) && len(below) > 0 && !below[0].afterBlank &&
			!slices.ContainsFunc(below, competes)
	case slices.ContainsFunc(below[:min(len(below), rowsCompared)], func(r record) bool { return namesTooFew(width, r) }):
		return false
	case first.afterBlank:
		return true
	case len(above) == 1 && len(last.cells) == width && last.filled() == width-1 && !isFilled(last.cells[0]):
		return false // a header whose first column has no name
	case widest == 1:
		return width > 2 || overValues || len(below) > 0 && isPlainTitle(above, first)
	}
	return overValues && (widest <= 2 || float64(widest) <= widestTitle*float64(width))
}

// namesTooFew reports whether so many names are too few for a row's header, which may leave some columns unnamed.
func namesTooFew(names int, row record) bool {
	return row.filled() > names+1 && float64(names) <= widestDetails*float64(row.filled())
}

// namesPeriods reports whether a record is a header such as "Name,2026-01-01,2026-01-08": its only values are dates, and
// the next record has amounts below them.
func namesPeriods(header record, below []record) bool {
	dates := 0
	for i, cell := range header.cells {
		k := kindOf(cell)
		if k == date && len(below) > 0 && kindOf(below[0].cell(i)) == amount {
			dates++
		} else if k.isValue() {
			return false
		}
	}
	return dates > 1
}

// isLongList reports whether more lines are written like a record than the details of an export would be.
func isLongList(first record, below []record) bool {
	return len(below) >= shapeSamples && !slices.ContainsFunc(below[:shapeSamples], func(r record) bool {
		return r.afterBlank || r.filled() != first.filled() || !sharesForm(&first, &r)
	})
}

// isPlainTitle reports whether lines of one cell are a title, rather than the header of a table with one named column.
func isPlainTitle(above []record, first record) bool {
	top := above[0]
	phrase := bytes.Contains(top.start(), []byte{' '})
	unquotedComma := bytes.HasPrefix(first.cell(1), []byte{' '}) // Lee, Ann
	return isCommentOrRule(top) || first.afterBlank || !unquotedComma && (phrase || len(top.cells) < len(first.cells))
}
