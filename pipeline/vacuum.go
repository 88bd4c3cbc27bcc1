package pipeline

import (
	"context"
	"path"
	"slices"
	"time"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// RetainedReleases is how many of the newest releases stay readable, and can be rolled back to, whatever their age.
const RetainedReleases = 10

// Vacuum vacuums one of the lake's tables, or all of them if only is nil; then files are named from the lake's root.
// Beyond what options ask, it keeps the versions that retained releases name and that the next refreshes will read.
func Vacuum(
	ctx context.Context, l *lake.Lake, only *format.Table, options format.VacuumOptions,
) (format.Vacuumed, error) {
	all := format.Vacuumed{Files: []string{}, LogFiles: []string{}}
	unlock, err := release.Lock(ctx, l)
	if err != nil {
		return all, err
	}
	defer unlock()
	tables, err := lakeTables(ctx, l)
	if err != nil {
		return all, err
	}
	releases, err := release.List(ctx, l)
	if err != nil {
		return all, err
	}
	read := map[string][]int64{}
	for _, t := range tables {
		for name, version := range incremental.InputVersions(t.latest) {
			read[name] = append(read[name], version)
		}
	}
	for _, t := range tables {
		if only != nil && only != t.latest.Table() {
			continue
		}
		own := options
		own.Keep = slices.Concat(options.Keep, read[t.name])
		if t.layer == lake.Gold {
			retain, err := t.latest.Retention(options.Retain)
			if err != nil {
				return all, err
			}
			own.Keep = append(own.Keep, releasedVersions(releases, t.name, l.Now().Add(-retain))...)
		}
		vacuumed, err := t.latest.Table().Vacuum(ctx, own)
		if err != nil || only != nil {
			return vacuumed, err
		}
		all.Files = append(all.Files, t.fromRoot(vacuumed.Files)...)
		all.LogFiles = append(all.LogFiles, t.fromRoot(vacuumed.LogFiles)...)
		all.Bytes += vacuumed.Bytes
	}
	return all, nil
}

// releasedVersions returns a table's versions in the newest releases, and in those that were replaced after cutoff.
func releasedVersions(releases []release.Release, table string, cutoff time.Time) []int64 {
	var versions []int64
	for i, r := range releases {
		retained := len(releases)-i <= RetainedReleases || releases[i+1].Time.After(cutoff)
		if version, ok := r.Tables[table]; ok && retained {
			versions = append(versions, version)
		}
	}
	return versions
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
