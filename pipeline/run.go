package pipeline

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/pipeline/dag"
	"tarn/pipeline/incremental"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// RunOptions adjust a run.
type RunOptions struct {
	Full    bool       // rebuild every table from bronze
	Observe func(Task) // hears of each task as it starts and ends, from any goroutine; may be nil
}

// A run is one pass from landed files to a release.
type run struct {
	*Workspace
	options RunOptions
	engine  *engine.Engine
	graph   *Graph
	report  *Report
	steps   map[string]*step // by table
}

// A step is a table's part in a run. Only its own task writes to it, and others read it after that has ended.
type step struct {
	table *Table
	task  *Task // a quarantine table shares its silver table's

	incremental.Input                     // the table as this run leaves it, committed or staged
	staged            *format.Transaction // what is yet to be committed
	changed           bool                // a reader could tell it from the table before
	checks            []quality.Result
}

// Run brings every table up to date and, if the checks pass, publishes gold. What goes wrong on the way is in the
// report. An error means that the run never began: project.Diagnostics, lake.ErrBusy, or a fault.
func (w *Workspace) Run(ctx context.Context, options RunOptions) (*Report, error) {
	unlock, err := release.Lock(ctx, w.Lake)
	if err != nil {
		return nil, err
	}
	defer unlock()
	began, now := time.Now(), w.Lake.Now().UTC().Truncate(time.Microsecond)
	r := &run{Workspace: w, options: options, steps: map[string]*step{}}
	r.report = &Report{ID: newRunID(now), StartedAt: now, Tasks: []*Task{}, Checks: []quality.Result{}}
	if r.engine, err = w.OpenEngine(ctx, now); err != nil {
		return nil, err
	}
	defer r.engine.Close()
	defer r.discardStaged(ctx)
	if err := r.ingestAndCompile(ctx); err != nil {
		return nil, err
	}
	r.buildLayers(ctx, lake.Bronze, lake.Silver)
	r.closeGateIfFailing(lake.Gold)
	r.buildLayers(ctx, lake.Gold)
	if err := r.conclude(ctx); err != nil {
		r.report.Status, r.report.Error = Failed, r.graph.Project.Redact(err.Error())
	}
	r.report.DurationMs = time.Since(began).Milliseconds()
	return r.report, nil
}

func newRunID(now time.Time) string { return now.Format("20060102-150405-") + uuid.NewString()[:6] }

// width is how many tasks run at once: DuckDB spreads each over all cores, but small ones mostly wait.
func width() int { return 2 * runtime.GOMAXPROCS(0) }

// ingestAndCompile stages bronze while the project compiles. Nothing is committed until the project is known to be sound.
func (r *run) ingestAndCompile(ctx context.Context) error {
	s, err := r.engine.Session(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	graph, mistakes, err := r.loadGraph(ctx, s)
	if err != nil {
		return err
	} else if len(mistakes) > 0 {
		_, err := r.check(ctx, s) // finds the rest of them
		return err
	}
	r.plan(graph)

	ingesting, stop := context.WithCancel(ctx)
	defer stop()
	var ingestion sync.WaitGroup
	ingestion.Go(func() { r.each(ingesting, r.ingest, lake.Bronze) })
	defer ingestion.Wait()
	err = graph.compile(ctx, s, nil, func(source *project.Source) (bronze.Outlook, error) {
		if graph.needsRawColumns(source) {
			ingestion.Wait()
			if staged := r.steps[source.BronzeTable()].Snapshot; staged != nil {
				return bronze.Current(staged)
			}
		}
		stored, err := r.Lake.Table(lake.Bronze, source.BronzeTable()).Latest(ctx)
		if err != nil {
			return bronze.Outlook{}, err
		}
		return bronze.Current(stored)
	})
	if err != nil {
		stop()
	}
	return err
}

// needsRawColumns reports whether compiling depends on what a source's files hold.
func (g *Graph) needsRawColumns(source *project.Source) bool {
	return len(source.Columns) == 0 || slices.ContainsFunc(g.Tables, func(t *Table) bool {
		return t.Model != nil &&
			(slices.Contains(t.Inputs, source.BronzeTable()) || slices.Contains(t.Inputs, source.QuarantineTable()))
	})
}

func (r *run) plan(graph *Graph) {
	r.graph = graph
	for _, t := range graph.Tables {
		r.steps[t.Name] = &step{table: t}
		if t.Layer == lake.Quarantine {
			r.steps[t.Name].task = r.steps[t.Source.SilverTable()].task
			continue
		}
		r.steps[t.Name].task = &Task{Name: t.Name, Strategy: incremental.Unchanged}
		r.report.Tasks = append(r.report.Tasks, r.steps[t.Name].task)
	}
}

func (r *run) buildLayers(ctx context.Context, layers ...lake.Layer) { r.each(ctx, r.build, layers...) }

// work is a task's share of one phase of the run.
type work func(context.Context, *engine.Session, *step) error

// each does work for the tables of some layers, each once its inputs are ready. A task that has been stopped, or that
// needs one that has, is passed over.
func (r *run) each(ctx context.Context, do work, layers ...lake.Layer) {
	needs := dag.Graph{}
	for _, t := range r.graph.Tables {
		if slices.Contains(layers, t.Layer) {
			needs[t.Name] = nil
			for _, input := range t.Inputs {
				needs[t.Name] = append(needs[t.Name], r.steps[input].task.Name)
			}
		}
	}
	needs.Run(width(), func(name string) {
		task := r.steps[name].task
		for _, need := range needs[name] {
			if upstream := r.steps[need].task; upstream.stopped() && !task.stopped() {
				task.Status, task.Reason = Blocked, "needs "+need
				if upstream.Status == Skipped {
					task.Status, task.Reason = Skipped, upstream.Reason
				}
			}
		}
		if !task.stopped() {
			r.attempt(ctx, do, r.steps[name])
		}
	})
}

func (t *Task) stopped() bool {
	return t.Status == Failed || t.Status == Blocked || t.Status == Skipped
}

func (r *run) attempt(ctx context.Context, do work, st *step) {
	task, began := st.task, time.Now()
	task.Status, task.Attempts = Running, 1
	r.observe(task)
	s, err := r.engine.Session(ctx)
	if err == nil {
		err = do(ctx, s, st)
		s.Close()
	}
	if err != nil {
		task.Status, task.Error = Failed, r.graph.Project.Redact(err.Error())
	} else if task.Status == Running {
		task.Status = Succeeded
	}
	task.DurationMs += time.Since(began).Milliseconds()
	r.observe(task)
}

func (r *run) observe(task *Task) {
	if r.options.Observe != nil {
		r.options.Observe(*task)
	}
}

func (r *run) discardStaged(ctx context.Context) {
	for _, st := range r.steps {
		if st.staged != nil {
			st.staged.Discard(ctx)
		}
	}
}
