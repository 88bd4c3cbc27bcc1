package decode

import (
	"bytes"
	"slices"
)

// A Role is what a line of delimited text, or a row of a sheet, is to the table. It is stored in logs.
type Role string

// The roles. All but the first are not data.
const (
	Row            Role = ""
	Title          Role = "title"
	Units          Role = "units"
	Rule           Role = "rule"
	Note           Role = "heading or note"
	Total          Role = "total"
	RepeatedHeader Role = "repeated header"
	OtherTable     Role = "other table"
	Doubtful       Role = "doubtful"
)

// The classifier looks at most maxPeeked lines ahead, and stops early after a line of more than maxPeekedBytes.
const (
	maxPeeked      = 2000
	maxPeekedBytes = 16 << 10
)

// classifier gives each line below a table's header its role; findHeader has already passed over the title. It asks
// one finder after another, and each finder states its own rules. A line that none of them recognises is a row, which
// is loaded or else quarantined.
//
// A line is compared with the rows above it. Only a line that stands out from them makes a finder look further down,
// so a file that has grown may give an earlier line another role. Its rows then no longer match their Mark.
type classifier struct {
	body *body
	pos  *position

	units    unitsFinder
	groups   groupFinder
	totals   totalFinder
	end      endFinder
	notes    noteFinder
	doubtful doubtfulFinder
}

// newClassifier starts on the table whose first line comes next. titles are the lines above the file's first header.
func newClassifier(lines *lookahead, sums *runningSums, titles titleSet, options Options, fixedLength bool) *classifier {
	first := lines.peek(0)
	rowsStart := first.place
	if !options.NoHeader {
		rowsStart += int64(first.breaks) + 1
	}
	b := newBody(lines, options, fixedLength)
	sums.startTable(rowsStart, len(b.shape))
	pos := &position{body: b, underHeader: !options.NoHeader}
	c := &classifier{
		body: b, pos: pos,
		units:  unitsFinder{body: b, pos: pos},
		groups: groupFinder{body: b},
		totals: totalFinder{body: b, pos: pos, sums: sums, labelColumn: -1},
		end:    endFinder{body: b, pos: pos, titles: titles},
		notes:  noteFinder{body: b, pos: pos},
	}
	c.doubtful = doubtfulFinder{body: b, pos: pos, totals: &c.totals}
	return c
}

// next returns the table's next line, or nil at the end of the text or at the header of another table.
func (c *classifier) next() (*record, Role, error) {
	b := c.body
	r, err := b.lines.next()
	if r == nil {
		return nil, Row, err
	}
	if c.isOrdinary(r) && !c.doubtful.endsSection() && !c.groups.mayHeadGroup(r) {
		if b.rows < shapeSamples {
			b.shape.learn(r, rowGapWeight)
		}
		b.rows++
		return r, Row, nil
	}
	role := c.roleOf(r)
	switch role {
	case OtherTable:
		b.lines.back()
		return nil, role, nil
	case Row:
		b.learn(r)
		b.rows++
	default:
		c.totals.sums.exclude(r.place)
	}
	c.pos.advance(r, role)
	c.notes.advance(role)
	c.end.advance(r, role)
	return r, role, c.totals.sums.err
}

// isOrdinary reports whether a record is plainly one more row. Nearly all lines end here, so it looks at few bytes.
func (c *classifier) isOrdinary(r *record) bool {
	b := c.body
	if b.rows == 0 || c.pos.previous != Row || r.afterBlank != c.pos.doubleSpaced || !b.hasRowsLength(r) {
		return false
	}
	cells := r.cells[:min(len(r.cells), len(b.shape))]
	for _, column := range b.shape[len(cells):] {
		if column.gaps < rowGapWeight {
			return false
		}
	}
	filled := len(cells)
	for i := b.shape.nextUnusual(cells, 0); i < len(cells); i = b.shape.nextUnusual(cells, i+1) {
		switch column, cell := &b.shape[i], cells[i]; {
		case len(cell) == 0 || isGap(cell):
			if column.gaps < rowGapWeight {
				return false
			}
			filled--
		case column.kind == gap, column.kind.isValue() && !slices.ContainsFunc(cell, isDigit),
			labelOf(cell) != noLabel, namesBalance(cell):
			return false
		}
	}
	if 2*filled < b.width && b.hasOnlyFewAmounts(r) {
		return false
	}
	return filled >= min(2, b.width) && !isRule(r) && (b.options.NoHeader || !bytes.HasSuffix(r.text, b.header.text))
}

func (c *classifier) roleOf(r *record) Role {
	switch {
	case c.body.options.AllRows:
		return Row
	case c.body.repeatsHeader(r):
		if c.end.isUnderNewTitle() {
			return OtherTable
		}
		return RepeatedHeader
	case r.fault != "" && !c.pos.isSetOff(r):
		return Row
	case isRule(r):
		return Rule
	case c.units.isUnits(r):
		return Units
	case c.groups.headsGroup(r):
		if r.filled() == 1 {
			return Note
		}
		return Total
	case c.totals.isTotal(r):
		return Total
	case c.end.isPageBreak(r):
		return Note
	case c.end.startsOtherTable(r):
		return OtherTable
	case c.notes.isNote(r):
		return Note
	case c.doubtful.isDoubtful(r):
		return Doubtful
	}
	return Row
}
