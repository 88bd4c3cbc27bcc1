package lake

import (
	"context"

	"tarn/format/storage"
)

// Exists reports whether a run has ever written to a lake at the root of store. Folders that are merely named like
// its layers are not one.
func Exists(ctx context.Context, store storage.Store) bool {
	if _, err := store.Stat(ctx, storage.LockName); err == nil {
		return true
	}
	if _, err := store.Stat(ctx, markName); err == nil {
		return true
	}
	records, _ := store.List(ctx, string(Ops), "") // a copy may lack hidden files
	for _, entry := range records {
		if entry.Name == "ops_runs" || entry.Name == ReleasesTable {
			return true
		}
	}
	return false
}
