package bronze

import (
	"fmt"
	"strconv"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// Large files do not fit in a textTable, so they are compared by a cross-section: the rows that have certain values in
// one column, such as every tenth order or campaign. A row that comes again is then in the section in both files or in
// neither, and the tests for small files apply.

// A crossSection holds about smallRows rows of each file of some pairs. The zero value has no pairs.
type crossSection struct {
	table *textTable
	pairs []deliveryPair
}

const sectionCounts = `
	select count(*) filter (is_shared), coalesce(sum(size), 0)::bigint
	from (select min(_batch_id) < max(_batch_id) as is_shared, count(*) as size from {rows} group by {column})`

// readCrossSection reads a cross-section of some pairs, each of which has a large file.
func (c *overlapCheck) readCrossSection(pairs []deliveryPair) (crossSection, error) {
	columns := c.columnsOf(pairs)
	if len(columns) == 0 {
		return crossSection{}, nil
	}
	column, err := c.rows.mostVariedName(pairs[0].later, columns)
	if err != nil || column == "" {
		return crossSection{}, err
	}
	var longest int64
	for _, pair := range pairs {
		longest = max(longest, pair.longest())
	}
	inSection := fmt.Sprintf("%[1]s is not null and hash(%[1]s::varchar) %% %[2]d = 0", duckdb.Ident(column), longest/smallRows)
	if mayShare, err := c.mayShareValues(pairs, column, inSection); !mayShare {
		return crossSection{}, err
	}
	rows, err := c.rows.rowsOf(c.partsOf(pairs))
	if err != nil {
		return crossSection{}, err
	}
	rows = "(from " + rows + " where " + inSection + ")"
	// To read the one column is much quicker than to read them all, and shows that most files have nothing in common.
	var shared, size int64
	query := duckdb.SQL(sectionCounts, duckdb.Fragments{"rows": rows, "column": duckdb.Ident(column)})
	err = c.rows.session.Row(c.rows.ctx, query, &shared, &size)
	const maxSize = 25 * smallRows // one value may have most of the rows
	if err != nil || shared == 0 || size > maxSize {
		return crossSection{}, err
	}
	table, err := c.rows.readTable(rows, columns)
	return crossSection{table, pairs}, err
}

// mayShareValues is false if each pair has one small file, and no large file has a value that a small one has in a column
// of the rows that meet a condition. Those few are looked up, so a batch does not cost a reading of a long history.
func (c *overlapCheck) mayShareValues(pairs []deliveryPair, column, condition string) (bool, error) {
	var small, large []int64
	for _, pair := range pairs {
		short, long := pair.later, pair.earlier
		if short.records() > long.records() {
			short, long = long, short
		}
		if short.records() > smallRows {
			return true, nil
		}
		small, large = append(small, c.ledger.Parts(short.ID)...), append(large, c.ledger.Parts(long.ID)...)
	}
	rows, err := c.rows.rowsOf(small)
	if err != nil {
		return false, err
	}
	values := "select " + duckdb.Ident(column) + " from " + rows + " where " + condition
	if rows, err = c.rows.rowsOf(large, engine.Lookup{Column: column, Values: values}); err != nil {
		return false, err
	}
	var shares bool
	query := fmt.Sprintf("select exists (from %s semi join (%s) using (%s))", rows, values, duckdb.Ident(column))
	err = c.rows.session.Row(c.rows.ctx, query, &shares)
	return shares, err
}

// mostVariedName returns the column of ids, dates or words that has most values in a delivery's first rows, or "".
func (c *rowComparer) mostVariedName(d *Delivery, columns []string) (string, error) {
	const inspected = 2000
	rows, err := c.rowsOf([]int64{d.ID})
	if err != nil {
		return "", err
	}
	head, err := c.readTable("(from "+rows+" limit "+strconv.Itoa(inspected)+")", columns)
	if err != nil {
		return "", err
	}
	best, most := "", 0
	for _, column := range head.columns {
		if len(column.values) > most && column.holdsNames(rowPair{head.rowsOf(d.ID)}) {
			best, most = column.name, len(column.values)
		}
	}
	return best, nil
}

// addSharing makes candidates of the pairs whose sections share enough rows. The samples miss such files if they differ
// in a column that the source leaves out.
func (c *overlapCheck) addSharing(section crossSection) {
	for _, pair := range section.pairs {
		if section.table.countSharedRows(c.rowsIn(section.table, pair)) >= minSignificant {
			c.candidates[pair.later.ID] = append(c.candidates[pair.later.ID], pair.earlier.ID)
		}
	}
}

// countSharedRows counts the distinct rows that both files have.
func (t *textTable) countSharedRows(rows rowPair) int {
	var keys rowKeys
	for _, column := range t.columns {
		keys = keys.with(rows, func(row int) int64 { return int64(column.codes[row]) })
	}
	return keys.distinct - keys.count
}
