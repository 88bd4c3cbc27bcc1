package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/pipeline/spelling"
)

// record is a line of delimited text or a row of a sheet. Its slices are valid until the next is read.
type record struct {
	place int64
	text  []byte
	cells [][]byte // nil is NULL
	// fractions are the positions of the cells that a sheet holds as numbers, and that have a decimal point.
	fractions []int
	fault     string
	open      bool // no line end follows it
}

func (r *record) clone() record {
	c := *r
	c.fractions = slices.Clone(r.fractions)
	c.text, c.cells = bytes.Clone(r.text), make([][]byte, len(r.cells))
	for i, cell := range r.cells {
		c.cells[i] = bytes.Clone(cell)
	}
	return c
}

func isFilled(cell []byte) bool {
	return len(cell) > 0 && (cell[0] > ' ' && cell[0] < 0x80 || len(bytes.TrimSpace(cell)) > 0)
}

func (r *record) blank() bool { return !slices.ContainsFunc(r.cells, isFilled) }

func (r *record) filled() int {
	n := 0
	for _, cell := range r.cells {
		if isFilled(cell) {
			n++
		}
	}
	return n
}

// table gives a file the records under a header.
type table struct {
	*file
	// counted is set if every record must have as many cells as the header. Sheets leave out those that are empty.
	counted bool
	// sheet is the field that gets sheetName, when several sheets are read.
	sheet     *field
	sheetName []byte
	// known holds the fields of earlier sheets.
	known map[string]*field

	header      []byte
	columns     []*field // nil where a column has neither a name nor, so far, a value
	least, most int      // cells in a sound record
	totals      []byte   // the latest record, if it looks like a row of totals
}

func (t *table) read(next func(*record) (bool, error)) error {
	sample, err := sampleOf(next, t.Found)
	if err != nil || len(sample) == 0 {
		return err
	}
	at := findHeader(sample, t.Found)
	header, body := sample[at], sample[at+1:]
	if t.Found.NoHeader {
		header, body = record{cells: make([][]byte, len(header.cells))}, sample
	}
	if err := t.setHeader(header, body); err != nil {
		return err
	}
	for i := range body {
		if err := t.add(&body[i]); err != nil {
			return err
		}
	}
	var r record
	for {
		more, err := next(&r)
		if more && !r.blank() {
			err = t.add(&r)
		}
		if err != nil {
			return err
		}
		if !more {
			break
		}
	}
	if t.totals != nil {
		t.fault(TotalsFault, t.totals)
	}
	return nil
}

func (t *table) setHeader(header record, body []record) error {
	if header.fault != "" {
		return fmt.Errorf("line %d, the header: %s", header.place, header.fault)
	}
	if t.known == nil {
		t.known = map[string]*field{}
	}
	t.header, t.columns, t.totals = header.text, make([]*field, len(header.cells)), nil
	for i, cell := range header.cells {
		name := strings.TrimSpace(string(cell))
		t.Mark.Digest = chain(t.Mark.Digest, []byte(name))
		if name == "" && !t.Found.NoHeader &&
			!slices.ContainsFunc(body, func(r record) bool { return i < len(r.cells) && isFilled(r.cells[i]) }) {
			continue
		}
		if err := t.name(i, name); err != nil {
			return err
		}
		t.least = i + 1
	}
	t.most = 0
	return nil
}

// name gives the column at a position its field.
func (t *table) name(position int, name string) (err error) {
	if name == "" {
		name = "column_" + strconv.Itoa(position+1)
	}
	if field := t.known[name]; field != nil && !slices.Contains(t.columns, field) {
		t.columns[position] = field
		return nil
	}
	t.columns[position], err = t.addField(name, "")
	t.known[name] = t.columns[position]
	return err
}

func (t *table) add(r *record) error {
	if t.most == 0 {
		// Some programs end every row with a delimiter, but not the header.
		if t.most = len(t.columns); len(r.cells) == t.most+1 && r.cells[t.most] == nil {
			t.most++
		}
	}
	if wanted, err := t.begin(r.place, r.text, r.open); !wanted {
		return err
	}
	if !t.counted && len(r.cells) > len(t.columns) {
		t.columns = append(t.columns, make([]*field, len(r.cells)-len(t.columns))...)
	}
	for i, cell := range r.cells[:min(len(r.cells), len(t.columns))] {
		if cell == nil {
			continue
		}
		if t.columns[i] == nil {
			if !isFilled(cell) {
				continue
			}
			if err := t.name(i, ""); err != nil {
				return err
			}
		}
		t.columns[i].column.Set(t.row, cell)
	}
	for _, i := range r.fractions {
		t.columns[i].Hints |= spelling.SawDecimalPoint
	}
	if t.sheet != nil {
		t.sheet.column.Set(t.row, t.sheetName)
	}
	t.totals = nil
	if fault := t.faultOf(r); fault != "" {
		t.fault(fault, r.text)
	} else if isTotals(r, t.least) {
		t.totals = bytes.Clone(r.text)
	}
	return nil
}

// The faults of records that are part of a table's frame, and stand for no row of it.
const (
	TotalsFault = "it looks like a row of totals"
	HeaderFault = "it repeats the header"
)

func (t *table) faultOf(r *record) string {
	n := len(r.cells)
	switch {
	case r.fault != "":
		return r.fault
	case t.counted && (n < t.least || n > t.most || n > len(t.columns) && r.cells[n-1] != nil):
		return fmt.Sprintf("it has %s, and the header has %d", countOf(n, "field"), len(t.columns))
	case t.least > 1 && bytes.Equal(r.text, t.header):
		return HeaderFault
	}
	return ""
}

// isTotals reports whether a record holds the word "total", numbers and gaps, and nothing else.
func isTotals(r *record, width int) bool {
	first := slices.IndexFunc(r.cells, isFilled)
	if label := r.cells[first]; len(label) > 16 || label[0]|0x20 != 't' && label[0]|0x20 != 'g' && label[0]|0x20 != 's' ||
		r.filled() >= width {
		return false
	}
	switch spelling.Fold(string(r.cells[first])) {
	case "total", "totals", "grandtotal", "sum":
		return !slices.ContainsFunc(r.cells[first+1:], func(cell []byte) bool {
			_, err := spelling.ParseNumber(string(cell), spelling.DecimalPoint)
			return isFilled(cell) && err != nil
		})
	}
	return false
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
