package decode

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/pipeline/source/parse"
)

// table gives a file the lines of one table, in the roles that a classifier finds for them.
type table struct {
	*file
	// fixedLength is set if every record must have as many cells as the header. Sheets leave out those that are empty.
	fixedLength bool
	// sheet is the field that gets sheetName, when several sheets are read.
	sheet     *field
	sheetName []byte
	// known holds the fields of earlier sheets.
	known map[string]*field

	columns     []*field // nil where a column has neither a name nor, so far, a value
	least, most int      // cells in a valid record
	rowLengths  rowLengths
	optionErr   error  // returned only once it is clear which table is meant
	plain       []byte // reused by plainText
}

// read goes through all the tables of a text or a sheet, and gives the file the one that its options ask for.
func (t *table) read(next records, reopen func() (records, error)) error {
	lines, options, wanted := &lookahead{read: next}, t.Found, max(t.Found.Table, 1)
	if t.Found.Table > 0 {
		options.Expected = nil // tables are counted from the first, whatever its columns
	}
	lines.sample(options)
	lines.joinHeader(options)
	sample := lines.queue
	if len(sample) == 0 {
		return lines.err
	}
	header, extended := lines.extendHeader(options)
	if !extended {
		header = findHeader(sample, options)
	}
	titles := lines.queue[:header]
	for range titles {
		title, _ := lines.next() // it has been read
		t.recordSkipped(Title, title.place)
	}
	var found []tableSummary
	sums, knownTitles := &runningSums{reopen: reopen}, newTitleSet(titles)
	for isList := false; lines.peek(0) != nil; {
		start, read := lines.peek(0).place, t.skip
		if len(found)+1 == wanted {
			read = t.take
		}
		c := newClassifier(lines, sums, knownTitles, options, t.fixedLength)
		c.body.isList = isList
		if err := read(c); err != nil {
			return err
		}
		isList = c.end.listFollows
		found = append(found, tableSummary{start, c.body.rows, string(bytes.Join(c.body.header.cells, []byte{0}))})
	}
	return cmp.Or(t.checkChoice(found), t.optionErr)
}

// tableSummary is where a table starts, how many rows it has, and under what names.
type tableSummary struct {
	start, rows int64
	names       string
}

// checkChoice refuses to choose between tables.
func (t *table) checkChoice(found []tableSummary) error {
	const maxListed = 10
	if t.Found.Table > len(found) {
		return optionErrorf("table", "it has no table %d, only %s", t.Found.Table, parse.Count(len(found), "table"))
	} else if t.Found.Table > 0 || len(found) == 1 {
		return nil
	}
	var numbers, listed []string
	longest := 0
	for i, e := range found {
		numbers = append(numbers, strconv.Itoa(i+1))
		if i < maxListed {
			listed = append(listed, fmt.Sprintf("%d (line %d, %s)", i+1, e.start%sheetPlaces, parse.Count(e.rows, "row")))
		}
		if e.rows > found[longest].rows {
			longest = i
		}
	}
	// Of tables with the same header, the longest is no likelier than another.
	joining, likeliest := "all_rows", numbers[longest]
	if !slices.ContainsFunc(found, func(e tableSummary) bool { return e.names != found[0].names }) {
		joining, likeliest = "stack_tables", ""
	}
	optionErr := choiceErrorf("table", numbers, "it has %d tables: set table to one of %s; or %s: true if they are one",
		len(found), strings.Join(listed, ", "), joining)
	optionErr.Likeliest = likeliest
	return optionErr
}

func (t *table) skip(c *classifier) error {
	if !c.body.options.NoHeader {
		t.recordSkipped(OtherTable, c.body.header.place)
	}
	for {
		r, _, err := c.next()
		if r == nil || err != nil {
			return err
		}
		t.recordSkipped(OtherTable, r.place)
	}
}

func (t *table) take(c *classifier) error {
	if err := t.setHeader(c.body); err != nil {
		return err
	}
	const startLines = 2
	start, lines, sideBySide := t.Mark.Digest, 0, findSideBySide(&c.body.header)
	for {
		r, role, err := c.next()
		if err != nil {
			return err
		} else if r == nil {
			break
		}
		lines++
		if lines <= startLines {
			start = chain(start, r.text)
		}
		if role == Doubtful && t.Found.DoubtfulLines == "" {
			role = Row
			t.keepFirstError(doubtfulLineError(r))
		}
		if role == Row {
			t.rowLengths.observe(r, c.body)
			sideBySide.observe(r)
			err = t.add(r)
		} else {
			err = t.emitNotData(r, role)
		}
		if err != nil {
			return err
		}
	}
	t.Start = cmp.Or(t.Start, uint32(start))
	if t.after.Records == 0 {
		t.optionErr = cmp.Or(sideBySide.check(&c.body.header, t.Found), t.optionErr)
	}
	if t.after.Records == 0 && c.body.lacksHeader() && c.body.header.matches(t.Found) == 0 {
		t.optionErr = c.body.missingHeaderError()
	}
	t.Suggested.ShortRows = t.rowLengths.leaveOutEmptyFields(c.body.rows)
	return nil
}

// keepFirstError keeps the first OptionError about a line that no earlier read took.
func (t *table) keepFirstError(optionErr error) {
	if t.optionErr == nil && t.Mark.Records >= t.after.Records {
		t.optionErr = optionErr
	}
}

func (t *table) setHeader(b *body) error {
	header := b.header
	if header.fault != "" {
		return fmt.Errorf("line %d, the header: %s", header.place, header.fault)
	}
	if t.known == nil {
		t.known = map[string]*field{}
	}
	t.columns = make([]*field, len(header.cells))
	for i, cell := range header.cells {
		name := strings.TrimSpace(string(cell))
		t.Mark.Digest = chain(t.Mark.Digest, []byte(name))
		if name == "" && !t.Found.NoHeader && !b.isFilledBelow(i) {
			continue
		}
		if err := t.name(i, name); err != nil {
			return err
		}
		t.least = i + 1
	}
	t.most = 0
	if t.Found.ShortRows {
		t.least = 0
	}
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
		t.most = len(t.columns)
		if len(r.cells) == t.most+1 && r.cells[t.most] == nil {
			t.most++
		}
	}
	if wanted, err := t.begin(r.place, r.text, t.plainText(r), r.open); !wanted {
		return err
	}
	if !t.fixedLength && len(r.cells) > len(t.columns) {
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
		t.columns[i].Hints |= parse.SawDecimalPoint
	}
	if t.sheet != nil {
		t.sheet.column.Set(t.row, t.sheetName)
	}
	if n := len(r.cells); r.fault != "" {
		t.fault(r.fault, r.text)
	} else if t.fixedLength && (n < t.least || n > t.most || n > len(t.columns) && r.cells[n-1] != nil) {
		fault := fmt.Sprintf("it has %s, and the header has %d", parse.Count(n, "field"), len(t.columns))
		if n < t.least {
			fault += "; if the last ones are only left out, set short_rows: true"
		} else if len(t.columns) == 1 && r.hasValue() {
			fault += "; if that header is a title, set skip_rows, and header: false if no names follow it"
		}
		t.fault(fault, r.text)
	}
	return nil
}

// plainText returns a line as it would be without quotes, padding and CR before LF, or nil if that is how it is.
func (t *table) plainText(r *record) []byte {
	if !t.fixedLength || r.fault != "" || t.Found.Observe == nil {
		return nil
	}
	delimiter := t.Found.Delimiter
	size, padded := (len(r.cells)-1)*len(delimiter), false
	for _, cell := range r.cells {
		size += len(cell)
		padded = padded || len(cell) > 0 && (cell[0] <= ' ' || cell[len(cell)-1] <= ' ')
	}
	if size == len(r.text) && !padded {
		return nil
	}
	t.plain = t.plain[:0]
	for _, cell := range r.cells {
		if padded && !t.Found.Verbatim {
			cell = bytes.Trim(cell, " \t")
		}
		if r.breaks > 0 {
			cell = bytes.ReplaceAll(cell, []byte("\r\n"), []byte("\n"))
		}
		if bytes.IndexByte(cell, delimiter[0]) >= 0 { // "a,b",c is not a,"b,c"
			t.plain = append(t.plain, '"', byte(len(cell)))
		}
		t.plain = append(append(t.plain, cell...), delimiter...)
	}
	return t.plain[:len(t.plain)-len(delimiter)]
}
