package silver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tarn/pipeline/decode"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
)

// Events that are all sound may still not add up to the table: the connector may leave out deletes or columns, or have
// been away when a row was deleted.

// wholeSnapshot is a snapshot of which the last row has come.
type wholeSnapshot struct {
	Position string `json:"position"` // which all of its rows share
	Ended    int64  `json:"ended"`    // in microseconds since 1970
	// Lacks counts the keys that silver has from before it, and that neither it nor any later event has.
	Lacks int64 `json:"lacks,omitzero"`
}

// noteOmissions enters in the fresh deliveries' accounts what typing saw of their spans.
func (r *reviewer) noteOmissions(context.Context) error {
	for _, a := range r.fresh {
		for _, s := range a.spans {
			a.Omission = max(a.Omission, s.omission)
			if s.snapshot.Ended > a.Snapshot.Ended {
				a.Snapshot = s.snapshot
			}
		}
		if a.Omission != "" {
			r.identify(a)
		}
	}
	return nil
}

// identify records what a finding needs to name a delivery.
func (r *reviewer) identify(a *account) {
	a.File, a.Hash, r.changed[a.ID] = r.ledger.Delivery(a.ID).File, r.ledger.Delivery(a.ID).Hash, a
}

const (
	snapshotStart = `
		select min(_arrival), min(_arrival) filter ({position} = {snapshot}), min({time}) filter ({position} = {snapshot})
		from ({all})`
	eventsOfSilentKeys = `(
		from (from ({all}) where _arrival < {came} and {has_key})
		anti join (from ({all}) where _arrival >= {came}) using ({key}))`
	// A snapshot that has no earlier key at all is another part of the table, such as a new shard, and not a new copy.
	liveKeys = `
		select count(*) from (
			select _deleted, {time} from {ranked}
			qualify row_number() over (partition by {key} order by ({order}, _arrival) desc) = 1)
		where not _deleted and {time} < {began} and exists (
			from (from ({all}) where _arrival < {came}) semi join (from ({all}) where {position} = {snapshot}) using ({key}))`
)

// findMissedDeletes compares the newest whole snapshot with what came before it: when either changes, and while it
// lacks keys. A source of several tables is spared, as a snapshot may be of just one.
func (r *reviewer) findMissedDeletes(ctx context.Context) (err error) {
	if !followsLog(r.source) || r.source.Mode != project.CDC || len(r.key) == 0 {
		return nil
	}
	newest, again, tables := &account{}, len(r.dropped) > 0, map[string]bool{}
	for _, a := range sortedAccounts(r.accounts) {
		if a.Snapshot.Ended > newest.Snapshot.Ended {
			newest = a
		}
		if a.Snapshot.Lacks > 0 {
			a.Snapshot.Lacks, r.changed[a.ID], again = 0, a, true
		}
		for _, table := range a.Tables {
			tables[table] = true
		}
	}
	again = again || slices.ContainsFunc(r.fresh, func(a *account) bool { return a.rank() <= newest.rank() })
	if !again || newest.Snapshot.Ended == 0 || len(tables) > 1 {
		return nil
	}
	if newest.Snapshot.Lacks, err = r.countLacking(ctx, newest.Snapshot); newest.Snapshot.Lacks > 0 {
		r.identify(newest)
	}
	return err
}

func (r *reviewer) countLacking(ctx context.Context, snapshot wholeSnapshot) (keys int64, err error) {
	holes := orderHoles(r.state.Key)
	holes["all"], holes["has_key"], holes["snapshot"] = r.all, r.hasKey(), engine.Literal(snapshot.Position)
	var first, came, began *int64
	if err := r.session.Row(ctx, engine.SQL(snapshotStart, holes), &first, &came, &began); err != nil {
		return 0, err
	} else if came == nil || *came == *first {
		return 0, nil
	}
	holes["came"], holes["began"], holes["order"] = fmt.Sprint(*came), fmt.Sprint(*began), engine.Idents(logOrder(true))
	holes["ranked"] = ranked(engine.SQL(eventsOfSilentKeys, holes), r.state.Key)
	err = r.session.Row(ctx, engine.SQL(liveKeys, holes), &keys)
	return keys, err
}

var omissions = map[decode.Omission]struct{ problem, remedy string }{
	decode.NoDeletes: {
		" has flattened events without __deleted, so a deleted row would stay in silver",
		decode.MarkDeletes + "; or, if no row is ever deleted, set `mode: upsert` in {source}",
	},
	decode.CassandraCells: {
		" has Cassandra's events, which hold only the cells that were written",
		"they cannot replace a row: set `mode: append` in {source}, and put the rows together in a model",
	},
	decode.SpannerColumns: {
		" has Spanner's updates, which hold only the columns that changed",
		"set the change stream's value_capture_type to NEW_ROW, and take this delivery out with {withdraw}",
	},
}

// incompleteFeed fails for events that show that silver would not be the database's table.
func (j *judge) incompleteFeed() Finding {
	v, remedy := j.start("incomplete_feed"), ""
	for _, a := range j.feed {
		if a.Omission != "" && (a.Omission != decode.NoDeletes || j.source.Mode == project.CDC) {
			v.add(a, a.Rows, omissions[a.Omission].problem)
			remedy = cmp.Or(remedy, omissions[a.Omission].remedy)
		} else if a.Snapshot.Lacks > 0 {
			v.add(a, a.Snapshot.Lacks, fmt.Sprintf(" ends a snapshot that lacks %d of silver's keys", a.Snapshot.Lacks))
			remedy = cmp.Or(remedy, "if those rows were deleted while the connector was away, take out the deliveries "+
				"from before the snapshot with `tarn files withdraw`; if some of its files are still to come, land them; "+
				"if it was filtered, accept this")
		}
	}
	return v.finish(remedy)
}
