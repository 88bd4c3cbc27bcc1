package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/pipeline/ops"
	"tarn/pipeline/quality"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// A gate is the silver gate of one pass: the context of all work on gold, which a failed check or a rollback ends.
type gate struct {
	open    context.Context
	stop    context.CancelCauseFunc
	current release.Release
	hold    *release.Hold
}

var errGateClosed = errors.New("the gate is closed")

func (r *run) newGate(ctx context.Context) (g *gate, err error) {
	g = &gate{}
	if g.current, err = release.Latest(ctx, r.Lake); err != nil {
		return nil, err
	}
	// A dry run is how to try a mend before resuming.
	if !r.options.DryRun {
		if g.hold, err = release.Held(ctx, r.Lake); err != nil {
			return nil, err
		}
	}
	if g.open, g.stop = context.WithCancelCause(ctx); g.hold != nil {
		g.stop(errGateClosed)
	}
	return g, nil
}

func (g *gate) closed() bool { return errors.Is(context.Cause(g.open), errGateClosed) }

func (g *gate) hear(results []quality.Result) {
	if slices.ContainsFunc(results, func(result quality.Result) bool { return result.Status == quality.Failed }) {
		g.stop(errGateClosed)
	}
}

// conclude is the gold gate: it settles the pass's status, and publishes what may be.
func (r *run) conclude(ctx context.Context) {
	report := &r.report
	report.Release, report.Checks, report.HeldBack = r.gate.current.Number, []quality.Result{}, nil
	if r.gate.hold != nil {
		report.HeldBack = append(report.HeldBack, ops.HeldBy(r.gate.hold))
	}
	for _, st := range r.eachStep() {
		results, err := r.checkResults(st)
		if report.Checks = append(report.Checks, results...); err != nil {
			st.task.Status, st.task.Error = ops.Failed, r.explain(ctx, err)
		}
	}
	for _, check := range report.Checks {
		if check.Status == quality.Failed {
			r.obstruct(ops.Obstacle{
				Kind: "check", Name: check.Name, Table: check.Table, Message: check.Message, Remedy: check.Remedy,
			})
		}
	}
	closed := len(report.HeldBack) > 0
	if report.Status = ops.Succeeded; closed {
		report.Status = ops.Blocked
		r.blockGold(report.HeldBack[0].Name)
	}
	if ctx.Err() != nil {
		r.fail(ctx, context.Cause(ctx))
		return
	}
	for _, st := range r.eachStep() {
		if st.task.Status == ops.Failed {
			report.Status = ops.Failed
			r.obstruct(ops.Obstacle{
				Kind: "task", Name: st.task.Name, Table: st.task.Name, Message: "its task failed",
				Remedy: "see why with `tarn runs " + report.ID + "`",
			})
		}
	}
	var err error
	if r.options.DryRun {
		err = r.preview(ctx)
	} else if r.book.Judge.Granted() {
		err = r.book.WriteAcceptances(ctx)
	}
	if err == nil && !r.options.DryRun && !closed {
		err = r.publish(ctx)
	}
	if err != nil {
		r.fail(ctx, err)
	}
}

func (r *run) obstruct(o ops.Obstacle) {
	o.Since = r.report.StartedAt
	r.report.HeldBack = append(r.report.HeldBack, o)
}

// fail ends the run with an error that is no one task's.
func (r *run) fail(ctx context.Context, err error) {
	r.report.Status, r.report.Error = ops.Failed, r.explain(ctx, err)
	r.obstruct(ops.Obstacle{
		Kind: "run", Name: "the run", Message: "it could not finish",
		Remedy: "see why with `tarn runs " + r.report.ID + "`",
	})
}

// blockGold marks the tasks behind a closed gate. How far they had come when the silver gate closed is chance, so that
// is forgotten.
func (r *run) blockGold(obstacle string) {
	atSilver := r.gate.closed()
	for _, st := range r.eachStep() {
		task := st.task
		if task.Layer != lake.Gold || !st.selected || st.table.Schema == nil || !atSilver && !st.ready {
			continue
		}
		if atSilver {
			*task, st.ready = ops.Task{Name: task.Name, Layer: task.Layer, Strategy: incremental.Unchanged}, false
		}
		if task.Status != ops.Failed {
			task.Status, task.Reason = ops.Blocked, "held back by "+obstacle
		}
	}
}

// publishable returns the gold steps that may go into a release. One that shares an input with a table that could not
// be built or checked may not, as the two would disagree; the others need not wait for it.
func (r *run) publishable() (steps []*step) {
	var failed []string
	for _, st := range r.eachStep() {
		if st.task.Status == ops.Failed || st.task.Status == ops.Blocked {
			failed = append(failed, st.table.Name)
		}
	}
	unsound := r.graph.needs().Downstream(failed...)
	waiting := r.graph.cohort(r.graph.inputs(), slices.Collect(maps.Keys(unsound)))
	for _, st := range r.eachStep() {
		switch {
		case st.task.Layer != lake.Gold || st.task.Status != ops.Succeeded:
		case !waiting[st.table.Name]:
			steps = append(steps, st)
		case st.changed:
			st.task.Reason += "; not published, as it must agree with a table that could not be built"
		}
	}
	return steps
}

// publish makes a release of the staged gold. If no reader could tell it from the current one, the tables only record
// which inputs they have seen.
func (r *run) publish(ctx context.Context) error {
	steps, current := r.publishable(), r.gate.current
	draft := release.Draft{RunID: r.report.ID, Kept: map[string]int64{}, Staged: map[string]*format.Transaction{}}
	for name, version := range current.Tables {
		t := r.graph.Table(name)
		if t != nil && t.Layer == lake.Gold && (t.Schema != nil || r.report.Status == ops.Failed) {
			draft.Kept[name] = version
		}
	}
	whole := r.options.Select == nil && r.report.Status == ops.Succeeded
	changed := whole && len(draft.Kept) < len(current.Tables) || slices.ContainsFunc(steps, func(st *step) bool {
		_, released := current.Tables[st.table.Name]
		return st.changed || !released
	})
	if !changed {
		return r.commit(ctx, steps...)
	}
	for _, st := range steps {
		if st.staged == nil || st.staged.Empty() {
			draft.Kept[st.table.Name] = st.Snapshot.Version()
		} else {
			draft.Staged[st.table.Name], st.Snapshot = st.staged, nil
		}
		st.staged = nil
	}
	published, err := release.Publish(ctx, r.Lake, draft)
	if published.Number > 0 {
		r.report.Release, r.report.Published = published.Number, true
	}
	if err != nil && published.Number > 0 {
		return fmt.Errorf("the release is made, and the next run will finish it for other readers: %w", err)
	}
	for name := range draft.Staged {
		if err == nil {
			r.steps[name].Snapshot, err = published.Snapshot(context.WithoutCancel(ctx), r.Lake, name)
		}
	}
	return err
}
