package run

import (
	"context"
	"maps"
	"slices"
	"sync"

	"tarn/pipeline/activerun"
	"tarn/pipeline/compile"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/cache"
	"tarn/warehouse/catalog"
)

// records gathers what a run is going to write to the ops tables.
type records struct {
	recorder   *ops.Recorder
	ingestions map[string]*ops.Ingestion // by source
	current    []ops.Freshness           // the tables that the run leaves up to date

	abandoned activerun.Abandoned // what earlier runs have left on the registry
	lost      []ops.Run           // those of them that could not record their own end
	failed    bool                // to be written
}

func openRecords(ctx context.Context, env *env) (*records, error) {
	r := &records{ingestions: map[string]*ops.Ingestion{}}
	var listing sync.WaitGroup
	listing.Go(func() {
		r.abandoned, _ = activerun.Open(env.lake, env.cache).Abandoned(ctx, env.id) // or else they are left for the next run
	})
	recorder, err := ops.Open(ctx, env.lake)
	listing.Wait()
	if err != nil {
		return nil, err
	}
	recorder.Evaluator.Now, recorder.Evaluator.Zone = env.startedAt, env.settings.Location()
	if !env.options.DryRun && env.cache.Create() { // a dry run's versions are never read again
		recorder.Evaluator.ResultsDir = env.cache.Path(cache.CheckResults)
	}
	r.recorder = recorder
	return r, nil
}

// findLostRuns has this run record those that were killed. After an error they are left for the next.
func (r *records) findLostRuns(ctx context.Context, env *env) (err error) {
	if r.lost, err = lostRuns(ctx, env.lake, r.abandoned.Entries); err != nil {
		r.abandoned = activerun.Abandoned{}
	}
	for _, lost := range r.lost {
		r.recorder.State.AddUnrecorded(lost)
	}
	return err
}

// addPass adds what a pass did.
func (r *records) addPass(ts *tables, g *gate, report *report) {
	r.recorder.Evaluator.KeepCommitted(ts.committed)
	var refreshed, taken []string
	tookRows := false
	for _, t := range ts.withTasks() {
		if t.Layer == catalog.Bronze && ts.isReady(t.Name) {
			r.addDeliveries(ts, t.Source)
		}
		if !ts.selected[t.Name] || ts.committed(t.Name) == nil {
			continue
		}
		done := ts.results[t.Name]
		r.current = append(r.current, r.freshness(t, done.table, report))
		tookRows = tookRows || t.Layer != catalog.Gold && done.table.changed
		switch {
		case done.report.Status != ops.Succeeded:
		case t.Layer != catalog.Gold:
			taken = append(taken, t.Name)
		case g.hold == nil:
			refreshed = append(refreshed, t.Name)
		}
	}
	state := &r.recorder.State
	state.Refresh(g.current, refreshed)
	state.MarkStale(&report.Run, slices.Concat(taken, refreshed), ts.leftStale())
	if report.Status == ops.Stopped && tookRows {
		state.Unfinished = &ops.Unfinished{RunID: report.ID, Time: report.StartedAt, How: ops.EndedStopped}
	}
}

func (r *records) freshness(t *compile.Table, table output, report *report) ops.Freshness {
	f := ops.Freshness{Table: t.Name, Layer: t.Layer, Rows: table.Snapshot.NumRows()}
	if table.changed {
		f.ChangedAt = report.StartedAt
	}
	for _, check := range t.Checks {
		if newest, within, ok := r.recorder.Evaluator.Freshness(check); ok && f.WithinSeconds == 0 {
			f.Newest, f.WithinSeconds = newest, within.Seconds()
			f.Stale = slices.ContainsFunc(report.Checks, func(c quality.Result) bool {
				return c.Name == check.Name && c.Rows > 0
			})
		}
	}
	return f
}

func (r *records) addDeliveries(ts *tables, source *project.Source) {
	ingestion := r.ingestions[source.Name]
	if ingestion == nil {
		ingestion = &ops.Ingestion{Source: source.Name, Before: ts.stored[source.BronzeTable()], Quarantined: map[int64]int64{}}
		r.ingestions[source.Name] = ingestion
	}
	raw := ts.results[source.BronzeTable()]
	ingestion.After = raw.table.Snapshot
	ingestion.Deliveries = append(ingestion.Deliveries, raw.deliveries...)
	typed := ts.results[source.SilverTable()]
	maps.Copy(ingestion.Quarantined, typed.quarantined)
	ingestion.Events = typed.typedEvents
}

// write records the run, after those that were lost.
func (r *records) write(ctx context.Context, this ops.Run) error {
	var ingestions []ops.Ingestion
	for _, source := range slices.Sorted(maps.Keys(r.ingestions)) {
		ingestions = append(ingestions, *r.ingestions[source])
	}
	if err := r.recorder.Write(ctx, ingestions, append(r.lost, this)...); err != nil {
		r.failed = true
		return err
	}
	r.abandoned.Remove(ctx)
	return nil
}
