package decode

import (
	"bytes"
	"slices"
)

// body is what is known of a table so far: its header, and the shape of its rows. Its methods say how a line differs
// from those rows. Any one difference is only a sign, and the finders decide how many signs a role needs.
type body struct {
	lines       *lookahead
	options     Options
	fixedLength bool // every row has as many cells as the header; sheets leave out those that are empty
	isList      bool // the table before this one ended at a row, so this one may have no header

	header  record
	first   *record // the line below the header, if there is one
	width   int     // up to the header's last name
	periods int     // columns that are named for one
	shape   shape

	rows          int64
	sampledRows   int64 // that sampleAhead learned from
	loneRows      bool  // a row has had only one cell filled
	fewAmountRows bool  // a row has had only a few amounts
	sampledAhead  bool
	hasSections   bool // sampleAhead saw a total or a heading above further rows
}

// newBody starts on the table whose first line comes next. It consumes that line if it is the header.
func newBody(lines *lookahead, options Options, fixedLength bool) *body {
	b := &body{lines: lines, options: options, fixedLength: fixedLength}
	first := lines.peek(0)
	if options.NoHeader {
		b.header, b.width = record{cells: make([][]byte, len(first.cells))}, len(first.cells)
		for i := 1; i < sampleRecords && (options.ShortRows || !fixedLength) && lines.peek(i) != nil; i++ {
			b.width = max(b.width, len(lines.peek(i).cells))
		}
		if options.ShortRows {
			b.header.cells = make([][]byte, b.width)
		}
	} else {
		b.header = *first
		_, _ = lines.next() // it has been peeked at, so this cannot fail
	}
	for i, name := range b.header.cells {
		if isFilled(name) {
			b.width = i + 1
		}
		b.periods += oneIf(isPeriod(name))
	}
	b.shape = make(shape, min(max(b.width, len(b.header.cells)), maxFields))
	if r := lines.peek(0); r != nil {
		b.first = new(*r)
	}
	return b
}

// learn takes a row that stood out from the others as an example, so that later rows like it do not.
func (b *body) learn(r *record) {
	if r.fault != "" || !b.hasRowsLength(r) {
		return
	}
	b.shape.learn(r, rowGapWeight)
	b.loneRows = b.loneRows || r.filled() == 1
	b.fewAmountRows = b.fewAmountRows || b.hasOnlyFewAmounts(r)
}

// compare says how a record differs from the rows.
func (b *body) compare(r *record) comparison {
	b.sampleAhead()
	return b.shape.compare(r)
}

// sampleAhead learns the shape of the rows from those further down, if there have been too few above.
func (b *body) sampleAhead() {
	if b.sampledAhead || b.rows >= shapeSamples {
		return
	}
	b.sampledAhead = true
	var examples []*record
	divided := false
	for r := range b.lines.ahead(sampleRecords) {
		if r.isNames() && (b.shape.valueColumns() > 0 || slices.ContainsFunc(examples, (*record).hasValue)) {
			break
		}
		if label, _ := findLabel(r); label != noLabel || r.afterBlank && r.filled() == 1 {
			divided = true
		} else if r.fault == "" && b.hasRowsLength(r) && r.filled() > 1 && !isRule(r) && !b.repeatsHeader(r) && !b.isSummary(r) {
			examples, b.hasSections = append(examples, r), divided
		}
	}
	hasValues, start := b.shape.valueColumns() > 0 || b.valuesFollow(), b.startOfRows(examples)
	for _, r := range examples {
		if hasValues && !r.hasValue() || b.startsUnlikeRows(r) && r.filled() < b.width {
			continue
		}
		weight := peekedGapWeight
		if !isFilled(r.cells[0]) && !isFilled(r.cell(start)) {
			weight = 0 // it may be a subtotal without a label
		}
		b.shape.learn(r, weight)
		b.sampledRows++
	}
}

// margin counts the columns without a name at the table's left.
func (b *body) margin() int { return max(b.header.first(), 0) }

// startOfRows returns the column after the margin if most of some rows start there, or else the first.
func (b *body) startOfRows(rows []*record) int {
	starting := 0
	for _, r := range rows {
		starting += oneIf(r.first() == b.margin())
	}
	if 2*starting > len(rows) {
		return b.margin()
	}
	return 0
}

// isSummary reports whether a record starts with a caption such as "Balance:", which the first row does not.
func (b *body) isSummary(r *record) bool {
	return hasCaption(*r) && b.first != nil && !hasCaption(*b.first)
}

// sampledShape returns the shape that sampleAhead would give the rows, and how many rows show it. It changes nothing.
func (b *body) sampledShape() (shape, int64) {
	copied := *b
	copied.shape = slices.Clone(b.shape)
	copied.sampleAhead()
	return copied.shape, copied.rows + copied.sampledRows
}

// valuesFollow reports whether one of the next few lines has an amount or a date.
func (b *body) valuesFollow() bool {
	const few = 4 // a header has no more lines
	for r := range b.lines.ahead(few) {
		if r.hasValue() {
			return true
		}
	}
	return false
}

func (b *body) hasRowsLength(r *record) bool {
	n := len(r.cells)
	return !b.fixedLength || (n >= b.width || b.options.ShortRows) &&
		(n <= len(b.header.cells) || n == len(b.header.cells)+1 && r.cells[n-1] == nil)
}

// isWider reports whether a record fills more cells than the table has columns. A header may be padded to the width of
// another table in its file, so columns without a name count only once a row has filled them.
func (b *body) isWider(r *record) bool {
	width := len(b.shape)
	for width > b.width && b.shape[width-1].samples == 0 {
		width--
	}
	return r.filled() > width
}

// lacksCells reports whether a record is without something that every row has.
func (b *body) lacksCells(r *record) bool { return !b.hasRowsLength(r) || b.compare(r).gaps > 0 }

func (b *body) isSparse(r *record) bool { return r.filled() <= max(b.width/2, 1) }

func (b *body) hasOtherShape(r *record) bool { return !b.hasRowsLength(r) || b.startsUnlikeRows(r) }

// startsUnlikeRows reports whether a record starts with what no row does.
func (b *body) startsUnlikeRows(r *record) bool {
	at := r.first()
	return kindOf(r.cells[at]) == words && b.holdsNoWords(at) || isRemark(r)
}

// holdsNoWords reports whether the rows have values at a position, or leave it as a margin for headings and totals.
func (b *body) holdsNoWords(i int) bool {
	k := b.shape.column(i).kind
	return k.isValue() || k == gap && !b.options.NoHeader && i < b.header.first() && b.shape.valueColumns() > 0
}

// isNameless reports whether a record has only amounts, where a row starts with what it is about.
func (b *body) isNameless(r *record) bool {
	c := b.compare(r)
	return c.texts() == 0 && (c.firstGap < c.firstAmount || b.hasOnlyFewAmounts(r))
}

// hasOnlyFewAmounts reports whether a record has only a few amounts, and no row has been like that. In a ledger,
// where accounts and
// their entries fill different columns, no single gap is a sign.
func (b *body) hasOnlyFewAmounts(r *record) bool {
	if b.fewAmountRows || isFilled(r.cells[0]) {
		return false
	}
	amounts := 0
	for i, cell := range r.cells {
		if isGap(cell) {
			continue
		} else if k := b.shape.column(i).kind; k == words || k == date {
			return false
		}
		amounts++
	}
	return 2*amounts < b.width
}

func (b *body) isRowLike(r *record) bool {
	label, _ := findLabel(r)
	return b.hasRowsLength(r) && r.filled() >= min(2, b.width) && label == noLabel && !b.startsUnlikeRows(r) && !isRule(r) &&
		(b.shape.valueColumns() == 0 || b.shape.compare(r).sameKinds > 0)
}

// isCrosstab reports whether most of the table's columns of values are named for periods.
func (b *body) isCrosstab() bool { return b.periods > 1 && b.periods > b.shape.valueColumns()/2 }

func (b *body) repeatsHeader(r *record) bool {
	for i := range max(len(r.cells), b.width) {
		// Files that were joined each bring their byte-order mark.
		if !bytes.EqualFold(bytes.Trim(r.cell(i), "\uFEFF\" \t"), bytes.TrimSpace(b.header.cell(i))) {
			return false
		}
	}
	return b.width > 1 && slices.ContainsFunc(r.cells, func(cell []byte) bool { return kindOf(cell) == words })
}

// hasOtherDelimiter reports whether a cell is a whole row, as when files of two dialects were joined.
func (b *body) hasOtherDelimiter(cell []byte) bool {
	for _, delimiter := range usualDelimiters {
		if bytes.Count(cell, []byte(delimiter))-bytes.Count(cell, []byte(delimiter+" ")) == b.width-1 {
			return !remark.Match(cell)
		}
	}
	return false
}

// isFilledBelow reports whether any of the first rows has something at a position.
func (b *body) isFilledBelow(position int) bool {
	for r := range b.lines.ahead(sampleRecords) {
		if r.place > b.first.place && r.isNames() && b.first.hasValue() {
			break // it may head another table; a row that fills the column later still gets it
		}
		if isFilled(r.cell(position)) && r.filled() > 1 && labelOf(r.cell(position)) == noLabel {
			return true
		}
	}
	return false
}
