package silver

import "strings"

const distinctRows = `
	select {columns} from (
		select * from {rows} {qualify} row_number() over (partition by {values} order by _arrival) = 1{/qualify}
	)`

// distinct is dedupe: the first of the rows that are identical in all of silver's columns.
func (e *eventLog) distinct(rows string) Mode {
	var values []string
	for _, name := range e.data() {
		values = append(values, e.identity("", name)...)
	}
	holes := e.holes()
	holes["rows"], holes["values"] = rows, strings.Join(values, ", ")
	if len(e.data()) == 0 { // nothing has been delivered, so the columns are not known
		holes["values"] = arrivalColumn
	}
	return selecting(distinctRows, holes, nil)
}
