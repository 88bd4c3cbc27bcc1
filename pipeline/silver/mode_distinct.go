package silver

import "tarn/warehouse/engine"

const distinctRows = `
	select {columns} from (
		select * from {rows} {qualify} row_number() over (partition by {values} order by _arrival) = 1{/qualify}
	)`

// distinct is dedupe: the first of the rows that are equal in all of silver's columns.
func (e *eventLog) distinct(rows string) Mode {
	holes := e.holes()
	holes["rows"], holes["values"] = rows, engine.Idents(e.data())
	if len(e.data()) == 0 { // nothing has been delivered, so the columns are not known
		holes["values"] = arrivalColumn
	}
	return selecting(distinctRows, holes, nil)
}
