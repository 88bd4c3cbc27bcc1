package quality

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/warehouse/engine"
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
	table := engine.Ident(c.table.Name)
	order := c.table.Schema.Names() // which row is the repeat: the later one, where that is known
	if containsFold(order, "_file") && containsFold(order, "_row") {
		order = []string{"_file", "_row"}
	}
	c.offendBy(engine.SQL(repeatedRows, engine.Holes{
		"order": engine.Join(order, ", ", func(name string) string { return table + "." + engine.Ident(name) }),
		"table": table, "columns": engine.Idents(columns), "compared": r.compared(),
		"same": matching(table, columns, "is not distinct from", "repeated", columns),
	}), columns)
	c.offenders.identity = columns
}

func (r uniqueRule) names() []string { return format.Schema(r.fields).Names() }

func (r uniqueRule) compared() string {
	if r.nullsEqual {
		return "true"
	}
	return allPresent("", r.names())
}

func allPresent(qualifier string, columns []string) string {
	return engine.Join(columns, " and ", func(name string) string {
		return qualifier + engine.Ident(name) + " is not null"
	})
}

// matching compares the columns of two relations, in pairs.
func matching(left string, leftColumns []string, operator, right string, rightColumns []string) string {
	pairs := make([]string, len(leftColumns))
	for i := range pairs {
		pairs[i] = fmt.Sprintf("%s.%s %s %s.%s",
			left, engine.Ident(leftColumns[i]), operator, right, engine.Ident(rightColumns[i]))
	}
	return strings.Join(pairs, " and ")
}

const countRepeats = `
	select coalesce(sum(copies - 1), 0)::bigint
	from (select count(*) as copies from ({rows}) where {compared} group by {columns})`

func (r uniqueRule) measure(ctx context.Context, t *trial) error {
	own := t.own()
	probe := t.incremental && t.Failing == 0
	if r.proven || probe && len(own.added) == 0 {
		t.Failing = 0
		return nil
	}
	rows, err := t.rows(ctx, own, allRows)
	if err != nil {
		return err
	}
	operator := "="
	if r.nullsEqual && r.mayBeNull(own.Snapshot) {
		operator = "is not distinct from" // far slower, as it is not pushed into the scan
	}
	if probe {
		// There was no repeat, so any that there is now has the value of a new row.
		added, err := t.rows(ctx, own, addedRows)
		if err != nil {
			return err
		}
		rows = fmt.Sprintf("select * from (%s) stored semi join (%s) added on %s",
			rows, added, matching("stored", r.names(), operator, "added", r.names()))
	} else if operator == "=" {
		if counted, err := r.countInBitmap(ctx, t, rows); counted || err != nil {
			return err
		}
	}
	holes := engine.Holes{"rows": rows, "compared": r.compared(), "columns": engine.Idents(r.names())}
	return t.row(ctx, engine.SQL(countRepeats, holes), &t.Failing)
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
func (r uniqueRule) countInBitmap(ctx context.Context, t *trial, rows string) (counted bool, err error) {
	if t.Of < bitmapFrom || slices.ContainsFunc(r.fields, func(f format.Field) bool { return !isInteger(f.Type) }) {
		return false, nil
	}
	bounds := make([]sql.NullInt64, 2*len(r.fields))
	extremes := engine.Join(r.names(), ", ", func(name string) string {
		return fmt.Sprintf("min(%[1]s), max(%[1]s)", engine.Ident(name))
	})
	if err := t.row(ctx, "select "+extremes+" from ("+rows+")", pointers(bounds)...); err != nil {
		return false, err
	}
	bit, size, limit := "0", uint64(1), uint64(min(t.Of*bitsPerRow, maxBitmap))
	for i, name := range r.names() {
		low := bounds[2*i].Int64
		width := uint64(bounds[2*i+1].Int64-low) + 1
		if width == 0 || width > limit/size {
			return false, nil
		}
		bit = fmt.Sprintf("%s + (%s::bigint - (%d)::bigint) * %d", bit, engine.Ident(name), low, size)
		size *= width
	}
	return true, t.row(ctx, fmt.Sprintf(
		"select count(at_bit) - coalesce(bit_count(bitstring_agg(at_bit, 0, %d)), 0) from (select %s as at_bit from (%s))",
		size, bit, rows), &t.Failing)
}

func pointers[T any](values []T) []any {
	all := make([]any, len(values))
	for i := range values {
		all[i] = &values[i]
	}
	return all
}

// referenceRule fails each row whose columns, none of them NULL, match no row of a parent table.
type referenceRule struct {
	columns []string
	parent  string
	key     []string
}

const orphanRows = `select child.* from {child} child anti join {parent} parent on {same} where {present}`

func (r referenceRule) orphans(child, parent string) string {
	return engine.SQL(orphanRows, engine.Holes{
		"child": child, "parent": parent, "present": allPresent("child.", r.columns),
		"same": matching("child", r.columns, "=", "parent", r.key),
	})
}

func (c *compilation) compileReference(ctx context.Context) {
	d, tableKey := c.declared, "table"
	if !d.Has(tableKey) {
		tableKey = "to"
	}
	parent, ok := c.read(d.References.Table, d.At(tableKey))
	if !ok {
		return
	}
	r := referenceRule{columns: d.Columns, parent: parent.Name, key: d.References.Key}
	if len(r.key) == 0 {
		lacks := func(name string) bool { return parent.Schema.Index(name) < 0 }
		itself := parent.Name == c.table.Name
		if r.key = r.columns; (itself || slices.ContainsFunc(r.key, lacks)) && len(parent.Key) == len(r.key) {
			r.key = parent.Key
		}
	}
	if len(r.key) != len(r.columns) {
		c.report(d.At("key").Errorf("%d columns cannot refer to %d", len(r.columns), len(r.key)))
		return
	}
	sameTypes := true
	for i, name := range r.key {
		at := parent.Schema.Index(name)
		if at < 0 {
			c.report(noColumn(d.At("key", i), parent, name))
			return
		}
		own, theirs := c.field(r.columns[i]).Type, parent.Schema[at].Type
		if (own.Kind == format.String) != (theirs.Kind == format.String) {
			c.report(d.ColumnAt(i).Errorf("%s is %s, but %s.%s is %s", r.columns[i], engine.SQLType(own), parent.Name, name,
				engine.SQLType(theirs)).WithHint("give both one type"))
			return
		}
		sameTypes = sameTypes && (own.Kind == theirs.Kind && !own.Nested() || isNumber(own) && isNumber(theirs))
		c.personal = c.personal || parent.isPersonal(name)
	}
	query := r.orphans(engine.Ident(c.table.Name), engine.Ident(parent.Name))
	if !sameTypes {
		c.describe(ctx, query, 0, "", d.At())
	}
	c.rule = r
	c.problem = fmt.Sprintf("have a value of %s that is not in %s", strings.Join(r.columns, ", "), parent.Name)
	c.offendBy(query, r.columns)
}

// The keys that the parent has lost are nearly always none, and then the child is not scanned.
const abandonedRows = `
	select child.* from ({child}) child
	semi join (select {key} from ({removed}) except select {key} from ({added})) lost on {same}`

func (r referenceRule) measure(ctx context.Context, t *trial) error {
	child, parent := t.own(), t.tables[r.parent]
	children, err := t.rows(ctx, child, allRows)
	if err != nil {
		return err
	}
	parents, err := t.rows(ctx, parent, allRows)
	if err != nil {
		return err
	}
	count := func(children string, dest *int64) error {
		return t.row(ctx, "select count(*) from ("+r.orphans("("+children+")", "("+parents+")")+")", dest)
	}
	if !t.incremental || t.Failing > 0 {
		return count(children, &t.Failing)
	}
	// There was no orphan, so any that there is now is new, or has lost its parent.
	var suspects []string
	if len(child.added) > 0 {
		added, err := t.rows(ctx, child, addedRows)
		if suspects = append(suspects, added); err != nil {
			return err
		}
	}
	if len(parent.removed) > 0 {
		holes := engine.Holes{
			"child": children, "key": engine.Idents(r.key), "same": matching("child", r.columns, "=", "lost", r.key),
		}
		if holes["removed"], err = t.rows(ctx, parent, removedRows); err != nil {
			return err
		}
		if holes["added"], err = t.rows(ctx, parent, addedRows); err != nil {
			return err
		}
		suspects = append(suspects, engine.SQL(abandonedRows, holes))
	}
	for _, rows := range suspects {
		if err := count(rows, &t.Failing); err != nil {
			return err
		} else if t.Failing > 0 {
			return count(children, &t.Failing) // a row may be suspect on both counts
		}
	}
	return nil
}
