package incremental

import (
	"fmt"
	"strings"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// A keySet is a table of distinct keys, in the columns k0, k1 and so on, by which rows are picked.
type keySet struct {
	table string
	rows  int64
	// nullSafe says which columns must be matched with IS NOT DISTINCT FROM. It is several times slower than =, and
	// no filter reaches the scan from it, so it is kept for those that hold a NULL or could hide one.
	nullSafe []bool
	types    []string
	// ofUnion: the keys have the types of a set operation, and are matched within one of its branches.
	ofUnion bool
}

func keyNames(width int) []string {
	names := make([]string, width)
	for i := range names {
		names[i] = fmt.Sprintf("k%d", i)
	}
	return names
}

// lookup looks for the i-th part of the keys.
func (k *keySet) lookup(i int) engine.Lookup {
	return engine.Lookup{Values: fmt.Sprintf("select k%d from %s", i, k.table)}
}

// keys collects the rows of a query, which has so many columns and may be empty text. It is nil if there is none.
func (sb *sqlBuilder) keys(query string, width int) *keySet {
	if query == "" {
		return nil
	}
	names := keyNames(width)
	table, count := sb.materializeEvenIfEmpty("select distinct * from (" + query + ") keys(" + strings.Join(names, ", ") + ")")
	if count == 0 {
		return nil
	}
	set := &keySet{table: table, rows: count, nullSafe: make([]bool, width), types: make([]string, width)}
	sb.fail(sb.session.Chunks(sb.ctx, "from "+table, func(columns []duckdb.Vector, rows int) error {
		for i, column := range columns {
			set.types[i], set.nullSafe[i] = column.Type.SQL(), set.nullSafe[i] || len(column.Type.Members) > 0
			for range column.Nulls(rows) {
				set.nullSafe[i] = true
			}
		}
		return nil
	}))
	return set
}

// semiJoin matches values with the keys. Each key is first cast to its type, if given.
func (k *keySet) semiJoin(values []string, types ...string) string {
	matches := make([]string, len(values))
	for i, value := range values {
		key, comparison := fmt.Sprintf("%s.k%d", k.table, i), "="
		if types != nil {
			key += "::" + types[i]
		} else if k.ofUnion && k.types[i] == "VARCHAR" { // the branch may have numbers, and a key be none
			key = fmt.Sprintf("try(cast_to_type(%s, %s))", key, value)
		}
		if k.nullSafe[i] {
			comparison = "is not distinct from"
		}
		matches[i] = fmt.Sprintf("(%s %s %s)", value, comparison, key)
	}
	return " semi join " + k.table + " on " + strings.Join(matches, " and ")
}

// A slice picks the rows of a node whose columns hold one of the keys.
type slice struct {
	columns []int
	keys    *keySet
}

// ofBranch is the slice of a set operation, which may be nil, for one of its branches. There it may pick more.
func (s *slice) ofBranch() *slice {
	if s == nil {
		return nil
	}
	keys := *s.keys
	keys.ofUnion = true
	return &slice{s.columns, &keys}
}
