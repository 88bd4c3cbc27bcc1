package silver

import (
	"slices"

	"tarn/pipeline/source/bronze"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

const latestRows = `
	select {columns} from (
		select * from {events} where not _quarantined
		{qualify} row_number() over (partition by {key} order by {newest_first}) = 1{/qualify}
	) {unless_deleted}`

// Finding the losers takes only the narrow columns, and the wide rows then stream past them in order of arrival.
const allButLosers = `
	select {columns} from (select * from {events} where not _quarantined and not _deleted)
	anti join (
		select _arrival from {events} where not _quarantined
		qualify row_number() over (partition by {key} order by {newest_first}) > 1
	) using (_arrival)`

const eventsLeftOut = `
	select {position} from {events} where _quarantined or _deleted
	union all
	select {position} from {events} where not _quarantined
	qualify row_number() over (partition by {key} order by {newest_first}) > 1`

// ownColumns are those of an events table that show nothing which silver hides.
var ownColumns = []string{arrivalColumn, deletedColumn, quarantinedColumn, fatalColumn, unchangedColumn, positionColumn, timeColumn}

// latest is the modes upsert and cdc: the newest good event of each key, unless it is a delete.
func (e *eventLog) latest() Mode {
	fragments := e.fragments()
	mode := selecting(latestRows, fragments, e.Key)
	mode.Rebuild = duckdb.SQL(allButLosers, fragments)
	isHidden := func(name string) bool { return !slices.Contains(ownColumns, name) }
	if len(e.Unchanged) == 0 && !slices.ContainsFunc(e.schema.Names()[e.schema.Index(bronze.RowColumn)+1:], isHidden) {
		fragments["position"] = engine.PositionColumn
		mode.LeftOut = duckdb.SQL(eventsLeftOut, fragments)
	}
	return mode
}
