package decode

import (
	"bytes"
)

// totalFinder recognises totals and subtotals. A total has two of three signs, and the weaker one is, the stronger the
// other must be:
//
//   - It has a label such as "Total".
//   - It has another shape than the rows.
//   - Its numbers are the sums of the rows above it or, in a table that starts with a total, of those below it.
//
// A result such as "Net income" right below a total counts as a total too.
type totalFinder struct {
	body *body
	pos  *position
	sums *runningSums

	latest      *record // the latest total, or nil
	labelColumn int     // the column of the latest total's label, or -1
	totalsFirst bool    // totals stand above their rows
}

func (f *totalFinder) isTotal(r *record) bool {
	found := f.hasTwoSigns(r)
	if found {
		f.latest = new(r.clone())
	}
	return found
}

func (f *totalFinder) hasTwoSigns(r *record) bool {
	label, at := findLabel(r)
	if label == noLabel {
		return f.hasShapeAndSum(r) || f.hasTotalsShapeAndSum(r) || f.hasShapeAndZeroSum(r) || f.isResult(r)
	}
	found := f.hasLabelAndShape(r, label, at) || f.hasLabelAndSum(r, label, at) || f.closesGroup(r, at)
	if found {
		f.labelColumn = at
	}
	return found
}

// hasLabelAndShape reports whether a record has a label in place of a name, and lacks more of a row than it has. A payment
// to a company called Total may lack a reference, but it still has its date and its account.
func (f *totalFinder) hasLabelAndShape(r *record, label label, at int) bool {
	c := f.body.compare(r)
	others := c.textsBeside(r, at)
	lacks, hasAmount := c.gaps-others, c.kinds[amount] > 0
	switch {
	case at >= len(f.body.header.cells): // it stands beside the table
		return label == plainLabel && hasAmount && others == 0 && c.gaps > 0
	case at != r.first():
		return false
	case at == f.labelColumn && others == 0 && (r.filled() < f.body.width-1 || hasAmount && f.pos.standsAlone(r)):
		return true // like the total before it
	case f.body.holdsNoWords(at):
		return c.kinds[date] == 0 && (hasAmount || others == 0)
	case label == looseLabel && f.body.isCrosstab() && !f.pos.isSetOff(r):
		return false // "Total fertility rate" may not be known for every year
	case label == looseLabel:
		return hasAmount && (lacks > 1 || lacks > 0 && (f.pos.isSetOff(r) || f.pos.isLast()))
	}
	return hasAmount && lacks > 0 ||
		others == 0 && f.body.rows > 0 && f.pos.isLast() && (r.filled() < f.body.width || f.pos.isSetOff(r) && f.body.width > 1)
}

// hasLabelAndSum lets a total be rounded, and hold averages beside its sums, unless the sum may be chance, as 1 + 2 = 3 is.
func (f *totalFinder) hasLabelAndSum(r *record, label label, at int) bool {
	const twoDigits, groupAndLabel = 10, 2
	candidates := candidateSums(r, at+1, len(f.body.shape)) // what stands before the label names the group, as a year does
	if len(candidates) == 0 {                               // zeros add up a section that has a heading and no rows, or rows of zeros
		c := f.body.shape.compare(r)
		return c.texts() == 1 && c.kinds[amount] > 0 && (f.pos.previous == Note && at == f.labelColumn ||
			label == plainLabel && f.body.rows > 0 && f.pos.endsBlock() && f.sums.above(r.place).areZero())
	}
	enough := func(a sumMatch) bool {
		if c := f.body.compare(r); label == looseLabel && c.texts() > groupAndLabel+c.gaps {
			return a.precise && a.terms > 1 // among many words, "Overall response" is hardly a label
		}
		return a.all || a.terms > 2 || a.terms == 2 && a.largest >= twoDigits
	}
	return f.body.rows > 0 && f.sums.above(r.place).addsUp(candidates, asRounded, enough) ||
		label == plainLabel && f.addsUpRowsBelow(candidates, enough)
}

// hasShapeAndSum reports whether a record adds up the rows, and lacks what would name it as one of them. One that has
// a name may well lack something else, so it must stand at an edge, and agree in too many digits or columns for chance.
func (f *totalFinder) hasShapeAndSum(r *record) bool {
	kinds := f.body.shape.compare(r) // as far as it is known, which spares most rows a call of sampleAhead
	atEdge := f.body.rows == 0 || f.pos.isSetOff(r) || f.pos.isLast()
	described := kinds.texts() > 1 || kinds.kinds[date] > 0 // as a payout is, which equals the payments before it
	if kinds.kinds[amount] == 0 || f.body.rows == 1 && !f.body.hasOnlyFewAmounts(r) || described && !atEdge ||
		f.body.rows == 0 && r.filled() >= f.body.width {
		return false
	}
	c := f.body.compare(r)
	nameless := !described && (f.body.isNameless(r) || c.wrongKinds > 0 || f.pos.previous == Rule)
	if !nameless && (!atEdge || c.gaps == 0 && (described || !r.afterBlank)) {
		return false
	}
	candidates := candidateSums(r, 0, len(f.body.shape))
	enough := func(a sumMatch) bool {
		if a.terms == 1 { // an account with one entry
			next := f.body.lines.peek(0)
			return a.all && c.texts() == 0 && f.body.hasOnlyFewAmounts(r) &&
				(next == nil || next.afterBlank || next.filled() == 1 || f.body.isSummary(next))
		}
		besideBalance := c.gaps > 1 && a.terms > 2 && 2*a.equal >= len(candidates) && f.pos.closesBlock()
		inManyColumns := a.all && a.equal > 2 && a.several && !described
		return nameless && (a.all || besideBalance) || inManyColumns || a.precise && (a.several || !described)
	}
	if f.body.rows == 0 {
		return !f.totalsFirst && f.addsUpRowsBelow(candidates, enough)
	}
	return f.sums.above(r.place).addsUp(candidates, exactly, enough)
}

// hasTotalsShapeAndSum reports whether a record is laid out like the total before it, and adds up the section that it
// ends, even one of a single row. It serves tables whose totals have no label that labelOf knows.
func (f *totalFinder) hasTotalsShapeAndSum(r *record) bool {
	if f.latest == nil || f.labelColumn >= 0 || f.pos.previous != Row || r.afterBlank != f.latest.afterBlank ||
		!r.hasSameGaps(f.latest) || !f.body.isSparse(r) || !f.pos.closesBlock() {
		return false
	}
	enough := func(a sumMatch) bool { return a.all }
	return f.sums.above(r.place).addsUp(candidateSums(r, 0, len(f.body.shape)), exactly, enough)
}

// hasShapeAndZeroSum reports whether the last line lacks what names the rows, and has zeros where they cancel out, as in a
// trial balance. All else in it is as in the first row, such as a company's code.
func (f *totalFinder) hasShapeAndZeroSum(r *record) bool {
	const minGaps = 2
	if f.body.shape.compare(r).gaps < minGaps || !f.pos.isLast() {
		return false
	}
	zeros := 0
	for i, cell := range r.cells[:min(len(r.cells), len(f.body.shape))] {
		n, isNumber := parseRoughNumber(cell)
		if isNumber && n[0] == 0 && f.sums.above(r.place).columns[i].cancelsOut() {
			zeros++
		} else if !isGap(cell) && !bytes.Equal(cell, f.body.first.cell(i)) {
			return false
		}
	}
	return zeros > 0
}

// closesGroup reports whether a label names the group beside it, as in "Income,Total Income", where a row has a name of
// its own. "Wine,Total Wine" may be a shop, so that column must also hold an earlier total, or soon an account's result.
func (f *totalFinder) closesGroup(r *record, at int) bool {
	if at == 0 || !namesGroup(r.cells[at], r.cells[at-1]) || f.body.shape.compare(r).texts() > at+1 {
		return false
	}
	for below := range f.body.lines.ahead(shapeSamples) {
		if result.Match(below.cell(at)) {
			return true
		}
	}
	return at == f.labelColumn
}

// isResult reports whether a record is what an account's totals come to, such as "Net income". It stands right below one.
// With a group's name before it, it must end the table too, since "Bob,Gross income" may start the next group.
func (f *totalFinder) isResult(r *record) bool {
	if f.pos.previous != Total {
		return false
	}
	texts := f.body.shape.compare(r).texts()
	if f.labelColumn > r.first() && texts == 2 {
		return result.Match(r.cell(f.labelColumn)) && (f.pos.isLast() || f.body.lines.peek(0).afterBlank)
	}
	return result.Match(r.cells[r.first()]) && texts == 1
}

// addsUpRowsBelow reports whether some numbers add up the rows down to the next label, in a table that starts with a total.
func (f *totalFinder) addsUpRowsBelow(candidates []candidateSum, enough func(sumMatch) bool) bool {
	if f.body.rows > 0 && !f.totalsFirst {
		return false
	}
	below := newColumnSums(len(f.body.shape))
	for r := range f.body.lines.ahead(maxPeeked) {
		if label, _ := findLabel(r); label == plainLabel {
			break
		}
		below.add(r)
	}
	found := below.addsUp(candidates, asRounded, func(a sumMatch) bool { return a.terms > 1 && enough(a) })
	f.totalsFirst = f.totalsFirst || found
	return found
}
