package decode

import (
	"math"
	"slices"
)

// entry is a cell that holds a number.
type entry struct {
	column int
	figure
}

func entriesOf(r *record, from, to int) (entries []entry) {
	for i := from; i < min(to, len(r.cells)); i++ {
		if f, ok := readFigure(r.cells[i]); ok && f[0] != 0 {
			entries = append(entries, entry{i, f})
		}
	}
	return entries
}

type columnSum struct {
	figure
	terms int64 // that are not zero
}

// sums adds up the columns of a table's rows.
type sums struct {
	columns []columnSum
	// groups has what the sums were at each place where a group of rows may have begun: the top, and then the latest
	// blank lines, headings and totals.
	groups [][]columnSum
	grown  bool // since the last of those
}

func newSums(width int) sums {
	return sums{columns: make([]columnSum, width), groups: [][]columnSum{make([]columnSum, width)}}
}

func (s *sums) add(entries []entry) {
	for i := range entries {
		e := &entries[i]
		if e.figure[0] == 0 {
			continue
		}
		sum := &s.columns[e.column]
		sum.figure[0] += e.figure[0]
		sum.figure[1] += e.figure[1]
		sum.terms++
	}
	s.grown = true
}

func (s *sums) startGroup() {
	const mostGroups = 64
	if !s.grown {
		return
	}
	if len(s.groups) == mostGroups {
		s.groups = slices.Delete(s.groups, 1, 2)
	}
	s.groups, s.grown = append(s.groups, slices.Clone(s.columns)), false
}

// How far a total may be from the sum, as a share of itself.
const (
	floatError    = 1e-9
	roundingError = 0.002 // reports round their rows and their totals apart
)

// agreement says how the numbers of a record compare with the sums of a group of rows.
type agreement struct {
	all     bool  // each number equals its column's sum
	terms   int64 // the most that went into one that does
	largest float64
	precise bool // one of them has too many digits to agree by chance
}

// addsUp reports whether some numbers agree well enough with the rows of the latest group, or with all rows. Straight
// after a subtotal or the like, they may also add up several groups.
func (s *sums) addsUp(entries []entry, tolerance float64, enough func(agreement) bool) bool {
	for i, start := range slices.Backward(s.groups) {
		if (i == 0 || i == len(s.groups)-1 || !s.grown || i == len(s.groups)-2) && enough(s.compare(entries, start, tolerance)) {
			return true
		}
	}
	return false
}

func (s *sums) compare(entries []entry, start []columnSum, tolerance float64) agreement {
	a := agreement{all: len(entries) > 0}
	for _, e := range entries {
		now, before, equal := s.columns[e.column], start[e.column], false
		for way, value := range e.figure {
			if math.Abs(now.figure[way]-before.figure[way]-value) <= tolerance*math.Abs(value) {
				equal = true
			}
		}
		if a.all = a.all && equal; equal && now.terms > before.terms {
			a.terms, a.largest = max(a.terms, now.terms-before.terms), max(a.largest, math.Abs(e.figure[0]))
			a.precise = a.precise || isPrecise(e.figure)
		}
	}
	return a
}

// isPrecise reports whether a number has four digits or more, without the zeros at its ends.
func isPrecise(f figure) bool {
	value := math.Abs(f[0])
	scaled := value * math.Pow10(2-int(math.Floor(math.Log10(value))))
	return math.Abs(scaled-math.Round(scaled)) > floatError*scaled
}
