package bronze

import (
	"fmt"
	"strconv"

	"tarn/warehouse/duckdb"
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
	parts := c.partsOf(pairs)
	rows, err := c.rows.rowsOf(parts)
	if err != nil {
		return crossSection{}, err
	}
	var longest int64
	for _, pair := range pairs {
		longest = max(longest, pair.longest())
	}
	rows = fmt.Sprintf("(from %[1]s where %[2]s is not null and hash(%[2]s::varchar) %% %[3]d = 0)", rows, column, longest/smallRows)
	// To read the one column is much quicker than to read them all, and shows that most files have nothing in common.
	var shared, size int64
	query := duckdb.SQL(sectionCounts, duckdb.Fragments{"rows": rows, "column": column})
	err = c.rows.session.Row(c.rows.ctx, query, &shared, &size)
	const maxSize = 25 * smallRows // one value may have most of the rows
	if err != nil || shared == 0 || size > maxSize {
		return crossSection{}, err
	}
	table, err := c.rows.readTable(rows, columns)
	return crossSection{table, pairs}, err
}

// mostVariedName returns SQL for the column of ids, dates or words that has most values in a delivery's first rows, or "".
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
			best, most = duckdb.Ident(column.name), len(column.values)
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
