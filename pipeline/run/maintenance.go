package run

import (
	"context"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/pipeline/compile"
	"tarn/pipeline/maintain"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/warehouse/cache"
	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/tableops"
)

// maintenance is what a run does for the lake besides its tasks. A failure of it is only noted.
type maintenance struct {
	env      *env
	executor *executor
	recorder *ops.Recorder
	report   *report
}

// compactTables merges small files where that is due. It comes last in a pass, as a table's readers have then recorded
// the version before, and can see from the log that the next has the same rows.
func (u maintenance) compactTables(ctx context.Context, ts *tables) {
	var outputs []*output
	for name, done := range ts.results {
		if !ts.selected[name] || ts.committed(name) == nil {
			continue
		}
		outputs = append(outputs, &done.table)
		if done.events.Snapshot != nil {
			outputs = append(outputs, &done.events)
		}
	}
	u.compact(ctx, outputs)
}

// pruneRowCache removes the indexes and copies of the files that the project's tables no longer have, so that no row
// outlasts its file there.
func (u maintenance) pruneRowCache(ctx context.Context, p *project.Project) {
	dir := u.env.cache.Path(cache.Indexes)
	if _, err := os.Stat(dir); err != nil {
		return
	}
	var tables []*format.Snapshot
	for _, at := range compile.Locations(p) {
		if table, err := u.env.lake.Table(at.Layer, at.Name).Latest(ctx); err == nil { // else its cache is made again
			tables = append(tables, table)
		}
	}
	engine.PruneRowCache(dir, tables)
}

// opsFiles is how many files an ops table may have before it is compacted. Little reads them, and compacting may be a
// run's only use for DuckDB.
const opsFiles = 32

func (u maintenance) compactRecords(ctx context.Context) {
	tables := u.recorder.Tables()
	if releases, err := u.env.lake.Table(catalog.Ops, catalog.ReleasesTable).Latest(ctx); err == nil {
		tables = append(tables, releases)
	}
	var crowded []*output
	for _, table := range tables {
		if len(table.Files()) >= opsFiles {
			crowded = append(crowded, new(unchanged(table)))
		}
	}
	u.compact(ctx, crowded)
}

// compact gives each table its compacted snapshot, where that is due.
func (u maintenance) compact(ctx context.Context, tables []*output) {
	var group errgroup.Group
	group.SetLimit(width())
	for _, table := range tables {
		group.Go(func() error {
			return u.executor.withSession(ctx, func(session openSession) error {
				compacted, err := tableops.CompactIfDue(ctx, session, table.Snapshot)
				if err == nil {
					table.Snapshot = compacted
				}
				return err
			})
		})
	}
	u.report.note(ctx, "small files were not merged", group.Wait())
}

const vacuumInterval = 24 * time.Hour

// vacuumIfDue deletes, once a day, the files that nothing retained needs, and what killed runs have left behind.
func (u maintenance) vacuumIfDue(ctx context.Context) {
	env, state := u.env, &u.recorder.State
	now, retention := env.startedAt, env.settings.Retention
	if state.VacuumedAt.IsZero() || state.VacuumedAt.After(now) {
		state.VacuumedAt = now
	}
	if !retention.Vacuum || now.Sub(state.VacuumedAt) < vacuumInterval {
		return
	}
	state.VacuumedAt = now
	err := u.executor.withSession(ctx, func(session openSession) error {
		return maintain.ExpireRecords(ctx, session, env.lake, u.recorder, now, time.Duration(retention.Records))
	})
	u.report.note(ctx, "old records were not deleted", err)
	vacuum := maintain.Vacuum{Lake: env.lake, Retention: retention}
	files, err := env.files()
	if err == nil {
		vacuum.Orphans, err = maintain.Orphans(ctx, env.lake, files)
	}
	u.report.note(ctx, "tables that the project no longer has were not removed", err)
	vacuumed, err := vacuum.RunLocked(ctx, u.recorder)
	u.report.note(ctx, "the lake was not vacuumed", err)
	env.log.Info("vacuumed", "files", len(vacuumed.Files)+len(vacuumed.LogFiles), "bytes", vacuumed.Bytes)
	env.cache.RemoveOldSpills(vacuumInterval)
}
