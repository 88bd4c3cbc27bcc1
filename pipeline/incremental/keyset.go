package incremental

import (
	"fmt"
	"strings"

	"tarn/warehouse/engine"
)

// A keySet is a table of distinct keys, in the columns k0, k1 and so on, by which rows are picked.
type keySet struct {
	table string
	// needsCare says which columns must be matched with IS NOT DISTINCT FROM. It is several times slower than =, and
	// no filter reaches the scan from it, so it is kept for those that hold a NULL or could hide one.
	needsCare []bool
}

func keyNames(width int) []string {
	names := make([]string, width)
	for i := range names {
		names[i] = fmt.Sprintf("k%d", i)
	}
	return names
}

const holdNulls = `select bool_or(columns(*) is null or typeof(columns(*)) ~ '(STRUCT|TUPLE|MAP|UNION).*|.*\]') from `

// keys collects the rows of a query, which has so many columns and may be empty text. It is nil if there is none.
func (w *writer) keys(query string, width int) *keySet {
	if query == "" {
		return nil
	}
	names := keyNames(width)
	table := w.materialize("select distinct * from (" + query + ") keys(" + strings.Join(names, ", ") + ")")
	if table == "" {
		return nil
	}
	set := &keySet{table: table, needsCare: make([]bool, width)}
	flags := make([]any, width)
	for i := range flags {
		flags[i] = &set.needsCare[i]
	}
	w.row(holdNulls+table, flags...)
	return set
}

// join is a semi or an anti join that matches values with the keys. Each key is first cast to its type, if given.
func (k *keySet) join(kind string, values []string, types ...string) string {
	matches := make([]string, len(values))
	for i, value := range values {
		key, comparison := fmt.Sprintf("%s.k%d", k.table, i), "="
		if types != nil {
			key += "::" + types[i]
		}
		if k.needsCare[i] {
			comparison = "is not distinct from"
		}
		matches[i] = fmt.Sprintf("(%s %s %s)", value, comparison, key)
	}
	return engine.SQL(" {kind} join {keys} on {matches}", engine.Holes{
		"kind": kind, "keys": k.table, "matches": strings.Join(matches, " and "),
	})
}

// A slice picks the rows of a node whose columns hold one of the keys.
type slice struct {
	columns []int
	keys    *keySet
}
