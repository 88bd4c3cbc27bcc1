package incremental

import (
	"fmt"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// readInputs fills p.inputs, and returns how many rows have changed. It applies the cost rule.
func (p *planner) readInputs(inputs map[string]Input) (changed int64) {
	var total int64
	for name, input := range inputs {
		total += input.Snapshot.NumRows()
		if old := p.snapshots[before][name]; old != input.Snapshot {
			var rows int64
			p.inputs[name], rows = p.readInput(name, old, input)
			changed += rows
		}
	}
	p.requireFew(changed, total)
	return changed
}

func (p *planner) readInput(name string, old *format.Snapshot, input Input) (delta string, rows int64) {
	now := input.Snapshot
	if input.Delta != nil && input.Delta.From == old.Bookmark() {
		return "from " + input.Delta.Table, input.Delta.Rows
	}
	removedRows, addedRows, err := format.Diff(p.ctx, old, now)
	p.fail(err)
	p.appendOnly[name] = len(removedRows) == 0
	removed, err := p.session.Scanner.ScanRows(p.ctx, old, removedRows)
	p.fail(err)
	added, err := p.session.Scanner.ScanRows(p.ctx, now, addedRows)
	p.fail(err)
	side := func(rows, sign string) string {
		if rows == "" {
			return ""
		}
		return fmt.Sprintf("select *, %s::bigint as %s from (%s)", sign, weight, rows)
	}
	delta = unionAll(side(added, "1"), side(removed, "(-1)"))
	rows = format.CountRows(removedRows) + format.CountRows(addedRows)
	if removed == "" || added == "" || rows > rebuildFloor && rows > now.NumRows() {
		return delta, rows
	}
	// The rows that survived in a rewritten file are on both sides.
	table, rows := p.materializeEvenIfEmpty(fmt.Sprintf(
		"select %[1]s, sum(%[2]s)::bigint as %[2]s from (%[3]s) group by %[4]s having sum(%[2]s) <> 0",
		duckdb.Idents(now.Schema().Names()), weight, delta, engine.Identity("", engine.ColumnsOf(now.Schema()))))
	return "from " + table, rows
}
