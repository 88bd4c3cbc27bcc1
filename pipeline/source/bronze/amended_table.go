package bronze

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tarn/warehouse/duckdb"
)

// A textTable holds a limited number of rows of a few deliveries in memory.
type textTable struct {
	columns []textColumn
	rows    map[int64][]int // positions in the columns, by delivery
}

// A textColumn is dictionary-encoded: equal values have equal codes, and NULL has nullCode.
type textColumn struct {
	name   string
	codes  []int32  // by row
	values []string // by code
}

const nullCode = 0

// A rowPair is the rows of an earlier file and of a later one, as positions in a textTable.
type rowPair [2][]int

// readTable reads some columns of a subquery of bronze as text, with times that need a format in ISO 8601.
func (c *rowComparer) readTable(rows string, columns []string) (*textTable, error) {
	t := &textTable{columns: make([]textColumn, len(columns)), rows: map[int64][]int{}}
	dictionaries := make([]map[string]int32, len(columns))
	for i, name := range columns {
		t.columns[i], dictionaries[i] = textColumn{name: name, values: []string{nullCode: ""}}, map[string]int32{}
	}
	selected := duckdb.Join(columns, ", ", func(name string) string { return c.fields.unformatted(duckdb.Ident(name)+"::varchar", name) })
	query := "select " + selected + ", _batch_id from " + rows
	err := c.session.Chunks(c.ctx, query, func(vectors []duckdb.Vector, count int) error {
		for row := range count {
			delivery := duckdb.At[int64](&vectors[len(columns)], row)
			t.rows[delivery] = append(t.rows[delivery], len(t.columns[0].codes)+row)
		}
		for i := range t.columns {
			for row := range count {
				t.columns[i].add(&vectors[i], row, dictionaries[i])
			}
		}
		return nil
	})
	return t, err
}

func (c *textColumn) add(texts *duckdb.Vector, row int, dictionary map[string]int32) {
	if texts.IsNull(row) {
		c.codes = append(c.codes, nullCode)
		return
	}
	code, known := dictionary[string(texts.Bytes(row))]
	if !known {
		text := string(texts.Bytes(row))
		code = int32(len(c.values))
		dictionary[text] = code
		c.values = append(c.values, text)
	}
	c.codes = append(c.codes, code)
}

func (t *textTable) rowsOf(deliveries ...int64) (rows []int) {
	for _, id := range deliveries {
		rows = append(rows, t.rows[id]...)
	}
	return rows
}

// findAmended looks for an id column by which the later file has the earlier one's rows with changed values. It returns
// the column's position, and how many ids the files share: 0 if there is no such column. Only the few columns in which
// the files share most values are tried. versions says that the files are named as versions of one file.
func (t *textTable) findAmended(rows rowPair, versions bool) (position int, ids int64) {
	const maxTried = 5
	shared, constant := make([]int64, len(t.columns)), make([]bool, len(t.columns))
	var candidates []int
	for i := range t.columns {
		var distinct [2]int64
		distinct, shared[i] = t.columns[i].countValues(rows)
		constant[i] = distinct == [2]int64{1, 1}
		if shared[i] >= minSignificant {
			candidates = append(candidates, i)
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(shared[b], shared[a]) })
	for _, id := range slices.Sorted(slices.Values(candidates[:min(len(candidates), maxTried)])) {
		groups := t.columns[id].groupShared(rows)
		var fields []fieldAgreement
		for i := range t.columns {
			f := t.columns[i].agreement(groups)
			f.constant = constant[i]
			f.isStamp = f.constant && (versions || t.columns[i].isStatus()) || t.columns[i].numbersRows(rows)
			fields = append(fields, f)
			if f.showsNewRows() { // the other fields cannot change the answer
				break
			}
		}
		if areAmended(fields) {
			return id, shared[id]
		}
	}
	return 0, 0
}

// isStatus reports whether the column is named for what may change in all rows at once. Only its name tells it from a shop.
func (c *textColumn) isStatus() bool { return strings.Contains(strings.ToLower(c.name), "status") }

// numbersRows reports whether the column counts the rows of each file, from 0 or 1.
func (c *textColumn) numbersRows(rows rowPair) bool {
	for _, file := range rows {
		first := 1
		for i, row := range file {
			text := c.values[c.codes[row]]
			if i == 0 && text == "0" {
				first = 0
			}
			if text != strconv.Itoa(first+i) {
				return false
			}
		}
	}
	return true
}

// countValues counts the distinct values of each file, and those that both have. NULL is not a value.
func (c *textColumn) countValues(rows rowPair) (distinct [2]int64, shared int64) {
	seen := make([][2]bool, len(c.values))
	for file := range rows {
		for _, row := range rows[file] {
			code := c.codes[row]
			if code == nullCode || seen[code][file] {
				continue
			}
			seen[code][file] = true
			distinct[file]++
			if seen[code][1-file] {
				shared++
			}
		}
	}
	return distinct, shared
}

// groupShared returns the rows of each value that both files have.
func (c *textColumn) groupShared(rows rowPair) []rowPair {
	groups := make([]rowPair, len(c.values))
	for file := range rows {
		for _, row := range rows[file] {
			if code := c.codes[row]; code != nullCode {
				groups[code][file] = append(groups[code][file], row)
			}
		}
	}
	return slices.DeleteFunc(groups, func(group rowPair) bool { return len(group[0]) == 0 || len(group[1]) == 0 })
}

// agreement compares the column between the two files, given the rows of each id. If a file has several rows for an id,
// their least value is compared.
func (c *textColumn) agreement(groups []rowPair) (f fieldAgreement) {
	var compared rowPair
	for _, group := range groups {
		was, wasFixed := c.least(group[0])
		now, nowFixed := c.least(group[1])
		if was < 0 || now < 0 {
			continue
		}
		if text := c.values[c.codes[was]]; f.ids == 0 || text < f.example {
			f.example = text
		}
		f.ids++
		if c.codes[was] == c.codes[now] || isSameValue(c.values[c.codes[was]], c.values[c.codes[now]]) {
			f.equal++
			if wasFixed && nowFixed {
				f.fixed++
			}
		}
		compared[0], compared[1] = append(compared[0], was), append(compared[1], now)
	}
	distinct, _ := c.countValues(compared)
	f.values = min(distinct[0], distinct[1])
	return f
}

// least returns the row with the least value, or -1 if all are NULL. fixed reports whether the values are all the same.
func (c *textColumn) least(rows []int) (least int, fixed bool) {
	least, fixed = -1, true
	for _, row := range rows {
		switch code := c.codes[row]; {
		case code == nullCode:
		case least < 0:
			least = row
		case code != c.codes[least]:
			fixed = false
			if c.values[code] < c.values[c.codes[least]] {
				least = row
			}
		}
	}
	return least, fixed
}
