package pipeline

import (
	"context"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/pipeline/project"
	"tarn/pipeline/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
)

// modelJob is the refresh of a model from the given inputs.
func (w *Workspace) modelJob(
	ctx context.Context, s *engine.Session, t *Table, inputs map[string]incremental.Input,
) (incremental.Job, error) {
	// As DuckDB prints it, the query has no comments, header or final semicolon: editing those rebuilds nothing.
	query, err := s.Render(ctx, t.tree)
	if err != nil {
		return incremental.Job{}, err
	}
	job := incremental.Job{SQL: query, Key: t.Key, Inputs: inputs}
	job.Definition = map[string]string{"the query": query, "the time zone": w.Project.Timezone}
	job.Target, err = w.Lake.Table(t.Layer, t.Name).Latest(ctx)
	return job, err
}

// modeJob is the refresh of a source's silver table from its events. There is none where the two are one table.
func (w *Workspace) modeJob(
	ctx context.Context, source *project.Source, events *format.Snapshot,
) (job incremental.Job, ok bool, err error) {
	mode, err := silver.Query(source, events)
	if mode == nil || err != nil {
		return job, false, err
	}
	job = incremental.Job{
		SQL: mode.SQL, FullSQL: mode.Rebuild, Key: mode.Key,
		Definition: map[string]string{"what the mode selects": mode.SQL},
		Inputs:     map[string]incremental.Input{source.EventsTable(): {Snapshot: events}},
	}
	job.Target, err = w.Lake.Table(lake.Silver, source.SilverTable()).Latest(ctx)
	return job, true, err
}

// silverTables opens the tables that typing a source's rows writes.
func (w *Workspace) silverTables(ctx context.Context, source *project.Source, raw *format.Snapshot) (silver.Tables, error) {
	events, err := w.Lake.Table(lake.Silver, source.EventsTable()).Latest(ctx)
	if err != nil {
		return silver.Tables{}, err
	}
	quarantine, err := w.Lake.Table(lake.Quarantine, source.QuarantineTable()).Latest(ctx)
	return silver.Tables{Bronze: raw, Events: events, Quarantine: quarantine}, err
}
