package decode

import (
	"bytes"
	"cmp"
	"slices"

	"tarn/pipeline/spelling"
)

// startsTable reports whether a record is the header of another table.
func (o *outline) startsTable(r *record) bool {
	if o.rows == 0 && o.previous != Note || !r.isNames() {
		return false
	}
	c, apart, shared := o.shape.compare(r), o.isApart(r), o.sharesName(r)
	next := o.lines.peek(0)
	if next == nil {
		return false
	}
	if !o.hasRowsLength(r) || r.filled() > len(o.header.cells) {
		return shared && len(next.cells) == len(r.cells) || o.headsRows(r) && (apart || o.counted && o.shape.valueColumns() > 0)
	}
	// Words above values are a header's only sign where the tables are as wide, and a bad row has them too.
	words, values := c.misfits > 0 || c.kinds[amount] > 1 && shared, o.shape.valueColumns()
	named := shared || o.hasUsualNames(r) && !o.hasUsualNames(next)
	switch {
	case named && words, apart && values == 0 && (named || o.hasHeadersCase(r, next)):
		return true
	case apart && words && !o.isOneWordAcross(r) && (o.isRowLike(next) || o.headsRows(r)):
		return true
	case c.misfits < max(values, 1) || c.gaps > 0 || r.repeatsName():
		return false
	}
	return o.width > 2 && values > 1 && next.hasValue() || o.headsOtherRows(r)
}

// isOneWordAcross reports whether a record says the same in each of several columns of values, as does a statement's row
// "Accounting standard,IFRS,IFRS,IFRS".
func (o *outline) isOneWordAcross(r *record) bool {
	var cells [][]byte
	for i, column := range o.shape {
		if column.kind.isValue() && !isGap(r.cell(i)) {
			cells = append(cells, r.cell(i))
		}
	}
	return len(cells) > 2 && len(slices.CompactFunc(cells, bytes.Equal)) == 1
}

// hasHeadersCase reports whether a record is all in small letters or all in capitals, as the header is and the lines
// below it are not.
func (o *outline) hasHeadersCase(r, next *record) bool {
	for _, inCase := range []func([]byte) []byte{bytes.ToLower, bytes.ToUpper} {
		is := func(line *record) bool {
			return line != nil && !slices.ContainsFunc(line.cells, func(cell []byte) bool { return !bytes.Equal(cell, inCase(cell)) })
		}
		if is(&o.header) && is(r) && !is(next) && !is(o.lines.peek(1)) {
			return !o.options.NoHeader && r.filled() == o.width
		}
	}
	return false
}

// hasUsualNames reports whether a record has words that usually head columns: in half of the columns of values, or of
// all if there are none. "Status,open" may well be a row of a table of figures and their names.
func (o *outline) hasUsualNames(r *record) bool {
	usual, values := 0, o.shape.valueColumns()
	for i, cell := range r.cells {
		if (values == 0 || o.shape.column(i).kind.isValue()) && usualName.Match(cell) {
			usual++
		}
	}
	return 2*usual >= cmp.Or(values, r.filled())
}

// headsOtherRows reports whether the table's rows end above a record, and the lines below it have words of their own in
// place of values. Rows whose values are not known yet repeat a word such as "pending".
func (o *outline) headsOtherRows(r *record) bool {
	if o.rows < 2 || o.shape.valueColumns() < 2 || o.lines.peek(1) == nil {
		return false
	}
	for i := 0; i < mostVoters && o.lines.peek(i) != nil && (i == 0 || !o.lines.peek(i).apart); i++ {
		below := o.lines.peek(i)
		if c := o.shape.compare(below); c.misfits == 0 || c.fits > 0 || below.filled() < r.filled()-1 {
			return false
		}
		for at, column := range o.shape {
			if column.kind.isValue() && bytes.Equal(below.cell(at), r.cell(at)) {
				return false
			}
		}
	}
	return true
}

func (o *outline) sharesName(r *record) bool {
	names := map[string]bool{}
	for _, name := range o.header.cells {
		names[spelling.Fold(string(name))] = true
	}
	return slices.ContainsFunc(r.cells, func(cell []byte) bool {
		return kindOf(cell) == words && names[spelling.Fold(string(cell))]
	})
}

// headsRows reports whether the next two lines are as long as a record, and have values of one kind under a name of it.
func (o *outline) headsRows(r *record) bool {
	first, second := o.lines.peek(0), o.lines.peek(1)
	if second == nil || o.counted && (len(first.cells) != len(r.cells) || len(second.cells) != len(r.cells)) {
		return false
	}
	for i, name := range r.cells {
		if k := kindOf(first.cell(i)); isFilled(name) && k.isValue() && k == kindOf(second.cell(i)) {
			return true
		}
	}
	return false
}
