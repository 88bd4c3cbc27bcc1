package bronze

import (
	"context"

	"tarn/format"
	"tarn/pipeline/project"
)

// IsCurrent reports whether Ingest is sure to find nothing to do. It opens no landed file, and takes no query.
func IsCurrent(ctx context.Context, p *project.Project, source *project.Source, table *format.Snapshot) bool {
	if source.Path == "" || !table.Exists() {
		return false
	}
	arrivals, err := Landed(ctx, p, source.Path)
	if err != nil {
		return false
	}
	_, pending, err := findPending(source, table, arrivals)
	return err == nil && len(pending) == 0
}
