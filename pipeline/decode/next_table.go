package decode

import (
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
	words := c.misfits > 0 || c.kinds[amount] > 1 && shared
	if apart {
		return shared && (words || o.shape.valueColumns() == 0) || words && (o.isRowLike(next) || o.headsRows(r))
	}
	onlyNames := c.misfits > 1 && c.misfits == o.shape.valueColumns() && c.gaps == 0 && !r.repeatsName()
	return words && shared || o.width > 2 && onlyNames && next.hasValue()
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
