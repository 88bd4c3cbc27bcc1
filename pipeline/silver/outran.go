package silver

import (
	"maps"
	"slices"

	"tarn/format"
	"tarn/pipeline/bronze"
)

// Outran reports whether events were typed from commits that a bronze table does not have: it has been deleted, or
// restored from a copy.
func Outran(events, raw *format.Snapshot) bool {
	revision := readSummary(events).Bronze
	// The revision of a source that has had no delivery names no table.
	return revision != "" && revision[0] != '/' && !bronze.HasPassed(raw, revision)
}

// TypedDeliveries returns the IDs of the deliveries that events hold. whole has only the last part of each file that
// grew, and none without rows.
func TypedDeliveries(events *format.Snapshot) (all, whole []int64, err error) {
	accounts, err := readAccounts(events, readSummary(events))
	lastParts := map[int64]int64{}
	for _, a := range sortedAccounts(accounts) {
		if a.Rows > 0 {
			lastParts[a.origin()] = a.ID
		}
	}
	return slices.Sorted(maps.Keys(accounts)), slices.Sorted(maps.Values(lastParts)), err
}
