package decode

import (
	"bytes"
	"slices"
	"unicode"
)

// isNote reports whether a record is a section's heading, a comment or a line of the footer. It must be unlike a row,
// and also stand where such lines do, since a row that was cut short or broken in two is unlike one too.
func (o *outline) isNote(r *record) bool {
	at, apart, whole := r.first(), o.isApart(r), o.hasRowsLength(r)
	if o.isClosingSentence(r) {
		return true
	} else if whole && !apart && r.filled() > max(o.width/2, 1) && r.cells[at][0] != '#' {
		return false
	}
	switch {
	case o.notes >= mostPeeked || failure.Match(r.cells[at]):
		return false
	case r.filled() == 1:
		o.survey()
		return o.isLoneNote(r, at)
	case o.previous == Note && !whole && r.filled() <= o.width/2:
		return o.rowsHaveEnded() // a numbered footnote
	case kindOf(r.cells[at]) != words:
		return false
	}
	o.survey()
	c, foreign := o.shape.compare(r), o.isForeign(r)
	switch {
	case foreign && o.shape.column(at).kind == date && c.gaps > 0 && c.texts() == 1 && r.filled() <= o.width/2:
		return true // Opening balance,,,100.00
	case remark.Match(r.cells[at]) && (!whole || c.gaps > 0):
		return apart || o.underHeader || o.rowsHaveEnded()
	case foreign:
		return apart && (!whole || c.gaps > 0 || c.fits == 0) && o.rowsHaveEnded()
	}
	return apart && c.fits == 0 && (!whole || c.misfits > 0 && o.previous == Note) && o.rowsHaveEnded()
}

// isClosingSentence reports whether a record is prose below the last row, with none of the values that rows have.
func (o *outline) isClosingSentence(r *record) bool {
	if !o.counted || !isProse(r) || failure.Match(r.cells[0]) {
		return false
	}
	o.survey()
	return o.shape.valueColumns() > 0 && o.shape.compare(r).fits == 0 && (!o.hasRowsLength(r) || o.isForeign(r)) &&
		o.rowsHaveEnded()
}

// isProse reports whether a record is a sentence, which has cells only because its commas were not quoted.
func isProse(r *record) bool {
	const fewestSpaces = 3 // in its first clause
	return len(r.cells) > 1 && bytes.Count(r.cells[0], []byte{' '}) >= fewestSpaces &&
		bytes.HasSuffix(bytes.TrimSpace(r.text), []byte{'.'}) &&
		!slices.ContainsFunc(r.cells[1:], func(cell []byte) bool { return !bytes.HasPrefix(cell, []byte{' '}) })
}

func (o *outline) isLoneNote(r *record, at int) bool {
	cell, apart := bytes.TrimSpace(r.cells[at]), o.isApart(r)
	text := kindOf(cell) == words
	switch {
	case o.width < 2 && len(o.header.cells) < 2:
		return apart && remark.Match(cell) && o.rowsHaveEnded()
	case o.hasOtherDelimiter(cell):
		return false
	case !o.hasRowsLength(r):
		// The last line may have been cut short, in a name of several words.
		const fewestSpaces = 2
		sentence := bytes.Count(cell, []byte{' '}) >= fewestSpaces && at == 0 && !r.open
		if apart && (text || o.previous == Note) || remark.Match(cell) {
			return true
		}
		firstHeading := o.underHeader && text && (o.isForeign(r) || o.sectioned)
		return firstHeading || (o.isForeign(r) || sentence && text) && o.rowsHaveEnded()
	case o.isForeign(r) && (apart || at <= max(o.header.first(), 0)):
		return true
	case o.loneRows || !text && o.previous != Note:
		return false
	}
	// It could be a row that has only a name.
	return apart && (o.width > 2 || o.previous != Row || o.rowsHaveEnded()) ||
		o.underHeader && o.sectioned && at <= o.header.first()
}

// isForeign reports whether a record starts with what no row does.
func (o *outline) isForeign(r *record) bool {
	at := r.first()
	return kindOf(r.cells[at]) == words && (o.shape.column(at).kind.isValue() || o.isMargin(at)) || remark.Match(r.cells[at])
}

// hasOtherDelimiter reports whether a cell is a whole row, as when files of two dialects were joined.
func (o *outline) hasOtherDelimiter(cell []byte) bool {
	for _, delimiter := range usualDelimiters {
		if bytes.Count(cell, []byte(delimiter))-bytes.Count(cell, []byte(delimiter+" ")) == o.width-1 {
			return !remark.Match(cell)
		}
	}
	return false
}

func (o *outline) isRowLike(r *record) bool {
	label, _ := findLabel(r)
	return o.hasRowsLength(r) && r.filled() >= min(2, o.width) && label == noLabel && !o.isForeign(r) && !isRule(r) &&
		(o.shape.valueColumns() == 0 || o.shape.compare(r).fits > 0)
}

// ending remembers an answer of rowsHaveEnded, which holds for the lines above a place.
type ending struct {
	ended bool
	until int64
}

// rowsHaveEnded reports whether no row comes between the current line and the end, or the next header.
func (o *outline) rowsHaveEnded() bool {
	if o.lines.current.place < o.ending.until {
		return o.ending.ended
	}
	for i := range mostPeeked {
		r := o.lines.peek(i)
		if r == nil {
			o.ending.ended = true
			return true
		}
		o.ending = ending{until: r.place}
		if o.repeatsHeader(r) || r.isNames() && r.filled() >= o.width && o.shape.compare(r).misfits > 0 {
			o.ending.ended = true
			break
		} else if len(r.text) > longestPeeked || o.isRowLike(r) {
			break
		}
	}
	return o.ending.ended
}

// wording returns the letters of a record's first cell, which a title keeps while its dates and page numbers change.
func wording(r *record) string {
	return string(bytes.Map(func(c rune) rune {
		if !unicode.IsLetter(c) {
			return -1
		}
		return c
	}, r.cells[r.first()]))
}
