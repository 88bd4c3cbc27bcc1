package decode

import (
	"bytes"
	"slices"

	"tarn/pipeline/spelling"
)

// sampleRecords is how far down a header is looked for.
const sampleRecords = 40

// sampleOf returns copies of the first records that are not blank. It stops at once if the first is clearly the header.
func sampleOf(next func(*record) (bool, error), options Options) ([]record, error) {
	var sample []record
	var r record
	for len(sample) < sampleRecords {
		if more, err := next(&r); !more {
			return sample, err
		}
		if r.blank() {
			continue
		}
		sample = append(sample, r.clone())
		if len(sample) == 1 && r.filled() == len(r.cells) && r.matches(options) > max(1, len(options.Expected)/2) {
			break
		}
	}
	return sample, nil
}

// findHeader returns the position of the header in a sample that is not empty. Titles, notes and export details may
// stand above it. Where that is not clear, it is the first record, and the rows that do not fit it are reported.
func findHeader(sample []record, options Options) int {
	if options.SkipRows > 0 || options.NoHeader {
		return 0
	}
	best, most := 0, 0
	for i, r := range sample {
		if n := r.matches(options); n > most {
			best, most = i, n
		}
	}
	if 2*most > len(options.Expected) {
		return best
	}
	width := 0
	for _, r := range sample {
		width = max(width, r.filled())
	}
	for i, r := range sample {
		if i > 0 && startsTable(sample[:i], r, sample[i+1:]) {
			return i
		}
		if 4*r.filled() > 3*width || r.filled() > 2 && r.isNames() && 2*r.filled() > width {
			break // too wide for a title
		}
	}
	return 0
}

// startsTable reports whether header is one, and what is above it only a preamble.
func startsTable(above []record, header record, below []record) bool {
	widest := 0
	for _, r := range above {
		widest = max(widest, r.filled())
	}
	if !header.isNames() || widest >= header.filled() ||
		slices.ContainsFunc(below[:min(len(below), 3)], func(r record) bool { return r.filled() > header.filled()+1 }) {
		return false
	}
	last := above[len(above)-1]
	if header.place > last.place+1+int64(bytes.Count(last.text, []byte{'\n'})) {
		return true // a blank line sets it apart
	}
	if len(above) == 1 && len(last.cells) == header.filled() && last.filled() == len(last.cells)-1 &&
		len(bytes.TrimSpace(last.cells[0])) == 0 {
		return false // a header whose first column has no name
	}
	overValues := slices.ContainsFunc(below, func(r record) bool { return slices.ContainsFunc(r.cells, isValue) })
	return widest == 1 && header.filled() > 2 || overValues && (2*widest <= header.filled() || widest <= 2)
}

// tableScore ranks the tables that different delimiters or sheets give. Scores are compared in order.
func tableScore(sample []record, options Options) []int {
	if len(sample) == 0 {
		return nil
	}
	at := findHeader(sample, options)
	header, fitting := sample[at], 0
	for _, r := range sample[at:] {
		if r.fault == "" && len(r.cells) >= len(header.cells) && r.filled() <= len(header.cells) {
			fitting++
		}
	}
	return []int{header.matches(options), min(len(header.cells), 2), 4 * fitting / len(sample[at:]), len(header.cells)}
}

// matches counts the cells that name an expected field.
func (r *record) matches(options Options) int {
	if len(options.Expected) == 0 {
		return 0
	}
	n := 0
	for _, cell := range r.cells {
		if options.Expected[spelling.Fold(string(cell))] {
			n++
		}
	}
	return n
}

// isNames reports whether the record could be a header: years may name columns, but other numbers and dates do not.
func (r *record) isNames() bool {
	years := 0
	for _, cell := range r.cells {
		if len(cell) == 4 && (cell[0] == '1' && cell[1] == '9' || cell[0] == '2' && cell[1] == '0') {
			years++
		} else if isValue(cell) {
			return false
		}
	}
	return r.fault == "" && years != 1 && r.filled() > 1
}

// isValue reports whether a cell holds a number or a date.
func isValue(cell []byte) bool {
	if _, err := spelling.ParseNumber(string(cell), spelling.DecimalPoint); err == nil {
		return true
	}
	_, err := spelling.ParseTime(string(cell), spelling.DayFirst)
	return err == nil
}
