package decode

import (
	"bytes"
	"slices"
)

// Reports spread a header over several lines: periods or names below what they share, or a line for each fact about the
// columns.

// joinHeader makes one header of "Region,Men,,Women," and ",2025,2026,2025,2026" in the sample, unless the source's
// columns are named for one of those lines.
func (l *lookahead) joinHeader(options Options) {
	for i := 0; i+2 < len(l.queue) && !options.NoHeader && !options.AllRows; i++ {
		upper, lower := &l.queue[i], &l.queue[i+1]
		var joined record
		switch row := &l.queue[i+2]; {
		case areMergedDown(upper, lower, row):
			joined = joinNames(upper, withoutRepeats(upper, lower))
		case upper.filled() > 2 && upper.hasValue():
			return // the rows have begun
		case arePeriods(upper, lower, row) || areGroups(upper, lower, l.queue[i+2:]):
			joined = joinNames(upper, lower)
		default:
			continue
		}
		if joined.matches(options) >= max(upper.matches(options), lower.matches(options)) {
			l.queue = slices.Replace(l.queue, i, i+2, joined)
		}
		return
	}
}

// areMergedDown reports whether two lines are one header, whose first name is merged over both: "Area,Men,,Women," and
// "Area,2025,2026,2025,2026". Each other upper name is repeated too, or spans columns that the lower line names.
func areMergedDown(upper, lower, row *record) bool {
	first := upper.first()
	if upper.filled() < 2 || lower.afterBlank || lower.fault != "" || lower.first() != first || !namesValues(*upper, *row) ||
		!bytes.Equal(upper.cells[first], lower.cells[first]) || bytes.Equal(upper.cells[first], row.cell(first)) {
		return false
	}
	spans := false
	for i, cell := range lower.cells {
		name := upper.cell(i)
		switch {
		case kindOf(cell).isValue() && !isPeriod(cell) && !lower.isNumbering():
			return false
		case !isFilled(name) || bytes.Equal(name, cell):
		case isFilled(upper.cell(i+1)) || !isFilled(lower.cell(i+1)):
			return false
		default:
			spans = spans || kindOf(row.cell(i+1)) == amount
		}
	}
	return spans
}

// withoutRepeats returns the lower line without the names that the upper has in the same place.
func withoutRepeats(upper, lower *record) *record {
	own := *lower
	own.cells = slices.Clone(lower.cells)
	for i, cell := range own.cells {
		if bytes.Equal(cell, upper.cell(i)) {
			own.cells[i] = nil
		}
	}
	return &own
}

// arePeriods reports whether a line has only periods, which tell apart columns that the names above it do not, and the
// next is a row with a name and amounts.
func arePeriods(upper, lower, row *record) bool {
	if isFilled(lower.cells[0]) || lower.afterBlank || lower.fault != "" || lower.filled() < 2 ||
		!isFilled(row.cells[0]) || !upper.isNames() {
		return false
	}
	isNumbered := lower.isNumbering() && !row.isNumbering() // as months and weeks are
	unnamed, amounts := false, false
	for i, cell := range lower.cells {
		if !isFilled(cell) {
			continue
		} else if !isPeriod(cell) && (!isNumbered || kindOf(cell) != amount) || isPeriod(row.cell(i)) && !isYear(row.cell(i)) {
			return false
		}
		unnamed = unnamed || !isFilled(upper.cell(i)) || bytes.Equal(upper.cell(i), upper.cell(i-1))
		amounts = amounts || kindOf(row.cell(i)) == amount && !isYear(row.cell(i))
	}
	return unnamed && amounts
}

// areGroups reports whether a line such as ",Salary,,Hourly," tells apart columns of amounts that have one name in the
// header below it, "Job,Min,Max,Min,Max". That header names more columns, so it is no row under a header with one gap.
func areGroups(upper, lower *record, below []record) bool {
	if isFilled(upper.cells[0]) || lower.afterBlank || lower.filled() < upper.filled()+2 || !upper.isNames() || !lower.isNames() {
		return false
	}
	if isRule(lower) { // its cells are alike too, and the line above it holds units
		return false
	}
	for i, group := range upper.cells {
		hasAmount := func(r record) bool { return kindOf(r.cell(i)) == amount }
		if isFilled(group) && (!lower.hasDuplicate(i) || !slices.ContainsFunc(below, hasAmount)) {
			return false
		}
	}
	return true
}

// extendHeader finds the real names if the sample's header mostly repeats itself, as "O,M,M,O" does. Of the lines of
// names from there down to the rows, it joins the fewest that tell most columns apart, and returns their position. It
// does nothing if another line names more of the source's columns.
func (l *lookahead) extendHeader(options Options) (position int, extended bool) {
	if len(l.queue) < 3 || options.NoHeader || options.HasHeader || options.AllRows {
		return 0, false
	}
	at := findHeader(l.queue, Options{SkipRows: options.SkipRows})
	top := &l.queue[at]
	if 2*top.distinct() > top.filled() {
		return 0, false
	}
	block := linesOfNames(l.queue[at:])
	best, from, to := *top, 0, 0
	for last := 1; last < len(block); last++ {
		joined := block[last]
		for first := last; first >= 0; first-- {
			if first < last {
				joined = joinNames(&block[first], &joined)
			}
			if joined.distinct() > best.distinct() {
				best, from, to = joined, first, last
			}
		}
	}
	if to == 0 || slices.ContainsFunc(l.queue, func(r record) bool { return r.matches(options) > best.matches(options) }) {
		return 0, false
	}
	l.queue = slices.Replace(l.queue, at+from, at+to+1, best)
	return at + from, true
}

// linesOfNames returns a header and the lines of names between it and the first row, if the second line has words where
// the rows have amounts. Otherwise those lines may be rows of text.
func linesOfNames(lines []record) []record {
	end := slices.IndexFunc(lines, func(r record) bool { return !r.isNames() || isRule(&r) })
	if end < 2 || slices.ContainsFunc(lines[1:end], func(r record) bool { return r.afterBlank }) {
		return nil
	}
	for i, cell := range lines[1].cells {
		hasAmount := func(r record) bool { return kindOf(r.cell(i)) == amount }
		if kindOf(cell) == words && slices.ContainsFunc(lines[end:], hasAmount) {
			return lines[:end]
		}
	}
	return nil
}

// distinct counts the different names in a record.
func (r *record) distinct() int {
	names := map[string]bool{}
	for _, cell := range r.cells {
		if isFilled(cell) {
			names[string(bytes.TrimSpace(cell))] = true
		}
	}
	return len(names)
}

// hasDuplicate reports whether another cell says what the one at a position does.
func (r *record) hasDuplicate(at int) bool {
	name := bytes.TrimSpace(r.cell(at))
	for i, cell := range r.cells {
		if i != at && len(name) > 0 && bytes.Equal(bytes.TrimSpace(cell), name) {
			return true
		}
	}
	return false
}

// joinNames puts before each lower name the nearest name that is above it or further left.
func joinNames(upper, lower *record) record {
	joined := *upper
	joined.cells = make([][]byte, max(len(upper.cells), len(lower.cells)))
	joined.breaks = int(lower.place-upper.place) + lower.breaks
	var shared []byte
	for i := range joined.cells {
		if i > 0 && isFilled(upper.cell(i)) {
			shared = bytes.TrimSpace(upper.cell(i))
		}
		joined.cells[i] = upper.cell(i)
		if isFilled(lower.cell(i)) {
			joined.cells[i] = slices.Concat(shared, []byte{' '}, bytes.TrimSpace(lower.cell(i)))
		}
	}
	return joined
}
