package bronze

import (
	"tarn/format"
	"tarn/pipeline/project"
)

// IsCurrent reports whether Ingest is sure to find nothing to do. It opens no landed file, and takes no query.
func IsCurrent(p *project.Project, source *project.Source, table *format.Snapshot) bool {
	if source.Path == "" || !table.Exists() {
		return false
	}
	arrivals, err := Landed(p.Dir, source.Path)
	if err != nil {
		return false
	}
	_, pending, err := findPending(source, table, arrivals)
	return err == nil && len(pending) == 0
}
