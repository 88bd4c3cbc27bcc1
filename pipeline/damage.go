package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/silver"
	"tarn/warehouse/lake"
)

// removeDamaged deletes the derived tables whose logs cannot be read, for a full run to build them anew.
func (r *run) removeDamaged(ctx context.Context, p *project.Project) error {
	for _, at := range locations(p) {
		_, err := r.Lake.Table(at.layer, at.name).Latest(ctx)
		if !at.layer.Derived() || !format.IsCorrupt(err) {
			continue
		}
		if err := r.Lake.Remove(ctx, at.layer, at.name); err != nil {
			return err
		}
		r.report.Notes = append(r.report.Notes, "the log of "+at.name+" was damaged, so its earlier versions are gone")
	}
	return nil
}

// refuseLostBronze fails if a source's bronze has lost commits that silver was made from, and the files that have
// landed do not make up for them. To go on would take rows out of gold, or bring back ones that were withdrawn.
func (r *run) refuseLostBronze(ctx context.Context, source *project.Source, raw *format.Snapshot) error {
	events, err := r.Lake.Table(lake.Silver, source.EventsTable()).Latest(ctx)
	if err != nil || !silver.Outran(events, raw) {
		return err
	}
	loss, err := r.describeLoss(ctx, source, events, raw)
	if loss == "" || err != nil {
		return err
	}
	return fmt.Errorf("%s has been deleted, or has lost commits, and %s. Restore %s from a backup; "+
		"or, to go on with what it has now, delete the folder %s", source.BronzeTable(), loss, raw.Table(), events.Table())
}

func (r *run) describeLoss(ctx context.Context, source *project.Source, events, raw *format.Snapshot) (string, error) {
	typed, whole, err := silver.TypedDeliveries(events)
	if err != nil {
		return "", err
	}
	recorded, err := ops.Deliveries(ctx, r.Lake, source.Name)
	if err != nil {
		return "", err
	}
	ledger, err := bronze.ReadLedger(raw)
	if err != nil {
		return "", err
	}
	known, live := map[string]bool{}, map[string]bool{}
	for i, isLive := range ledger.Live() {
		hash := ledger.Deliveries[i].Hash
		known[hash], live[hash] = true, live[hash] || isLive
	}
	for _, id := range whole {
		if !known[recorded[id].Hash] {
			return "no longer has the rows of " + cmp.Or(recorded[id].File, fmt.Sprint("delivery ", id)), nil
		}
	}
	for _, id := range typed {
		delete(live, recorded[id].Hash)
	}
	for _, id := range slices.Sorted(maps.Keys(recorded)) {
		if d := recorded[id]; d.Typed && live[d.Hash] {
			return "would bring back " + d.File + ", which had been taken out", nil
		}
	}
	return "", nil
}

// lostFile is a reason to rebuild a table of which a file is missing or cut short, or else empty text. In a bucket,
// looking would cost a request for each.
func (r *run) lostFile(ctx context.Context, table *format.Snapshot) string {
	if r.Lake.Remote() {
		return ""
	}
	if err := table.CheckWhole(ctx, table.Files()...); format.IsCorrupt(err) || errors.Is(err, fs.ErrNotExist) {
		return "a file of it is missing or damaged"
	}
	return ""
}
