package pipeline

import (
	"context"
	"slices"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/pipeline/silver"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// findings are the checks that every source has.
func findings(source *project.Source, events *format.Snapshot) ([]quality.Result, error) {
	found, err := silver.Findings(source, events)
	results := make([]quality.Result, len(found))
	for i, f := range found {
		results[i] = quality.Result{Name: f.Name, Table: f.Table, Status: quality.Passed, Rows: f.Rows}
		if f.Rows > 0 {
			results[i].Status, results[i].Message, results[i].Remedy = quality.Failed, f.Message, f.Remedy
			if f.Warn {
				results[i].Status = quality.Warned
			}
		}
	}
	return results, err
}

// failingCheck names the first check that has failed so far, if any has.
func (r *run) failingCheck() (name string, failing bool) {
	for _, t := range r.graph.Tables {
		for _, result := range r.steps[t.Name].checks {
			if result.Status == quality.Failed {
				return result.Name, true
			}
		}
	}
	return "", false
}

// closeGateIfFailing blocks a layer's tasks if any check has failed.
func (r *run) closeGateIfFailing(layer lake.Layer) {
	check, failing := r.failingCheck()
	for _, st := range r.steps {
		if failing && st.table.Layer == layer && !st.task.stopped() {
			st.task.Status, st.task.Reason = Blocked, "held back by "+check
		}
	}
}

// conclude is the gold gate: it settles the run's status, and publishes if all went well.
func (r *run) conclude(ctx context.Context) error {
	r.closeGateIfFailing(lake.Gold)
	for _, t := range r.graph.Tables {
		r.report.Checks = append(r.report.Checks, r.steps[t.Name].checks...)
	}
	current, err := release.Latest(context.WithoutCancel(ctx), r.Lake)
	if err != nil {
		return err
	}
	r.report.Release = current.Number
	if slices.ContainsFunc(r.report.Tasks, func(t *Task) bool { return t.Status == Failed }) {
		r.report.Status = Failed
		return nil
	}
	if _, failing := r.failingCheck(); failing {
		r.report.Status = Blocked
		return nil
	}
	r.report.Status = Succeeded
	return r.publish(ctx, current)
}

// publish makes a release of the staged gold. If no reader could tell it from the current one, the tables only record
// which inputs they have seen.
func (r *run) publish(ctx context.Context, current release.Release) error {
	draft := release.Draft{RunID: r.report.ID, Kept: map[string]int64{}, Staged: map[string]*format.Transaction{}}
	var gold []*step
	changed := false
	for _, t := range r.graph.Tables {
		if st := r.steps[t.Name]; t.Layer == lake.Gold && st.task.Status == Succeeded {
			_, released := current.Tables[t.Name]
			gold, changed = append(gold, st), changed || st.changed || !released
		}
	}
	if !changed && len(gold) == len(current.Tables) {
		for _, st := range gold {
			if err := st.commit(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	for _, st := range gold {
		if st.staged == nil || st.staged.Empty() {
			draft.Kept[st.table.Name] = st.Snapshot.Version()
		} else {
			draft.Staged[st.table.Name], st.staged = st.staged, nil
		}
	}
	published, err := release.Publish(ctx, r.Lake, draft)
	if published.Number > 0 {
		r.report.Release, r.report.Published = published.Number, true
	}
	return err
}
