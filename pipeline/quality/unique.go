package quality

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/warehouse/duckdb"
)

// uniqueRule fails each row that repeats another's value of some columns.
type uniqueRule struct {
	fields     []format.Field
	nullsEqual bool // as in a key; otherwise rows with a NULL are not compared
	proven     bool
}

const repeatedRows = `
	select * from {table} semi join (
		select {columns} from {table} where {compared} group by all having count(*) > 1
	) repeated on {same}
	qualify row_number() over (partition by {columns} order by {order}) > 1`

func (c *Check) requireUnique(columns []string, nullsEqual bool) {
	r := uniqueRule{nullsEqual: nullsEqual}
	for _, column := range columns {
		r.fields = append(r.fields, c.field(column))
	}
	outside := func(key string) bool { return !containsFold(columns, key) }
	r.proven = c.table.KeyProven && len(c.table.Key) > 0 && !slices.ContainsFunc(c.table.Key, outside)
	c.rule, c.problem = r, "repeat a value of "+strings.Join(columns, ", ")
	if nullsEqual {
		c.problem = "repeat a key (" + strings.Join(columns, ", ") + ")"
	}
	table := duckdb.Ident(c.table.Name)
	order := c.table.Schema.Names() // which row is the repeat: the later one, where that is known
	if containsFold(order, "_file") && containsFold(order, "_row") {
		order = []string{"_file", "_row"}
	}
	c.setOwnFailingRows(duckdb.SQL(repeatedRows, duckdb.Fragments{
		"order": duckdb.Join(order, ", ", func(name string) string { return table + "." + duckdb.Ident(name) }),
		"table": table, "columns": duckdb.Idents(columns), "compared": r.compared(),
		"same": matching(table, columns, "is not distinct from", "repeated", columns),
	}), columns)
	c.failingRows.identity = columns
}

func (r uniqueRule) names() []string { return format.Schema(r.fields).Names() }

func (r uniqueRule) compared() string {
	if r.nullsEqual {
		return "true"
	}
	return allPresent("", r.names())
}

func allPresent(qualifier string, columns []string) string {
	return duckdb.Join(columns, " and ", func(name string) string {
		return qualifier + duckdb.Ident(name) + " is not null"
	})
}

// matching compares the columns of two relations, in pairs.
func matching(left string, leftColumns []string, operator, right string, rightColumns []string) string {
	pairs := make([]string, len(leftColumns))
	for i := range pairs {
		pairs[i] = fmt.Sprintf("%s.%s %s %s.%s",
			left, duckdb.Ident(leftColumns[i]), operator, right, duckdb.Ident(rightColumns[i]))
	}
	return strings.Join(pairs, " and ")
}

// Only the values of changed rows can gain or lose a repeat. If there was none to lose, only those of new rows count.
const (
	countRepeats = `
		select coalesce(sum(copies - 1), 0)::bigint
		from (select count(*) as copies from ({rows}) where {compared} group by {columns})`
	changedValues   = `(select {columns} from {t.added} union all select {columns} from {t.removed})`
	rowsLikeChanged = `select * from {stored} stored semi join {changed} changed on {same}`
)

func (r uniqueRule) measure(ctx context.Context, e *checkEvaluation) error {
	own := e.own()
	if r.proven || e.incremental && e.Failing == 0 && len(own.added) == 0 {
		e.Failing = 0
		return nil
	}
	operator := "="
	if r.nullsEqual && (r.mayBeNull(own.Snapshot) || e.incremental && r.mayBeNull(own.Before)) {
		operator = "is not distinct from" // far slower, as it is not pushed into the scan
	}
	fragments := duckdb.Fragments{
		"compared": r.compared(), "columns": duckdb.Idents(r.names()),
		"same": matching("stored", r.names(), operator, "changed", r.names()),
	}
	count := func(rows string) (repeats int64, err error) {
		fragments["rows"] = rows
		err = e.row(ctx, duckdb.SQL(countRepeats, fragments), &repeats)
		return repeats, err
	}
	if !e.incremental {
		counted, err := false, error(nil)
		if operator == "=" {
			counted, err = r.countInBitmap(ctx, e)
		}
		if counted || err != nil {
			return err
		}
		rows, err := e.rows(ctx, own, allRows)
		if err == nil {
			e.Failing, err = count(rows)
		}
		return err
	}
	var changed duckdb.Template = "{t.added}"
	if e.Failing > 0 {
		changed = changedValues
	}
	var err error
	if fragments["changed"], err = e.fill(ctx, changed, fragments, map[string]*change{"t": own}); err != nil {
		return err
	}
	countLikeChanged := func(table *format.Snapshot) (repeats int64, err error) {
		if fragments["stored"], err = e.rowsLike(ctx, table, r.names(), operator, fragments["changed"], r.names()); err != nil {
			return 0, err
		}
		return count(duckdb.SQL(rowsLikeChanged, fragments))
	}
	var before int64
	if e.Failing > 0 {
		if before, err = countLikeChanged(own.Before); err != nil {
			return err
		}
	}
	now, err := countLikeChanged(own.Snapshot)
	e.Failing, e.sameFailingRows = e.Failing+now-before, now+before == 0
	if now > 0 {
		e.newFailingRows = e.check.failingRowsAmong(fragments["rows"])
	}
	return err
}

func (r uniqueRule) mayBeNull(snapshot *format.Snapshot) bool {
	return slices.ContainsFunc(r.fields, func(f format.Field) bool {
		return len(snapshot.FilesWhere(format.Condition{Column: f.Name, Op: format.IsNull})) > 0
	})
}

const (
	bitmapFrom = 20_000  // rows, below which a second query costs more than the bitmap saves
	bitsPerRow = 128     // past which it is larger than a hash table
	maxBitmap  = 1 << 29 // bits, for each thread
)

// countInBitmap counts repeats several times faster than hashing does, if the columns are integers that lie close.
func (r uniqueRule) countInBitmap(ctx context.Context, e *checkEvaluation) (counted bool, err error) {
	if e.Of < bitmapFrom || slices.ContainsFunc(r.fields, func(f format.Field) bool { return !f.Type.IsInteger() }) {
		return false, nil
	}
	rows, err := e.rows(ctx, e.own(), allRows)
	if err != nil {
		return false, err
	}
	bounds := make([]sql.NullInt64, 2*len(r.fields))
	extremes := duckdb.Join(r.names(), ", ", func(name string) string {
		return fmt.Sprintf("min(%[1]s), max(%[1]s)", duckdb.Ident(name))
	})
	if err := e.row(ctx, "select "+extremes+" from ("+rows+")", pointers(bounds)...); err != nil {
		return false, err
	}
	bit, size, limit := "0", uint64(1), uint64(min(e.Of*bitsPerRow, maxBitmap))
	for i, name := range r.names() {
		low := bounds[2*i].Int64
		width := uint64(bounds[2*i+1].Int64-low) + 1
		if width == 0 || width > limit/size {
			return false, nil
		}
		bit = fmt.Sprintf("%s + (%s::bigint - (%d)::bigint) * %d", bit, duckdb.Ident(name), low, size)
		size *= width
	}
	return true, e.row(ctx, fmt.Sprintf(
		"select count(at_bit) - coalesce(bit_count(bitstring_agg(at_bit, 0, %d)), 0) from (select %s as at_bit from (%s))",
		size, bit, rows), &e.Failing)
}

func pointers[T any](values []T) []any {
	all := make([]any, len(values))
	for i := range values {
		all[i] = &values[i]
	}
	return all
}
