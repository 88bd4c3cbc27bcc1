package pipeline

import (
	"context"

	"tarn/format"
	"tarn/pipeline/project"
)

// removeDamaged deletes the derived tables whose logs cannot be read, for a full run to build them anew.
func (r *run) removeDamaged(ctx context.Context, p *project.Project) error {
	for _, at := range locations(p) {
		_, err := r.Lake.Table(at.layer, at.name).Latest(ctx)
		if !at.layer.Derived() || !format.IsCorrupt(err) {
			continue
		}
		if err := r.Lake.Remove(ctx, at.layer, at.name); err != nil {
			return err
		}
		r.report.Notes = append(r.report.Notes, "the log of "+at.name+" was damaged, so its earlier versions are gone")
	}
	return nil
}
