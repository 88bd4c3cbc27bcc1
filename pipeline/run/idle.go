package run

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/pipeline/compile"
	"tarn/pipeline/incremental"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/pipeline/source/bronze"
	"tarn/warehouse/cache"
	"tarn/warehouse/catalog"
)

// An idleOutcome is how a run with nothing to do would end, and all that this depends on but the landed files. Tables
// are a function of bronze, the project's files and the run's time, so while these stay as they are, so does the
// outcome: a closed gate too.
type idleOutcome struct {
	Program string            `json:"program"`
	Project string            `json:"project"`
	Tables  map[string]string `json:"tables"` // fingerprints, by layer/name
	Release int64             `json:"release"`
	Held    bool              `json:"held"`
	From    time.Time         `json:"from"`
	Until   time.Time         `json:"until,omitzero"`
	Date    string            `json:"date,omitempty"` // in the project's zone, if a model reads it

	Status   ops.Status       `json:"status"`
	Tasks    []ops.Task       `json:"tasks"`
	Checks   []quality.Result `json:"checks"`
	HeldBack []ops.Obstacle   `json:"heldBack"`
	Current  []ops.Freshness  `json:"current"`
}

// concurrentRequests is how many logs are read at once from an object store, where that is nearly all waiting.
const concurrentRequests = 64

// tableVersions reads the logs of all of a project's tables, which the lake then has at hand.
func tableVersions(ctx context.Context, lake *catalog.Catalog, p *project.Project) (map[string]string, error) {
	versions := map[string]string{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(width())
	if lake.Remote() {
		group.SetLimit(concurrentRequests)
	}
	for _, at := range compile.Locations(p) {
		group.Go(func() error {
			snapshot, err := lake.Table(at.Layer, at.Name).Latest(ctx)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				versions[at.String()] = snapshot.Fingerprint()
			}
			return err
		})
	}
	return versions, group.Wait()
}

// findIdleOutcome returns the outcome that the last run left in the cache, if it still holds. As soon as it is clear that
// it does not, DuckDB starts, beside the reading of the logs that the run needs in either case.
func findIdleOutcome(ctx context.Context, env *env, x *executor) (idleOutcome, bool) {
	var starting sync.WaitGroup
	defer starting.Wait()
	holds := true
	require := func(condition bool) {
		if holds && !condition {
			holds = false
			starting.Go(func() { _, _ = x.scope() }) // whoever needs it hears of the error
			starting.Go(func() { x.memo() })
		}
	}
	var idle idleOutcome
	now, lake := env.startedAt, env.lake
	require(env.options.isPlain() && env.compiler.Engine == "" && env.cache.Read(cache.Idle, &idle) &&
		idle.Program == compile.Program() && !now.Before(idle.From) && (idle.Until.IsZero() || now.Before(idle.Until)))
	files, err := env.files()
	if err != nil {
		return idleOutcome{}, false
	}
	p := files.Project
	require(len(files.Mistakes) == 0 && p.Digest() == idle.Project && (idle.Date == "" || idle.Date == dateOf(now, p)))
	if lake.Remote() { // all at once, rather than in turn below
		_, _ = tableVersions(ctx, lake, p)
	}
	for _, source := range p.Sources {
		raw, err := lake.Table(catalog.Bronze, source.BronzeTable()).Latest(ctx)
		require(holds && err == nil && bronze.IsCurrent(ctx, p, source, raw))
	}
	versions, err := tableVersions(ctx, lake, p)
	require(err == nil && maps.Equal(versions, idle.Tables))
	gold, err := lake.LatestRelease(ctx)
	require(err == nil && gold.Number == idle.Release)
	hold, err := lake.Hold(ctx)
	require(err == nil && (hold != nil) == idle.Held)
	if !holds {
		return idleOutcome{}, false
	}
	return idle, true
}

func (o idleOutcome) applyTo(r *report) {
	r.Status, r.Release, r.Tasks, r.Checks, r.HeldBack = o.Status, o.Release, o.Tasks, o.Checks, o.HeldBack
	for i := range r.HeldBack {
		r.HeldBack[i].RunID = r.ID
	}
}

// saveIdleOutcome leaves the outcome of the next run in the cache, if that is sure to have nothing to do. p is the run's
// last pass, and current the tables that it leaves up to date.
func saveIdleOutcome(ctx context.Context, p *pass, current []ops.Freshness) {
	env, report, manifest := p.env, p.report, p.tasks.manifest
	env.cache.Remove(cache.Idle)
	changesByItself := func(t *compile.Table) bool { return t.Reads.TimeOfDay || t.Reads.Random }
	// What blocks a run that recomputes more than is due might not block the next.
	repeats := report.Status == ops.Succeeded || report.Status == ops.Blocked && !env.options.Full && env.options.Backfill == nil
	if !repeats || env.options.Select != nil || env.compiler.Engine != "" || slices.ContainsFunc(manifest.Tables, changesByItself) {
		return
	}
	versions, err := tableVersions(ctx, env.lake, manifest.Project)
	if err != nil {
		return
	}
	idle := idleOutcome{
		Program: compile.Program(), Project: manifest.Project.Digest(), Tables: versions, Release: report.Release,
		Held: p.gate.hold != nil, From: report.StartedAt, Until: p.recorder.Evaluator.Expires(), Status: report.Status,
		Tasks: []ops.Task{}, Checks: report.Checks, HeldBack: report.HeldBack, Current: slices.Clone(current),
	}
	if slices.ContainsFunc(manifest.Tables, func(t *compile.Table) bool { return t.Reads.Clock }) {
		idle.Date = dateOf(env.startedAt, manifest.Project)
	}
	for _, task := range report.Tasks {
		idle.Tasks = append(idle.Tasks, idleTask(task))
	}
	for i := range idle.Current {
		idle.Current[i].ChangedAt = time.Time{}
	}
	env.cache.Write(cache.Idle, idle)
}

func dateOf(now time.Time, p *project.Project) string {
	return now.In(p.Location()).Format(time.DateOnly)
}

// idleTask is how a task would be reported by the next run, if that had nothing to do.
func idleTask(last ops.Task) ops.Task {
	task := ops.Task{
		Name: last.Name, Layer: last.Layer, Source: last.Source, Status: last.Status, Strategy: incremental.Unchanged,
		Reason: last.Reason,
	}
	if task.Status == ops.Succeeded {
		task.Attempts, task.Reason = 1, noInputChanged
		if task.Layer == catalog.Bronze {
			task.Reason = noNewFile
		}
	}
	return task
}
