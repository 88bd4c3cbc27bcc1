package pipeline

import (
	"context"

	"tarn/pipeline/notify"
	"tarn/pipeline/ops"
)

// unrecordedFile, in the cache, has what webhooks were told while runs could not open or write their records.
const unrecordedFile = "notified.json"

// notify tells webhooks how things stand after a run that is being recorded.
func (r *run) notify(ctx context.Context) {
	var unrecorded ops.State
	if r.readCache(unrecordedFile, &unrecorded) {
		r.book.State.Notified = unrecorded.Notified
		r.removeCache(unrecordedFile)
	}
	r.note(ctx, "a notice was not delivered", notify.Send(ctx, r.Project.Config, r.report, &r.book.State))
}

// notifyUnrecorded is notify for a run that has failed to open the records.
func (r *run) notifyUnrecorded(ctx context.Context) {
	if r.options.DryRun || ctx.Err() != nil {
		return
	}
	var state ops.State
	r.readCache(unrecordedFile, &state)
	state.HeldBack = r.report.HeldBack
	r.note(ctx, "a notice was not delivered", notify.Send(ctx, r.Project.Config, r.report, &state))
	r.writeCache(unrecordedFile, ops.State{Notified: state.Notified})
}
