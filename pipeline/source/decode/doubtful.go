package decode

import (
	"bytes"
	"slices"
)

// The values of Options.DoubtfulLines.
const (
	KeepDoubtful = "keep"
	SkipDoubtful = "skip"
)

// How many cells an outlier must lack, and how many rows must have them, without a name in its first column and with one.
const (
	minUnnamedGaps, minUnnamedExamples = 2, 2
	minNamedGaps, minNamedExamples     = 3, 5
)

// doubtfulFinder recognises the lines that may be rows, or may be totals or headings. Loading such a line could double
// a sum, and leaving it out could lose a row, so Options.DoubtfulLines must decide. A line is doubtful in two cases:
//
//   - It lacks half or more of the cells that every row has, and stands where a heading or a summary would.
//   - It has one sign of a total or a heading, and a second that is too weak for the other finders.
type doubtfulFinder struct {
	body        *body
	pos         *position
	totals      *totalFinder
	hasHeadings bool // lone names head the sections
}

func (f *doubtfulFinder) isDoubtful(r *record) bool {
	switch {
	case f.body.options.DoubtfulLines == KeepDoubtful || r.fault != "" || !f.body.hasRowsLength(r):
		return false
	case f.fillsOtherColumns(r), f.isOutlierAtEdge(r), r.statesBalance() && f.body.isSparse(r):
		return true
	case r.isLoneName():
		f.hasHeadings = f.hasHeadings || f.pos.underHeader && f.headsSections()
		return f.hasHeadings
	}
	return f.mayBeTotal(r) || f.mayBeResult(r) || f.mayBeSubtotal(r) || f.mayBeBottomLine(r) ||
		f.mayBeSmallTotal(r) || f.mayBeStatistic(r) || f.mayBreakDownTotal(r) || f.mayBeBalance(r)
}

// isOutlierAtEdge reports whether a record lacks half or more of the cells that every row has, and is the first or the
// last of a block of rows. One that starts with a date, a number or a code is a row that is not complete yet. One that
// starts with a name may be too, so it must lack more, and more rows must show what it lacks.
func (f *doubtfulFinder) isOutlierAtEdge(r *record) bool {
	opens := f.body.rows == 0 || f.pos.isSetOff(r)
	if !opens && !f.pos.closesBlock() || f.body.shape.compare(r).kinds[gap] < minUnnamedGaps {
		return false
	}
	if f.body.rows == 0 && !f.pos.isLast() && r.hasSameGaps(f.body.lines.peek(0)) {
		return false // the table starts with several rows of this shape
	}
	rows, examples := f.body.sampledShape()
	c := rows.compare(r)
	onlyMarkers := c.kinds[amount] == 0 && c.texts() == 0 // such as n/a, which neither head nor sum anything
	if onlyMarkers || c.kinds[amount] > 0 && r.hasTimeOfDay(rows) {
		return false
	}
	required, first := rows.requiredColumns()
	switch kindOf(r.cell(first)) {
	case gap:
		return c.gaps >= minUnnamedGaps && 2*c.gaps >= required && examples >= minUnnamedExamples
	case words:
		return c.gaps >= minNamedGaps && 2*c.gaps > required && examples >= minNamedExamples && (opens || c.kinds[amount] > 0)
	default:
		return false
	}
}

// hasTimeOfDay reports whether a record has a date with a time where the rows have dates. Then it records an event, as
// a deposit among trades does: a heading or a summary has at most a day.
func (r *record) hasTimeOfDay(rows shape) bool {
	for i, cell := range r.cells {
		if rows.column(i).kind == date && kindOf(cell) == date && bytes.ContainsRune(cell, ':') {
			return true
		}
	}
	return false
}

// hasSameGaps reports whether two records leave the same columns empty.
func (r *record) hasSameGaps(other *record) bool {
	for i := range max(len(r.cells), len(other.cells)) {
		if isGap(r.cell(i)) != isGap(other.cell(i)) {
			return false
		}
	}
	return true
}

// mayBeStatistic reports whether a record such as "Average,15" is set off below the rows. It may have all that they have.
func (f *doubtfulFinder) mayBeStatistic(r *record) bool {
	return f.body.rows > 1 && f.pos.isSetOff(r) && statistic.Match(r.start()) && r.hasValue() &&
		f.body.lines.peek(shapeSamples-1) == nil
}

// mayBeBalance reports whether the last line is a statement's balance, though it has a date and all else that a row has.
// "Balance" may also describe a payment, so that word counts only beside the sum of the rows.
func (f *doubtfulFinder) mayBeBalance(r *record) bool {
	if f.body.rows < 2 || !f.pos.isLast() || f.body.shape.compare(r).kinds[amount] == 0 {
		return false
	}
	if at := slices.IndexFunc(r.cells, namesClosingBalance); at >= 0 {
		return f.body.shape.compare(r).kinds[date] > 0 && !namesClosingBalance(f.body.first.cell(at))
	}
	enough := func(a sumMatch) bool { return a.terms > 1 }
	return slices.ContainsFunc(r.cells, namesBalance) &&
		f.totals.sums.above(r.place).addsUp(candidateSums(r, 0, len(f.body.shape)), exactly, enough)
}

// mayBreakDownTotal reports whether a record is one of the last lines, which all have a label in place of a name and stand
// below a total. They may give the total of each kind of row, so no one of them adds up the rows.
func (f *doubtfulFinder) mayBreakDownTotal(r *record) bool {
	isLabelled := func(line *record) bool { return labelOf(line.start()) == plainLabel }
	if f.pos.previous != Total && f.pos.previous != Doubtful || !isLabelled(r) || !r.hasValue() {
		return false
	}
	for below := range f.body.lines.ahead(sampleRecords) {
		if !isLabelled(below) && f.body.isRowLike(below) && !f.body.isNameless(below) {
			return false
		}
	}
	return f.body.lines.peek(sampleRecords) == nil
}

// fillsOtherColumns reports whether a record has no column in common with the rows, as when a statement gives its balances
// columns of their own.
func (f *doubtfulFinder) fillsOtherColumns(r *record) bool {
	const minGaps = 3
	if !f.body.isSparse(r) || f.body.width <= minGaps || f.body.compare(r).gaps < minGaps {
		return false
	}
	for i, cell := range r.cells {
		if !isGap(cell) && f.body.shape.column(i).samples > 0 {
			return false
		}
	}
	return true
}

// isStatement reports whether the table has had a total, or a row with only a name, as a statement's headings are.
func (f *doubtfulFinder) isStatement() bool { return f.totals.labelColumn >= 0 || f.body.loneRows }

// endsSection reports whether the current line is the last before a blank one, in a short report: a statement, or a table
// whose columns are named for periods.
func (f *doubtfulFinder) endsSection() bool {
	return f.body.rows < maxPeeked && (f.isStatement() || f.body.isCrosstab()) && !f.pos.doubleSpaced && f.pos.endsBlock()
}

// mayBeSubtotal reports whether a record stands where that report's totals do, and adds up its section to many digits.
func (f *doubtfulFinder) mayBeSubtotal(r *record) bool {
	enough := func(a sumMatch) bool { return a.all && a.precise && a.terms > 1 }
	return f.isStatement() && f.endsSection() && f.body.shape.compare(r).texts() == 1 &&
		f.totals.sums.above(r.place).addsUp(candidateSums(r, 0, len(f.body.shape)), exactly, enough)
}

// mayBeBottomLine reports whether a record ends a section of a report, and adds it up in too many columns for chance. It
// may be rounded, and have rates beside its sums.
func (f *doubtfulFinder) mayBeBottomLine(r *record) bool {
	const minColumns = 3
	if !f.endsSection() || f.body.shape.compare(r).texts() != 1 {
		return false
	}
	candidates := candidateSums(r, 0, len(f.body.shape))
	enough := func(a sumMatch) bool {
		return a.equal >= minColumns && 2*a.equal > len(candidates) && a.several && a.precise && a.terms > 1
	}
	return f.totals.sums.above(r.place).addsUp(candidates, asRounded, enough)
}

// mayBeSmallTotal reports whether a record ends the rows with a label, and half of its numbers add them up. They are so
// small that it may be chance, and the others may be rates.
func (f *doubtfulFinder) mayBeSmallTotal(r *record) bool {
	label, at := findLabel(r)
	if label != plainLabel || at != r.first() || f.body.rows < 2 || !f.pos.endsBlock() {
		return false
	}
	candidates := candidateSums(r, at+1, len(f.body.shape))
	enough := func(a sumMatch) bool { return a.equal > 1 && 2*a.equal >= len(candidates) }
	return f.totals.sums.above(r.place).addsUp(candidates, exactly, enough)
}

// mayBeResult reports whether a record stands alone below the last total, as "Liabilities and equity" does.
func (f *doubtfulFinder) mayBeResult(r *record) bool {
	c := f.body.shape.compare(r)
	return f.pos.previous == Total && c.kinds[amount] > 0 && c.texts() == 1 && r.filled() < f.body.width &&
		f.pos.standsAlone(r) && f.pos.rowsHaveEnded()
}

func (r *record) isLoneName() bool { return r.filled() == 1 && kindOf(r.cells[0]) == words }

// mayBeTotal reports whether a record at the foot has a gap and an amount, and is set off, labelled or too large for a row.
func (f *doubtfulFinder) mayBeTotal(r *record) bool {
	const minRows = 2 // to show what every row has
	if f.body.rows < minRows || f.body.shape.compare(r).gaps == 0 || !f.pos.isAtFoot() {
		return false
	}
	c := f.body.compare(r)
	label, _ := findLabel(r)
	switch {
	case c.kinds[amount] == 0 || c.gaps == 0:
		return false
	case f.pos.isSetOff(r):
		return true
	case label != noLabel:
		return c.gaps > 1 && !f.body.isCrosstab()
	}
	// A report of the top 50 ends with the total of all.
	return f.body.rows > minRows && f.body.isNameless(r) &&
		f.totals.sums.above(r.place).areExceeded(candidateSums(r, 0, len(f.body.shape)))
}

// headsSections reports whether the lines further down are full rows, in groups that each have a lone name above them.
func (f *doubtfulFinder) headsSections() bool {
	headings, underHeading := 0, true
	for r := range f.body.lines.ahead(sampleRecords) {
		lone := r.isLoneName()
		if lone && underHeading || !lone && r.filled() < f.body.width {
			return false
		}
		headings, underHeading = headings+oneIf(lone), lone
	}
	return f.body.width > 2 && headings > 0 && !underHeading
}

func doubtfulLineError(r *record) error {
	looks := "a total"
	if !r.hasValue() {
		looks = "a heading"
	}
	return optionErrorf("doubtful_lines", "line %d may be a row or %s: "+
		"set doubtful_lines to skip if such lines are not data, or to keep if they are rows", r.place%sheetPlaces, looks)
}
