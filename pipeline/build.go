package pipeline

import (
	"context"
	"fmt"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/pipeline/incremental"
	"tarn/pipeline/quality"
	"tarn/pipeline/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
)

// ingest stages a source's new deliveries.
func (r *run) ingest(ctx context.Context, s *engine.Session, st *step) error {
	stored, err := r.Lake.Table(lake.Bronze, st.table.Name).Latest(ctx)
	if err != nil {
		return err
	}
	this := bronze.Run{ID: r.report.ID, Time: r.report.StartedAt}
	tx, taken, err := bronze.Ingest(ctx, s, r.graph.Project, st.table.Source, stored, this)
	if err != nil {
		return err
	}
	task := st.task
	task.RowsIn, task.RowsOut, task.SkippedFiles, task.Reason = taken.Rows, taken.Rows, taken.Skipped, "no new file"
	if n := len(taken.Deliveries); n > 0 {
		if task.Strategy, task.Reason = incremental.Incremental, fmt.Sprintf("%d new files", n); n == 1 {
			task.Reason = taken.Deliveries[0].File
		}
		if stored.NumRows() == 0 {
			task.Strategy = incremental.Full
		}
	}
	return st.stage(ctx, stored, tx)
}

// build brings a table up to date and checks it. Gold stays staged, for the release.
func (r *run) build(ctx context.Context, s *engine.Session, st *step) (err error) {
	switch {
	case st.table.Layer == lake.Bronze:
	case st.table.Schema == nil:
		st.task.Status, st.task.Reason = Skipped, "its columns are unknown until data lands"
		return nil
	case st.table.Source != nil:
		err = r.buildSilver(ctx, s, st)
	default:
		err = r.buildModel(ctx, s, st)
	}
	if err != nil {
		return err
	}
	if st.table.Layer != lake.Gold {
		if err := st.commit(ctx); err != nil {
			return err
		}
	}
	results, err := quality.Run(ctx, s, st.Snapshot, st.table.checks)
	st.checks = append(st.checks, results...)
	return err
}

// stage makes tx, which may be nil, the step's pending change to stored.
func (st *step) stage(ctx context.Context, stored *format.Snapshot, tx *format.Transaction) (err error) {
	if st.Snapshot, st.staged = stored, tx; tx != nil {
		st.Snapshot, err = tx.Staged(ctx)
	}
	return err
}

func (st *step) commit(ctx context.Context) error {
	if st.staged == nil {
		return nil
	}
	committed, err := st.staged.Commit(ctx)
	if err != nil {
		return fmt.Errorf("commit %s: %w", st.table.Name, err)
	}
	st.Snapshot, st.staged = committed, nil
	return nil
}

func (r *run) buildModel(ctx context.Context, s *engine.Session, st *step) error {
	inputs := map[string]incremental.Input{}
	for _, name := range st.table.Inputs {
		inputs[name] = r.steps[name].Input
	}
	job, err := r.modelJob(ctx, st.table, inputs, r.report.StartedAt)
	if err != nil {
		return err
	}
	return r.refresh(ctx, s, st, job)
}

func (r *run) refresh(ctx context.Context, s *engine.Session, st *step, job incremental.Job) error {
	if r.options.Full {
		job.Force = "--full"
	}
	result, err := job.Refresh(ctx, s)
	if err != nil {
		return err
	}
	task := st.task
	task.Strategy, task.Reason = result.Strategy, result.Reason
	task.RowsIn, task.RowsOut, task.RowsRemoved = result.RowsIn, result.Added, result.Removed
	st.Delta, st.changed = result.Delta, result.ChangesRows()
	return st.stage(ctx, job.Target, result.Tx)
}

// buildSilver types a source's new rows into events and quarantine, and then applies its mode to the events.
func (r *run) buildSilver(ctx context.Context, s *engine.Session, st *step) error {
	source := st.table.Source
	tables, err := r.silverTables(ctx, source, r.steps[source.BronzeTable()].Snapshot)
	if err != nil {
		return err
	}
	typed, err := silver.Type(ctx, s, r.graph.Project, source, tables, r.options.Full)
	if err != nil {
		return err
	}
	quarantine := r.steps[source.QuarantineTable()]
	if err := quarantine.stage(ctx, tables.Quarantine, typed.Quarantine); err != nil {
		return err
	}
	if err := st.stage(ctx, tables.Events, typed.Events); err != nil {
		return err
	}
	if err := quarantine.commit(ctx); err != nil {
		return err
	}
	if err := st.commit(ctx); err != nil {
		return err
	}
	events, task := st.Snapshot, st.task
	if st.checks, err = findings(source, events); err != nil {
		return err
	}
	job, keyed, err := r.modeJob(ctx, source, events)
	switch {
	case err != nil:
	case keyed:
		err = r.refresh(ctx, s, st, job)
	case typed.Rebuilt:
		task.Strategy, task.RowsOut, task.RowsRemoved = incremental.Full, events.NumRows(), tables.Events.NumRows()
	case typed.Events != nil:
		task.Strategy, task.RowsOut = incremental.Incremental, typed.RowsIn-typed.Quarantined
	default:
		task.Reason = "no input changed"
	}
	task.RowsIn, task.Quarantined = typed.RowsIn, typed.Quarantined
	if typed.Reason != "" && (typed.Rebuilt || task.Strategy != incremental.Full) {
		task.Reason = typed.Reason
	}
	return err
}
