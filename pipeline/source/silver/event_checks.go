package silver

import (
	"context"
	"fmt"
	"slices"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// An eventChecker runs the checks that need more than one row, over the staged events. Each query runs only if the
// deliveries' records show that it may find something.
type eventChecker struct {
	*updater
	staged     *format.Snapshot
	all, added string // the events, and those of the fresh deliveries
	byRank     map[int64]*deliveryRecord
}

func (t *updater) checkEvents(ctx context.Context) error {
	staged, err := t.result.Events.Staged(ctx)
	if err != nil {
		return err
	}
	r := eventChecker{updater: t, staged: staged, byRank: map[int64]*deliveryRecord{}}
	for _, a := range t.records {
		r.byRank[a.rank()] = a
	}
	if r.all, err = t.session.Scanner.Scan(ctx, staged, engine.ScanOptions{}); err != nil {
		return err
	}
	old := map[string]bool{}
	for _, file := range t.tables.Events.Files() {
		old[file.Path] = true
	}
	isNew := func(file format.File) bool { return !old[file.Path] }
	if r.added, err = t.session.Scanner.Scan(ctx, staged, engine.ScanOptions{Keep: isNew}); err != nil {
		return err
	}
	steps := []func(context.Context) error{
		r.allowSparseDeletes, r.noteGaps, r.countCorrected, r.noteReissues, r.compareLoads, r.addChanges, r.checkOrder,
		r.noteOmissions, r.findMissedDeletes, r.findUnsentValues, r.findTies, r.checkClock,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// withKeysOf is a query for the events whose key is in a table reference, and maybe for others. It is sure to have
// only the given columns, unless those are nil.
func (r *eventChecker) withKeysOf(ctx context.Context, rows string, columns []string) (string, error) {
	options := engine.ScanOptions{Columns: columns}
	for _, name := range r.state.Key {
		values := "select " + duckdb.Ident(name) + " from " + rows
		options.Lookups = append(options.Lookups, engine.Lookup{Column: name, Values: values, Equal: true})
	}
	return r.session.Scanner.Scan(ctx, r.staged, options)
}

// rankOfRow is the rank of an event's delivery.
var rankOfRow = fmt.Sprintf("(%s >> %d)", arrivalColumn, rowBits)

// allowSparseDeletes allows a delivery that has only deletes to lack the columns that deletes do not need.
func (r *eventChecker) allowSparseDeletes(ctx context.Context) error {
	excusable := func(a *deliveryRecord) bool { return len(a.Missing) > 0 }
	if r.def.op == nil || !slices.ContainsFunc(r.fresh, excusable) {
		return nil
	}
	var rank int64
	query := "select " + rankOfRow + " from (" + r.added + ") group by all having bool_and(_deleted)"
	return r.session.Each(ctx, query, func() error {
		if a := r.byRank[rank]; r.changed[a.ID] != nil {
			a.Missing = slices.DeleteFunc(slices.Clone(a.missingForDeletes), func(name string) bool {
				return r.def.time != nil && name == r.def.time.label && !slices.Contains(r.def.sequence, r.def.time)
			})
		}
		return nil
	}, &rank)
}

// noteGaps records what the events leave out, so that the mode's query fills in only that.
func (r *eventChecker) noteGaps(ctx context.Context) error {
	if r.def.op != nil && r.def.time != nil && !r.state.Untimed {
		query := fmt.Sprintf("select count(*) > 0 from (%s) where %s is null and _deleted", r.added,
			duckdb.Ident(r.def.time.Name))
		if err := r.session.Row(ctx, query, &r.state.Untimed); err != nil {
			return err
		}
	}
	if !r.def.source.IsDebezium() {
		return nil
	}
	var name string
	return r.session.Each(ctx, "select distinct unnest(_unchanged) from ("+r.added+") order by 1", func() error {
		if !slices.Contains(r.state.Unchanged, name) {
			r.state.Unchanged = append(r.state.Unchanged, name)
		}
		return nil
	}, &name)
}

const keysLeftOut = `
	select count(*) from (select distinct {key} from ({all}) where {earlier} and {has_key})
	anti join (select {key} from ({all}) where {later}) using ({key})`

// leftOut counts the keys that some events have and others do not.
func (r *eventChecker) leftOut(ctx context.Context, earlier, later string) (keys int64, err error) {
	err = r.session.Row(ctx, duckdb.SQL(keysLeftOut, duckdb.Fragments{
		"all": r.all, "key": duckdb.Idents(r.state.Key), "earlier": earlier, "later": later,
		"has_key": r.hasKey(),
	}), &keys)
	return keys, err
}

// noteReissues finds the deliveries with errors whose file was then corrected: written again, no shorter, and with
// every key. A file of the same name with other keys is just the next batch of changes, and corrects nothing.
func (r *eventChecker) noteReissues(ctx context.Context) error {
	if !r.def.keepsQuarantined() || r.def.source.Mode == project.Snapshot {
		return nil
	}
	for _, a := range r.fresh {
		if r.ledger.Delivery(a.ID).Rewrites == 0 {
			continue
		}
		for _, old := range sortedRecords(r.records) {
			if old.ID >= a.ID || !old.hasErrors() || old.Reissued || old.Rows-old.Quarantined > a.Rows ||
				r.ledger.Delivery(old.ID).Name != r.ledger.Delivery(a.ID).Name {
				continue
			}
			keys, err := r.leftOut(ctx, fmt.Sprint(rankOfRow, " = ", old.rank()), fmt.Sprint(rankOfRow, " = ", a.rank()))
			if err != nil {
				return err
			}
			old.Reissued, r.changed[old.ID] = keys == 0, old
		}
	}
	return nil
}
