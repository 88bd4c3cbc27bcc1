package silver

import (
	"fmt"
	"slices"
	"strconv"

	"tarn/warehouse/engine"
)

func (e *eventLog) newestLoad() load {
	if len(e.Loads) == 0 {
		return load{}
	}
	return e.Loads[len(e.Loads)-1]
}

func (e *eventLog) newestRows() string {
	return fmt.Sprintf("(select * from %s where _load = %d)", e.table(), e.newestLoad().ID)
}

// wholeSnapshot is the mode snapshot without a key: the good rows of the newest load.
func (e *eventLog) wholeSnapshot() Mode {
	if e.source.Dedupe {
		return e.distinct(e.newestRows())
	}
	holes := e.holes()
	holes["rows"] = e.newestRows()
	return selecting("select {columns} from {rows}", holes, nil)
}

// heldRows adds to the newest load the earlier rows of its quarantined keys, back to the last load that lacked the key:
// a key's nth newest load is the nth newest of all only if there is no gap.
const heldRows = `(
	select * from (
		select * from {events} where _load = {newest}
		union all
		select * from (select * from {events} where _load < {newest})
		semi join (select {key} from {events} where _load = {newest} and _quarantined) using ({key})
	) qualify _load = [{loads}][dense_rank() over (partition by {key} order by _load desc)])`

// keyedSnapshot is the mode snapshot with a key: the keys of the newest load, each with its newest good row.
func (e *eventLog) keyedSnapshot() Mode {
	holes := e.holes()
	if newest := e.newestLoad(); newest.Quarantined {
		loads := slices.Clone(e.Loads)
		slices.Reverse(loads)
		holes["newest"] = strconv.FormatInt(newest.ID, 10)
		holes["loads"] = engine.Join(loads, ", ", func(l load) string { return strconv.FormatInt(l.ID, 10) })
		holes["events"] = engine.SQL(heldRows, holes)
	} else {
		holes["events"] = e.newestRows()
	}
	return selecting(latestRows, holes, e.Key)
}

// withAbsences adds a delete wherever a key is in one load and not in the next.
const withAbsences = `(
	select * from {events}
	union all
	select * exclude (__tarn_next, __tarn_next_time) replace (
		true as _deleted, false as _quarantined, null::bigint as _arrival, __tarn_next as _load,
		__tarn_next_time as _delivered_at {no_time})
	from (select *, [{next}][list_position([{loads}], _load)] as __tarn_next,
		[{next_times}][list_position([{loads}], _load)] as __tarn_next_time from {events})
	qualify __tarn_next is not null
		and coalesce(lead(_load) over (partition by {key} order by _load, _arrival) > __tarn_next, true))`

// snapshotEvents returns the events of all loads, with the deletes that they imply.
func (e *eventLog) snapshotEvents(timeType string) string {
	holes := e.holes()
	if len(e.Loads) < 2 {
		return holes["events"]
	}
	id := func(l load) string { return strconv.FormatInt(l.ID, 10) }
	holes["loads"], holes["next"] = engine.Join(e.Loads, ", ", id), engine.Join(e.Loads[1:], ", ", id)
	holes["next_times"] = engine.Join(e.Loads[1:], ", ", func(l load) string {
		return l.Time + "::timestamp::" + timeType
	})
	if holes["no_time"] = ""; e.Time != "" {
		holes["no_time"] = ", null::" + timeType + " as " + engine.Ident(e.Time)
	}
	return engine.SQL(withAbsences, holes)
}
