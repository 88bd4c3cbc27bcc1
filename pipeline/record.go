package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/pipeline/telemetry"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// begin opens the records, and ends the run at once if it has nothing to do. It returns the run before, if that could
// not record its own end.
func (r *run) begin(ctx context.Context) (unrecorded []ops.Run, err error) {
	var book *ops.Book
	var opening errgroup.Group
	opening.Go(func() (err error) {
		book, err = ops.Open(ctx, r.Lake)
		return err
	})
	r.replay(ctx)
	if err := opening.Wait(); err != nil {
		return nil, err
	}
	r.book, book.Judge.Now, book.Judge.Zone = book, r.report.StartedAt, r.Project.Location()
	if r.options.DryRun {
		return nil, nil
	}
	if left, ok := r.readMarker(); ok && (book.State.LastRun == nil || book.State.LastRun.ID != left.ID) {
		gold, err := release.Latest(ctx, r.Lake)
		if err != nil {
			return nil, err
		}
		unrecorded = []ops.Run{{
			ID: left.ID, Trigger: left.Trigger, Status: ops.Failed, StartedAt: left.StartedAt, Release: gold.Number,
			Published: gold.RunID == left.ID, Summary: "It ended without a record",
			Error: "its process was killed, or could not write to the lake",
		}}
		book.State.Runs[ops.Failed]++
	}
	r.writeCache(markerFile, marker{r.report.ID, r.report.Trigger, r.report.StartedAt, os.Getpid()})
	return unrecorded, nil
}

// takeStock adds what a pass did to the run's report and to what is going to be recorded.
func (r *run) takeStock() {
	r.book.Judge.Confirm(func(table string) *format.Snapshot { return r.steps[table].committed() })
	day := ops.Day{Day: r.day.Format(time.DateOnly), Status: r.report.Status}
	earlier := r.report.Tasks
	r.report.Tasks = r.tasks()
	for i, st := range r.eachStep() {
		r.logTask(st.task)
		if st.table.Layer != lake.Bronze && st.committed() != nil {
			day.RowsOut, day.RowsRemoved = day.RowsOut+st.task.RowsOut, day.RowsRemoved+st.task.RowsRemoved
		}
		if at := slices.IndexFunc(earlier, func(t ops.Task) bool { return t.Name == st.table.Name }); at >= 0 {
			r.report.Tasks[i] = mergeTasks(earlier[at], *st.task)
		}
		if st.selected && st.committed() != nil {
			r.current = append(r.current, r.freshness(st))
		}
		if st.table.Layer == lake.Bronze && st.ready {
			r.addIntake(st)
		}
	}
	if r.report.RowsOut += day.RowsOut; !r.day.IsZero() {
		if r.report.Release > r.gate.current.Number {
			day.Release = r.report.Release
		}
		r.report.Days = append(r.report.Days, day)
		r.running.update(func(live *ops.Run) { live.Days = r.report.Days })
	}
}

// mergeTasks adds a task's work on one day of a backfill to that on the days before.
func mergeTasks(sum, day ops.Task) ops.Task {
	day.StartedAt, day.Attempts = cmp.Or(sum.StartedAt, day.StartedAt), max(sum.Attempts, day.Attempts)
	day.BatchID, day.LastBatchID = cmp.Or(sum.BatchID, day.BatchID), max(sum.LastBatchID, day.LastBatchID)
	day.RowsIn, day.RowsOut = sum.RowsIn+day.RowsIn, sum.RowsOut+day.RowsOut
	day.RowsRemoved, day.Quarantined = sum.RowsRemoved+day.RowsRemoved, sum.Quarantined+day.Quarantined
	day.DurationMs, day.SkippedFiles = sum.DurationMs+day.DurationMs, append(sum.SkippedFiles, day.SkippedFiles...)
	switch {
	case day.Status != ops.Succeeded:
	case day.Strategy == incremental.Unchanged || sum.Strategy == incremental.Full:
		day.Strategy, day.Reason = sum.Strategy, sum.Reason
	default:
		day.Reason = "backfill, day by day"
	}
	return day
}

func (r *run) freshness(st *step) ops.Freshness {
	f := ops.Freshness{Table: st.table.Name, Layer: st.table.Layer, Rows: st.Snapshot.NumRows()}
	if st.changed {
		f.ChangedAt = r.report.StartedAt
	}
	for _, check := range st.table.checks {
		if newest, within, ok := r.book.Judge.Freshness(check); ok && f.WithinSeconds == 0 {
			f.Newest, f.WithinSeconds = newest, within.Seconds()
			f.Stale = slices.ContainsFunc(r.report.Checks, func(c quality.Result) bool {
				return c.Name == check.Name && c.Rows > 0
			})
		}
	}
	return f
}

func (r *run) addIntake(raw *step) {
	source := raw.table.Source
	intake := r.intakes[source.Name]
	if intake == nil {
		intake = &ops.Intake{Source: source.Name, Before: raw.before, Quarantined: map[int64]int64{}}
		r.intakes[source.Name] = intake
	}
	intake.After, intake.Deliveries = raw.Snapshot, append(intake.Deliveries, raw.deliveries...)
	maps.Copy(intake.Quarantined, r.steps[source.SilverTable()].quarantined)
}

func (r *run) logTask(task *ops.Task) {
	level, facts := slog.LevelInfo, []any{
		"task", task.Name, "status", task.Status, "strategy", task.Strategy, "reason", task.Reason, "rows_read",
		task.RowsIn, "rows_written", task.RowsOut, "rows_rejected", task.Quarantined, "attempts", task.Attempts,
		"ms", task.DurationMs,
	}
	if task.Status == ops.Failed {
		level, facts = slog.LevelError, append(facts, "error", task.Error)
	} else if task.Status == ops.Succeeded && task.Strategy == incremental.Unchanged {
		level = slog.LevelDebug
	}
	r.log.Log(context.Background(), level, "task ended", facts...)
}

// finish completes the report, records it and tells the world. cause is the reason why no task began, if none did.
func (r *run) finish(ctx context.Context, unrecorded []ops.Run, cause error) error {
	if cause != nil {
		r.fail(ctx, cause)
		gold, _ := release.Latest(context.WithoutCancel(ctx), r.Lake) // for the record only
		if r.report.Release = gold.Number; ctx.Err() != nil {
			cause = nil // being stopped is an outcome, wherever it happens
		}
	}
	if r.book != nil {
		r.noteUnaccepted()
	}
	if r.worthRecording(cause) {
		r.record(ctx, unrecorded, cause == nil)
	} else {
		r.summarize()
		if r.book == nil {
			r.notifyUnrecorded(ctx)
		} else if !r.options.DryRun {
			r.removeCache(markerFile)
		}
	}
	for _, check := range r.report.Checks {
		if check.Status == quality.Failed || check.Status == quality.Warned {
			r.log.Warn("check "+string(check.Status), "task", check.Table, "check", check.Name, "message", check.Message)
		}
	}
	level := map[ops.Status]slog.Level{ops.Blocked: slog.LevelWarn, ops.Failed: slog.LevelError}[r.report.Status]
	r.log.Log(ctx, level, "run ended", "status", r.report.Status, "summary", r.report.Summary,
		"release", r.report.Release, "ms", r.report.DurationMs, "error", r.report.Error)
	return cause
}

// worthRecording is false of a dry run, and of a mistake that a person makes in the call or before the first run.
// A project that breaks later is something to hear of.
func (r *run) worthRecording(cause error) bool {
	if r.options.DryRun || r.book == nil {
		return false
	}
	_, inCall := errors.AsType[*OptionError](cause)
	_, inProject := errors.AsType[project.Diagnostics](cause)
	return r.options.Trigger != "manual" || !inCall && (!inProject || r.book.State.LastRun != nil)
}

func (r *run) record(ctx context.Context, unrecorded []ops.Run, began bool) {
	stopped, book := ctx.Err() != nil, r.book
	if r.gate != nil && r.report.Status != ops.Failed {
		names := r.checkNames()
		book.Forget(func(name string) bool { return !slices.Contains(names, name) })
	}
	book.Judge.Reported(r.report.ID, r.report.Checks)
	if !stopped && began {
		r.vacuumIfDue(ctx)
	}
	r.summarize()
	book.State.Add(&r.report, r.current)
	if !stopped {
		r.notify(ctx)
	}
	var intakes []ops.Intake
	for _, source := range slices.Sorted(maps.Keys(r.intakes)) {
		intakes = append(intakes, *r.intakes[source])
	}
	lasting := context.WithoutCancel(ctx)
	if err := book.Write(lasting, intakes, append(unrecorded, r.report)...); err != nil {
		r.removeCache(settledFile)
		r.writeCache(unrecordedFile, ops.State{Notified: book.State.Notified})
		r.report.Status = ops.Failed
		r.report.Error = cmp.Or(r.report.Error, "the run could not be recorded: "+r.explain(lasting, err))
	} else {
		if r.removeCache(markerFile); r.gate != nil {
			r.settle(lasting)
		}
		if !stopped {
			r.compactRecords(ctx)
		}
	}
	r.note(lasting, "the trace was not exported", telemetry.Export(lasting, r.Project.Name, r.report))
}

// summarize fills in the report's totals, and its outcome in a sentence.
func (r *run) summarize() {
	report := &r.report
	report.DurationMs = time.Since(r.running.began).Milliseconds()
	report.StaleAt = firstStale(r.current, report.StartedAt)
	worked := false
	for _, task := range report.Tasks {
		if task.Layer == lake.Bronze {
			report.RowsIn += task.RowsIn
		}
		report.Quarantined += task.Quarantined
		worked = worked || task.Strategy != incremental.Unchanged
	}
	named := func(kinds ...string) string {
		var names []string
		for _, o := range report.HeldBack {
			if slices.Contains(kinds, o.Kind) {
				names = append(names, o.Name)
			}
		}
		return abridge(names)
	}
	switch {
	case report.Error == interrupted:
		report.Summary = "Interrupted"
	case named("task") != "":
		report.Summary = "Could not build " + named("task")
	case report.Status == ops.Failed:
		report.Summary = "Could not finish"
	case report.Status == ops.Blocked:
		report.Summary = "Held back by " + named("check", "rollback")
		if report.Published {
			report.Summary += fmt.Sprintf("; published the rest as release %d", report.Release)
		}
	case report.DryRun:
		report.Summary = "Committed nothing"
	case report.Published:
		report.Summary = fmt.Sprintf("Published release %d", report.Release)
		if len(report.Dropped) > 0 {
			report.Summary += ", which drops " + abridge(report.Dropped)
		}
	case worked:
		report.Summary = "No gold row changed"
	default:
		report.Summary = "Nothing to do"
	}
	if days := report.Days; len(days) > 0 {
		report.Summary += fmt.Sprintf(", in a backfill of %s to %s", days[0].Day, days[len(days)-1].Day)
	}
}

func abridge(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s, %s, %d more", names[0], names[1], len(names)-2)
	}
	return strings.Join(names, ", ")
}

// firstStale returns the first time from now on at which one of some tables turns stale, or zero.
func firstStale(tables []ops.Freshness, now time.Time) (first time.Time) {
	for _, table := range tables {
		stale := table.Newest.Add(time.Duration(table.WithinSeconds * float64(time.Second)))
		if !table.Newest.IsZero() && !stale.Before(now) && (first.IsZero() || stale.Before(first)) {
			first = stale
		}
	}
	return first
}
