package decode

import (
	"slices"

	"tarn/pipeline/source/parse"
)

// columnShape is what the rows of a table have shown of one column.
type columnShape struct {
	kindCounts [kinds]int // of its first cells that are not gaps
	samples    int
	kind       kind // of nearly all of those cells, or else words; gap if there are none
	size       int  // of its latest date
	gaps       int  // weighted: a line that is only peeked at counts for less, since it may prove to be a total
}

const (
	shapeSamples    = 10
	nearlyAll       = 0.8
	peekedGapWeight = 1
	rowGapWeight    = 2
)

func (c *columnShape) observe(cell []byte) {
	k := date // small files spend much of their time here, so one that is written like the last is not parsed
	if c.kind != date || len(cell) != c.size || !isDigit(cell[0]) || !isDigit(cell[len(cell)-1]) {
		k = kindOf(cell)
	}
	if k == gap {
		return
	}
	if k == date {
		c.size = len(cell)
	}
	c.kindCounts[k]++
	c.samples++
	if float64(shapeSamples-c.kindCounts[words]) < nearlyAll*shapeSamples {
		c.samples = shapeSamples // further samples could not change its kind
	}
	c.kind = words
	for _, k := range []kind{amount, date} {
		if float64(c.kindCounts[k]) >= nearlyAll*float64(c.samples) {
			c.kind = k
		}
	}
}

func (c *columnShape) alwaysFilled() bool { return c.gaps < rowGapWeight && c.samples > 0 }

// shape is what the rows of a table look like.
type shape []columnShape

// learn takes a record as an example of a row. Each of its gaps counts for weight.
func (s shape) learn(r *record, weight int) {
	for i := range s {
		c, cell := &s[i], r.cell(i)
		if c.samples < shapeSamples {
			c.observe(cell)
		}
		if c.gaps < rowGapWeight && (len(cell) == 0 || !isDigit(cell[0])) && isGap(cell) {
			c.gaps += weight
		}
	}
}

// nextUnusual returns the position of the next cell that needs a closer look, or the number of cells. The others
// are values in their columns, or text that is neither a label nor a marker such as n/a. It calls nothing, for speed.
func (s shape) nextUnusual(cells [][]byte, i int) int {
	for s = s[:len(cells)]; i < len(cells); i++ {
		cell, kind := cells[i], s[i].kind
		n := len(cell)
		switch {
		case n == 0:
			return i
		case kind != words:
			if !isDigit(cell[0]) || !isDigit(cell[n-1]) || kind == gap {
				return i
			}
		case cell[0] < '0' || cell[0]|0x20 == 'n' && n <= len("null"):
			return i
		case n >= len("sum") && (cell[n-1] < '0' || cell[n-1] == ':' || labelMarks(cell) != 0):
			return i
		}
	}
	return i
}

// comparison says how a record differs from the rows of a table.
type comparison struct {
	gaps       int // where every row has something
	wrongKinds int // words where rows have amounts or dates
	sameKinds  int // amounts and dates where rows have the same
	// The position of its first gap and of its first amount, or its width.
	firstGap, firstAmount int
	kinds                 [kinds]int // of all its cells
}

func (s shape) compare(r *record) comparison {
	width := max(len(s), len(r.cells))
	c := comparison{firstGap: width, firstAmount: width}
	for i := range width {
		k, column := kindOf(r.cell(i)), s.column(i)
		c.kinds[k]++
		switch {
		case k == gap && column.alwaysFilled():
			c.gaps, c.firstGap = c.gaps+1, min(c.firstGap, i)
		case k == words && column.kind.isValue():
			c.wrongKinds++
		case k == column.kind && k.isValue():
			c.sameKinds++
		}
		if k == amount {
			c.firstAmount = min(c.firstAmount, i)
		}
	}
	return c
}

// texts counts the cells that are neither empty nor amounts.
func (c comparison) texts() int { return c.kinds[date] + c.kinds[code] + c.kinds[words] }

// textsBeside counts a record's texts other than its label. A currency code goes with the amounts, so it is not one.
func (c comparison) textsBeside(r *record, label int) int {
	return c.texts() - 1 - oneIf(slices.ContainsFunc(r.cells[label+1:], parse.IsCurrencyCode))
}

func (s shape) column(i int) columnShape {
	if i >= len(s) {
		return columnShape{}
	}
	return s[i]
}

// valueColumns counts the columns of amounts or dates.
func (s shape) valueColumns() (n int) {
	for _, c := range s {
		if c.kind.isValue() {
			n++
		}
	}
	return n
}

// requiredColumns counts the columns that every row fills, and returns the position of the first.
func (s shape) requiredColumns() (n, first int) {
	for i := range s {
		if !s[i].alwaysFilled() {
			continue
		}
		if n == 0 {
			first = i
		}
		n++
	}
	return n, first
}
