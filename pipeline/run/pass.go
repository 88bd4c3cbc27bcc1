package run

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/format"
	"tarn/internal/dag"
	"tarn/pipeline/compile"
	"tarn/pipeline/incremental"
	"tarn/pipeline/ops"
	"tarn/warehouse/catalog"
)

// A pass takes each table from its inputs to a release, once.
type pass struct {
	env      *env
	executor *executor
	recorder *ops.Recorder
	report   *report
	running  *Running

	tasks  taskSet
	tables *tables
	gate   *gate
	checks *checker

	// Work that begins while the project compiles:
	early   sync.WaitGroup
	bronze  map[string]*bronzeTask
	typings map[string]*earlyTyping // by silver table
}

// run returns an error if no task began. previous is the manifest of a backfill's day before, or nil. The caller
// discards what is left staged.
func (p *pass) run(ctx context.Context, previous *compile.Manifest) error {
	early, stop := context.WithCancel(ctx)
	defer stop()
	err := p.executor.withSession(early, func(session openSession) error {
		s, err := session()
		if err != nil {
			return err
		}
		return p.ingestAndCompile(early, s, previous)
	})
	if err != nil {
		return err
	}
	if err := p.buildAndCheck(ctx); err != nil {
		return err
	}
	p.conclude(ctx)
	if !p.env.options.DryRun && ctx.Err() == nil {
		upkeep := maintenance{env: p.env, executor: p.executor, recorder: p.recorder, report: p.report}
		upkeep.compactTables(ctx, p.tables)
		upkeep.pruneRowCache(ctx, p.tasks.project)
		p.recorder.Evaluator.PruneResults()
	}
	return nil
}

func (p *pass) discardStaged(ctx context.Context) {
	p.early.Wait()
	for _, typing := range p.typings {
		typing.discard(ctx) // first, as it reads what bronze has staged
	}
	if p.tables != nil {
		for _, done := range p.tables.results {
			done.discard(ctx)
		}
	}
}

// buildAndCheck does each table's task once its inputs are ready, and its checks beside the tasks that read it.
//
// Gold is only staged, so its tasks and checks need not wait for the silver gate: they are stopped if that holds them
// back.
func (p *pass) buildAndCheck(ctx context.Context) (err error) {
	if p.gate, err = newGate(ctx, p.env, p.tables); err != nil {
		return err
	}
	defer p.gate.stopAll(nil)
	p.tasks.current = p.gate.current
	p.checks = newChecker(p.executor, p.recorder.Evaluator, p.tasks.project, p.tables, p.gate)
	const silverGate = "the silver gate"
	needs, work := dag.Graph{silverGate: nil}, map[string]func(){silverGate: func() {}}
	add := func(name string, layer catalog.Layer, reads []string, do func()) {
		needs[name], work[name] = nil, do
		for _, table := range reads {
			needs[name] = append(needs[name], p.tables.taskOf(table))
		}
		if layer != catalog.Gold {
			needs[silverGate] = append(needs[silverGate], name)
		}
	}
	for _, t := range p.tables.withTasks() {
		add(t.Name, t.Layer, t.Inputs, func() { p.build(ctx, t) })
		for _, group := range p.checks.groups[t.Name] {
			name := "the checks that read " + strings.Join(group.reads, ", ")
			add(name, group.gate, group.reads, func() { p.checks.evaluate(ctx, t, group) })
			if group.gate == catalog.Gold && len(p.env.options.Accept) > 0 { // nothing is accepted that the report leaves out
				needs[name] = append(needs[name], silverGate)
			}
		}
	}
	needs.Run(width(), func(name string) { work[name]() })
	return nil
}

// build does a table's task, or says why not.
func (p *pass) build(ctx context.Context, t *compile.Table) {
	ctx = p.gate.contextFor(ctx, t.Name)
	p.typings[t.Name].wait()
	done := p.tables.results[t.Name]
	unready := slices.IndexFunc(t.Inputs, func(name string) bool { return !p.tables.isReady(name) })
	switch {
	case done.report.Status == ops.Failed || done.report.Status == ops.Skipped: // while it ingested
	case !p.tables.selected[t.Name]:
		p.execute(ctx, t, func(openSession) (result, error) { return p.keep(ctx, t) })
	case t.Schema == nil && t.Layer != catalog.Bronze:
		done.report.Status, done.report.Reason = ops.Skipped, awaitsData
	case unready >= 0:
		done.report.Status, done.report.Reason = ops.Blocked, "needs "+t.Inputs[unready]
	default:
		var task task = p.bronze[t.Name]
		if t.Layer != catalog.Bronze {
			task = p.tasks.derived(t, p.typings[t.Name])
		}
		inputs := p.tables.inputsOf(t)
		p.execute(ctx, t, func(session openSession) (result, error) { return task.Execute(ctx, session, inputs) })
		done.ready = done.report.Status == ops.Succeeded
	}
	p.gate.holdFor(t, done.findings)
	p.show(done.report)
}

// keep leaves a table as it is stored. What is wrong with a source's deliveries still closes the gate.
func (p *pass) keep(ctx context.Context, t *compile.Table) (done result, err error) {
	stored := p.tables.stored
	done = result{
		report: ops.Task{Status: ops.Skipped, Reason: ops.NotSelected}, table: unchanged(stored[t.Name]),
		ready: p.tables.isUsable(t) && (t.Layer == catalog.Bronze || t.Schema != nil),
	}
	switch {
	case t.Layer == catalog.Bronze:
		done.findings, err = p.bronze[t.Name].checkLostCommits(ctx)
		if blocked, ok := blockedBy(done.findings); ok {
			return blocked, nil
		}
	case t.Source != nil:
		done.quarantine = unchanged(stored[t.Source.QuarantineTable()])
		var events *format.Snapshot
		events, err = p.env.lake.Table(catalog.Silver, t.Source.EventsTable()).Latest(ctx)
		if err == nil && events.Exists() {
			done.findings, err = p.tasks.silver(t, nil).findings(events)
		}
	}
	return done, err
}

// execute calls do, again if it fails for a transient cause, and keeps its last result as the table's. It adds to the
// times and attempts of any earlier call for the same table. It leaves the task skipped if ctx has ended.
func (p *pass) execute(ctx context.Context, t *compile.Table, do func(openSession) (result, error)) {
	kept, began := p.tables.results[t.Name], time.Now()
	if ctx.Err() != nil {
		kept.report.Status, kept.report.Reason = ops.Skipped, ops.Interrupted
		return
	}
	earlier := kept.report
	earlier.Status = ops.Running
	if earlier.StartedAt.IsZero() {
		earlier.StartedAt = p.env.startedAt.Add(began.Sub(p.running.began)).Truncate(time.Microsecond)
	}
	p.show(earlier)
	var done result
	attempts, err := p.executor.retry(ctx, t.Name, func(session openSession) (err error) {
		if done, err = do(session); err != nil {
			done.discard(ctx)
		}
		return err
	})
	report := &done.report
	report.Name, report.Layer, report.Source, report.StartedAt = earlier.Name, earlier.Layer, earlier.Source, earlier.StartedAt
	report.Strategy, report.Status = cmp.Or(report.Strategy, incremental.Unchanged), cmp.Or(report.Status, ops.Succeeded)
	report.Attempts = max(earlier.Attempts, 1) + attempts - 1
	report.DurationMs += earlier.DurationMs + time.Since(began).Milliseconds()
	if err != nil {
		report.Status, report.Error = ops.Failed, p.env.explain(ctx, p.withoutPII(t, err))
		done.interrupted = isInterruption(ctx, err)
	}
	*kept = done
}

// withoutPII is for the error of a task. That of a source may come before there is a manifest.
func (p *pass) withoutPII(t *compile.Table, err error) error {
	if t.Source != nil {
		return compile.SourceErrorWithoutPII(t.Source, err)
	}
	return p.tasks.manifest.ModelErrorWithoutPII(t, err)
}

// show tells those who are watching how a task stands.
func (p *pass) show(report ops.Task) {
	p.running.update(func(live *ops.Run) {
		live.Tasks[slices.IndexFunc(live.Tasks, func(t ops.Task) bool { return t.Name == report.Name })] = report
	})
	if p.env.options.Observe != nil {
		p.env.options.Observe(report)
	}
}
