package silver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
)

// reviewer looks at the events as they will be, for what one row alone does not show. Each of its queries runs only
// when the accounts show that it may find something.
type reviewer struct {
	*typing
	all, added string // the events, and those of the fresh deliveries
	byRank     map[int64]*account
}

func (t *typing) review(ctx context.Context) error {
	staged, err := t.result.Events.Staged(ctx)
	if err != nil {
		return err
	}
	r := reviewer{typing: t, byRank: map[int64]*account{}}
	for _, a := range t.accounts {
		r.byRank[a.rank()] = a
	}
	if r.all, err = t.session.Scan(ctx, staged, engine.ScanOptions{}); err != nil {
		return err
	}
	old := map[string]bool{}
	for _, file := range t.tables.Events.Files() {
		old[file.Path] = true
	}
	isNew := func(file format.File) bool { return !old[file.Path] }
	if r.added, err = t.session.Scan(ctx, staged, engine.ScanOptions{Keep: isNew}); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{r.excuseDeletes, r.noteGaps, r.countMended, r.noteReissues, r.compareLoads} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// rankOfRow is the rank of an event's delivery.
var rankOfRow = fmt.Sprintf("(%s >> %d)", arrivalColumn, rowBits)

// excuseDeletes lets a delivery that holds only deletes lack what deletes do not need.
func (r *reviewer) excuseDeletes(ctx context.Context) error {
	if r.op == nil || !slices.ContainsFunc(r.fresh, func(a *account) bool { return len(a.Lacking) > len(a.lackingVital) }) {
		return nil
	}
	var rank int64
	query := "select " + rankOfRow + " from (" + r.added + ") group by all having bool_and(_deleted)"
	return r.session.Each(ctx, query, func() error {
		if a := r.byRank[rank]; r.changed[a.ID] != nil {
			a.Lacking = slices.DeleteFunc(slices.Clone(a.lackingVital), func(name string) bool {
				return r.time != nil && name == r.time.label && !slices.Contains(r.sequence, r.time)
			})
		}
		return nil
	}, &rank)
}

// noteGaps records what the events leave out, so that the mode's query fills in only that.
func (r *reviewer) noteGaps(ctx context.Context) error {
	if r.op != nil && r.time != nil && !r.state.Untimed {
		query := fmt.Sprintf("select count(*) > 0 from (%s) where %s is null and _deleted", r.added, engine.Ident(r.time.Name))
		if err := r.session.Row(ctx, query, &r.state.Untimed); err != nil {
			return err
		}
	}
	if !r.source.IsDebezium() {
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

// mendedRows compares each quarantined event of the touched keys with their good ones, once with the events that were
// there before and once with all, and returns the differences: for each delivery, and in the row with no rank, the keys.
const mendedRows = `
	with touched as materialized (
		select {key}, {sequence} _arrival, _quarantined, {fatal} as __tarn_fatal, {fresh} as __tarn_fresh
		from ({all}) semi join ({touched}) using ({key})
	), held as (
		select {held_key} as key, h._arrival, h.__tarn_fatal as fatal, h.__tarn_fresh as fresh,
			count(g._arrival) = 0 as stale,
			count(g._arrival) filter (not g.__tarn_fresh) = 0 and not fresh as was_stale,
			count(g._arrival) filter (g._arrival >> {bits} > h._arrival >> {bits}) > 0 as mended,
			count(g._arrival) filter (g._arrival >> {bits} > h._arrival >> {bits} and not g.__tarn_fresh) > 0
				and not fresh as was_mended
		from (from touched where _quarantined) h left join (from touched where not _quarantined) g on {same_key} and {newer}
		group by 1, 2, 3, 4
	)
	select _arrival >> {bits}, sum(mended::int - was_mended::int), sum(if(fatal, mended::int - was_mended::int, 0))
	from held where mended <> was_mended group by 1
	union all
	select null, count(distinct key) filter (stale) - count(distinct key) filter (was_stale), 0 from held`

// countMended keeps count of the quarantined events that newer ones have made harmless, and of the keys that are stale
// because none has. New events change those counts only for their own keys.
func (r *reviewer) countMended(ctx context.Context) error {
	if !r.keepsQuarantined() || r.source.Mode == project.Snapshot {
		return nil
	}
	holes := engine.Holes{"all": r.all, "key": engine.Idents(r.state.Key), "bits": fmt.Sprint(rowBits), "fatal": "false"}
	holes["touched"], holes["fresh"] = r.added, "true"
	anyQuarantined := func(a *account) bool { return a.Quarantined > 0 }
	switch {
	case r.result.Rebuilt || len(r.dropped) > 0:
		holes["touched"], r.state.StaleKeys = "from ("+r.all+") where _quarantined", 0
		for _, a := range r.accounts {
			if a.Mended > 0 {
				a.Mended, a.MendedFatal, r.changed[a.ID] = 0, 0, a
			}
		}
	case len(r.fresh) == 0:
		return nil
	default:
		var ranks []int64
		for _, a := range r.fresh {
			ranks = append(ranks, a.rank())
		}
		slices.Sort(ranks)
		holes["fresh"] = inIDs(rankOfRow, ranks)
	}
	if !slices.ContainsFunc(sortedAccounts(r.accounts), anyQuarantined) {
		return nil
	}
	if slices.ContainsFunc(r.rules, rule.isFatal) {
		holes["fatal"] = fatalColumn
	}
	r.comparisons(holes)
	var rank *int64
	var rows, fatal int64
	return r.session.Each(ctx, engine.SQL(mendedRows, holes), func() error {
		if rank == nil {
			r.state.StaleKeys += rows
			return nil
		}
		a := r.byRank[*rank]
		a.Mended, a.MendedFatal, r.changed[a.ID] = a.Mended+rows, a.MendedFatal+fatal, a
		return nil
	}, &rank, &rows, &fatal)
}

// comparisons adds the holes that compare a good event g with a quarantined one h. If h's sequence could not be read,
// arrival alone decides.
func (r *reviewer) comparisons(holes engine.Holes) {
	of := func(alias string) func(string) string {
		return func(name string) string { return alias + "." + engine.Ident(name) }
	}
	sequence := slices.DeleteFunc(slices.Clone(r.state.Sequence), func(s string) bool { return slices.Contains(r.state.Key, s) })
	holes["sequence"] = engine.Join(sequence, "", func(name string) string { return engine.Ident(name) + ", " })
	holes["held_key"] = "row(" + engine.Join(r.state.Key, ", ", of("h")) + ")"
	holes["same_key"] = engine.Join(r.state.Key, " and ", func(name string) string { return of("g")(name) + " = " + of("h")(name) })
	var newer strings.Builder
	newer.WriteString("case when false then null")
	for _, name := range sequence {
		fmt.Fprintf(&newer, " when %[2]s is null then g._arrival > h._arrival when %[1]s is distinct from %[2]s then %[1]s > %[2]s",
			of("g")(name), of("h")(name))
	}
	holes["newer"] = newer.String() + " else g._arrival > h._arrival end"
}

const keysLeftOut = `
	select count(*) from (select distinct {key} from ({all}) where {earlier} and {has_key})
	anti join (select {key} from ({all}) where {later}) using ({key})`

// leftOut counts the keys that some events have and others do not.
func (r *reviewer) leftOut(ctx context.Context, earlier, later string) (keys int64, err error) {
	err = r.session.Row(ctx, engine.SQL(keysLeftOut, engine.Holes{
		"all": r.all, "key": engine.Idents(r.state.Key), "earlier": earlier, "later": later,
		"has_key": engine.Join(r.state.Key, " and ", func(name string) string { return engine.Ident(name) + " is not null" }),
	}), &keys)
	return keys, err
}

// noteReissues finds the troubled deliveries whose file was then corrected: written again, no shorter, with every key.
// A file of the same name with other keys is just the next batch of changes, and mends nothing.
func (r *reviewer) noteReissues(ctx context.Context) error {
	if !r.keepsQuarantined() || r.source.Mode == project.Snapshot {
		return nil
	}
	for _, a := range r.fresh {
		if r.ledger.Delivery(a.ID).Rewrites == 0 {
			continue
		}
		for _, old := range sortedAccounts(r.accounts) {
			if old.ID >= a.ID || !old.troubled() || old.Reissued || old.Rows-old.Quarantined > a.Rows ||
				r.ledger.Delivery(old.ID).File != r.ledger.Delivery(a.ID).File {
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
