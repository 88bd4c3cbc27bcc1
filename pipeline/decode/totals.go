package decode

import (
	"slices"

	"tarn/pipeline/spelling"
)

// isTotal reports whether a record has two of the three signs of a total: it adds up the rows above, it has a total's
// label, or it has another shape than they have.
func (o *outline) isTotal(r *record) bool {
	label, at := findLabel(r)
	if label == noLabel {
		return o.addsUpUnlabelled(r) || o.leadsUnlabelled(r) || o.isResult(r)
	}
	// What stands before the label names the group, as a year does.
	claims := claimsOf(r, at+1, len(o.shape))
	found := o.hasTotalsShape(r, label, at) ||
		len(claims) > 0 && o.rows > 0 && o.adder.above(r.place).addsUp(claims, asRounded, confirmsLabel) ||
		len(claims) > 0 && label == plainLabel && o.addsUpBelow(claims, confirmsLabel)
	if found {
		o.totalsAt = at
	}
	return found
}

const twoDigits = 10

// confirmsLabel lets a total hold averages and ratios beside its sums, unless the sum may be chance, as is 1 + 2 = 3.
func confirmsLabel(a agreement) bool {
	return a.all || a.terms > 2 || a.terms == 2 && a.largest >= twoDigits
}

// hasTotalsShape reports whether a labelled record lacks more of a row than it has. A payment to a company called Total
// may lack a reference, but it still has its date and its account.
func (o *outline) hasTotalsShape(r *record, label label, at int) bool {
	o.survey()
	c := o.shape.compare(r)
	if slices.ContainsFunc(r.cells[at+1:], spelling.IsCurrencyCode) {
		c.kinds[words]-- // it goes with the amounts, so a total has it too
	}
	inPlaceOfValue := o.shape.column(at).kind.isValue() || o.isMargin(at)
	lacks := c.gaps - (c.texts() - 1)
	switch {
	case at != r.first():
		return false
	case at == o.totalsAt && c.texts() == 1 && r.filled() < o.width-1:
		return true // like the total before it
	case inPlaceOfValue:
		return c.kinds[date] == 0 && (c.kinds[amount] > 0 || c.texts() == 1)
	case label == looseLabel && o.isCrosstab() && !o.isApart(r):
		return false // "Total fertility rate" may not be known for every year
	case label == looseLabel:
		return c.kinds[amount] > 0 && (lacks > 1 || lacks > 0 && (o.isApart(r) || o.lines.peek(0) == nil))
	case c.kinds[amount] > 0 && lacks > 0:
		return true
	}
	// At the very end, any empty cell or a blank line above is shape enough.
	return c.texts() == 1 && o.rows > 0 && (r.filled() < o.width || o.isApart(r) && o.width > 1) && o.lines.peek(0) == nil
}

// isResult reports whether a record is what an account's totals come to, such as "Net income". It stands right below one.
func (o *outline) isResult(r *record) bool {
	return o.previous == Total && result.Match(r.cells[r.first()]) && o.shape.compare(r).texts() == 1
}

// isCrosstab reports whether most of the table's columns of values are named for periods.
func (o *outline) isCrosstab() bool {
	periods := 0
	for _, name := range o.header.cells {
		if period.Match(name) || kindOf(name) == date {
			periods++
		}
	}
	return periods > max(1, o.shape.valueColumns()/2)
}

// leadsUnlabelled reports whether the first record adds up all the others, and lacks the name that they have. It may
// have the dates of the report, as Meta's has. So may a payout, but that is not the sum of two different columns.
func (o *outline) leadsUnlabelled(r *record) bool {
	if o.rows > 0 || o.totalsLead || r.filled() >= o.width {
		return false
	}
	below := make(shape, len(o.shape))
	for i := 0; i < mostVoters && o.lines.peek(i) != nil; i++ {
		if line := o.lines.peek(i); line.filled() > 1 && labelOf(line.cells[line.first()]) == noLabel {
			below.learn(line, certainGap)
		}
	}
	nameless := false
	for i, column := range below {
		nameless = nameless || column.kind == words && column.alwaysFilled() && !isFilled(r.cell(i))
	}
	if !nameless {
		return false
	}
	bare := below.compare(r).texts() == 0
	return o.addsUpBelow(claimsOf(r, 0, len(below)), func(a agreement) bool {
		return a.precise && a.several || bare && a.all && a.largest >= twoDigits
	})
}

// addsUpUnlabelled reports whether a record adds up the rows above, and lacks what would name it as a row.
func (o *outline) addsUpUnlabelled(r *record) bool {
	// A payout equals the sum of the payments before it, but has a date and a description.
	if c := o.shape.compare(r); o.rows < 2 || c.kinds[amount] == 0 || c.texts() > 1 || c.kinds[date] > 0 {
		return false
	}
	o.survey()
	c := o.shape.compare(r)
	// A row that has its name may well lack something else, so it must be the last.
	bare := c.texts() == 0 && o.isBare(r)
	nameless := bare || c.misfits > 0 || c.firstGap < c.firstAmount && c.texts() == 0 || o.previous == Rule
	if !nameless && (c.gaps == 0 || o.lines.peek(0) != nil) {
		return false
	}
	return o.adder.above(r.place).addsUp(claimsOf(r, 0, len(o.shape)), exactly, func(a agreement) bool {
		if a.terms == 1 { // an account with one entry
			next := o.lines.peek(0)
			return bare && a.all && (next == nil || next.apart || next.filled() == 1)
		}
		return a.precise || a.all && (nameless || a.largest >= twoDigits && c.firstGap < c.firstAmount)
	})
}

// isBare reports whether a record has only a few amounts, and no row has been like that. In a ledger, where accounts and
// their entries fill different columns, no single gap is a sign.
func (o *outline) isBare(r *record) bool {
	if o.bareRows || isFilled(r.cells[0]) {
		return false
	}
	amounts := 0
	for i, cell := range r.cells {
		if isGap(cell) {
			continue
		} else if k := o.shape.column(i).kind; k == words || k == date {
			return false
		}
		amounts++
	}
	return 2*amounts < o.width
}

// addsUpBelow reports whether some numbers add up the rows down to the next label, in a table that starts with a total.
func (o *outline) addsUpBelow(claims []claim, enough func(agreement) bool) bool {
	if o.rows > 0 && !o.totalsLead {
		return false
	}
	below := newSums(len(o.shape))
	for i := range mostPeeked {
		r := o.lines.peek(i)
		if r == nil || len(r.text) > longestPeeked {
			break
		} else if label, _ := findLabel(r); label == plainLabel {
			break
		}
		below.add(r)
	}
	found := below.addsUp(claims, asRounded, func(a agreement) bool { return a.terms > 1 && enough(a) })
	o.totalsLead = o.totalsLead || found
	return found
}
