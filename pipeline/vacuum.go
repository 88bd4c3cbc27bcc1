package pipeline

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// Vacuum vacuums one of the lake's tables, or all of them if only is nil; then files are named from the lake's root.
// Beyond what options ask, it keeps the versions that retained releases name, that the next refreshes will read and
// that checks compare with. Unless options say otherwise, the retention's period holds.
func Vacuum(
	ctx context.Context, l *lake.Lake, retention project.Retention, only *format.Table, options format.VacuumOptions,
) (format.Vacuumed, error) {
	unlock, err := release.Lock(ctx, l)
	if err != nil {
		return format.Vacuumed{}, err
	}
	defer unlock()
	book, err := ops.Open(ctx, l)
	if err != nil {
		return format.Vacuumed{}, err
	}
	return vacuum(ctx, l, retention, book.Judge, only, options)
}

func vacuum(
	ctx context.Context, l *lake.Lake, retention project.Retention, judge *quality.Judge,
	only *format.Table, options format.VacuumOptions,
) (format.Vacuumed, error) {
	all := format.Vacuumed{Files: []string{}, LogFiles: []string{}}
	options.Retain = cmp.Or(options.Retain, new(time.Duration(retention.Period)))
	tables, err := lakeTables(ctx, l)
	if err != nil {
		return all, err
	}
	read := map[string][]int64{}
	for _, t := range tables {
		for name, version := range incremental.InputVersions(t.latest) {
			read[name] = append(read[name], version)
		}
	}
	tables = slices.DeleteFunc(tables, func(t lakeTable) bool { return only != nil && only != t.latest.Table() })
	var retained []release.Release
	if slices.ContainsFunc(tables, func(t lakeTable) bool { return t.layer == lake.Gold }) {
		retained, err = release.Retain(ctx, l, retention.Releases, l.Now().Add(-*options.Retain), options.DryRun)
		if err != nil {
			return all, err
		}
	}
	baselines := judge.Baselines()
	outcomes := make([]format.Vacuumed, len(tables))
	var group errgroup.Group
	group.SetLimit(width())
	for i, t := range tables {
		own := options
		own.Keep = slices.Concat(options.Keep, read[t.name], baselines[t.latest.ID()])
		for _, r := range retained {
			if version, ok := r.Tables[t.name]; ok && t.layer == lake.Gold {
				own.Keep = append(own.Keep, version)
			}
		}
		group.Go(func() (err error) {
			outcomes[i], err = t.latest.Table().Vacuum(ctx, own)
			return err
		})
	}
	err = group.Wait()
	for i, t := range tables {
		if only != nil {
			return outcomes[i], err
		}
		all.Files = append(all.Files, t.fromRoot(outcomes[i].Files)...)
		all.LogFiles = append(all.LogFiles, t.fromRoot(outcomes[i].LogFiles)...)
		all.Bytes += outcomes[i].Bytes
	}
	return all, err
}

type lakeTable struct {
	layer  lake.Layer
	name   string
	latest *format.Snapshot
}

func (t lakeTable) fromRoot(names []string) []string {
	for i, name := range names {
		names[i] = path.Join(string(t.layer), t.name, name)
	}
	return names
}

func lakeTables(ctx context.Context, l *lake.Lake) ([]lakeTable, error) {
	var tables []lakeTable
	for _, layer := range lake.Layers {
		names, err := l.Tables(ctx, layer)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			latest, err := l.Table(layer, name).Latest(ctx)
			if err != nil {
				return nil, err
			}
			if latest.Exists() {
				tables = append(tables, lakeTable{layer, name, latest})
			}
		}
	}
	return tables, nil
}
