package silver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
)

// quarantinedEvents are the quarantined events of the keys that have been touched.
const quarantinedEvents = `
	select {key}, {sequence} _arrival, {fatal} as __tarn_fatal, {fresh} as __tarn_fresh
	from (from ({all}) where _quarantined and {has_key}) {touched}`

// correctedEvents compares each quarantined event h with the newer good events g of its key, both with and without this
// run's events. It returns the change in corrected rows for each delivery and, in the row with a NULL rank, the
// change in stale keys.
const correctedEvents = `
	with compared as (
		select {held_key} as key, h._arrival >> {bits} as rank, h.__tarn_fatal as fatal,
			count(g._arrival) = 0 as stale,
			count(g._arrival) filter (not g.__tarn_fresh) = 0 and not h.__tarn_fresh as was_stale,
			count(g._arrival) filter (g._arrival >> {bits} > h._arrival >> {bits}) > 0 as mended,
			count(g._arrival) filter (g._arrival >> {bits} > h._arrival >> {bits} and not g.__tarn_fresh) > 0
				and not h.__tarn_fresh as was_mended
		from {held} h left join (
			select {key}, {sequence} _arrival, {fresh} as __tarn_fresh
			from (from ({all}) where not _quarantined and {recent}) semi join {held} using ({key})
		) g on {same_key} and {newer}
		group by 1, h._arrival, h.__tarn_fatal, h.__tarn_fresh
	)
	select rank, count(*), count(*) filter (fatal) from compared where mended and not was_mended group by rank
	union all
	select null, count(distinct key) filter (stale) - count(distinct key) filter (was_stale), 0 from compared`

// countCorrected updates two counts: the quarantined events that a newer good event has corrected, and the keys that are
// stale because none has. New events change these counts only for their own keys.
func (r *eventChecker) countCorrected(ctx context.Context) error {
	if !r.def.keepsQuarantined() || r.def.source.Mode == project.Snapshot {
		return nil
	}
	fragments := r.comparisons()
	switch {
	case r.result.Rebuilt || len(r.dropped) > 0:
		r.resetCorrected()
	case len(r.fresh) > 0:
		var ranks []int64
		for _, a := range r.fresh {
			ranks = append(ranks, a.rank())
		}
		slices.Sort(ranks)
		fragments["fresh"], fragments["touched"] = inIDs(rankOfRow, ranks), "semi join ("+r.added+") using ("+fragments["key"]+")"
	default:
		return nil
	}
	if !slices.ContainsFunc(sortedRecords(r.records), func(a *deliveryRecord) bool { return a.Quarantined > 0 }) {
		return nil
	}
	if fragments["touched"] != "" {
		columns := slices.Concat(r.state.Key, r.ordering(), []string{arrivalColumn, quarantinedColumn, fatalColumn})
		var err error
		if fragments["all"], err = r.withKeysOf(ctx, "("+r.added+")", columns); err != nil {
			return err
		}
	}
	if found, err := r.findQuarantined(ctx, fragments); !found {
		return err
	}
	var rank *int64
	var rows, fatal int64
	return r.session.Each(ctx, duckdb.SQL(correctedEvents, fragments), func() error {
		if rank == nil {
			r.state.StaleKeys += rows
			return nil
		}
		a := r.byRank[*rank]
		a.Corrected, a.CorrectedFatal, r.changed[a.ID] = a.Corrected+rows, a.CorrectedFatal+fatal, a
		return nil
	}, &rank, &rows, &fatal)
}

func (r *eventChecker) resetCorrected() {
	r.state.StaleKeys = 0
	for _, a := range r.records {
		if a.Corrected > 0 {
			a.Corrected, a.CorrectedFatal, r.changed[a.ID] = 0, 0, a
		}
	}
}

// findQuarantined adds two fragments: the table of quarantined events, and a condition for the events that may be newer than
// any of them. The condition is a constant bound, so row group statistics can skip most of the table.
func (r *eventChecker) findQuarantined(ctx context.Context, fragments duckdb.Fragments) (found bool, err error) {
	held, rows, err := r.session.Materialize(ctx, duckdb.SQL(quarantinedEvents, fragments))
	if err != nil || rows == 0 {
		return false, err
	}
	first := duckdb.Ident(append(r.ordering(), arrivalColumn)[0])
	var least *string
	err = r.session.Row(ctx, fmt.Sprintf("select if(count(%s) = count(*), min(%[1]s)::varchar, null) from %s", first,
		held), &least)
	fragments["held"], fragments["recent"] = held, "true"
	if least != nil {
		fragments["recent"] = first + " >= " + duckdb.Literal(*least)
	}
	return err == nil, err
}

// ordering is the columns of the sequence that can differ between the events of one key.
func (r *eventChecker) ordering() []string {
	return slices.DeleteFunc(slices.Clone(r.state.Sequence), func(name string) bool {
		return slices.Contains(r.state.Key, name)
	})
}

// comparisons returns the fragments for counting from scratch. If a quarantined event's sequence could not be read,
// arrival alone decides what is newer.
func (r *eventChecker) comparisons() duckdb.Fragments {
	const differs = " when h.? is null then g._arrival > h._arrival when g.? is distinct from h.? then g.? > h.?"
	fragments := duckdb.Fragments{
		"all": r.all, "bits": fmt.Sprint(rowBits), "fatal": "false", "fresh": "true", "touched": "",
		"key": duckdb.Idents(r.state.Key), "has_key": r.hasKey(), "sequence": forEach(r.ordering(), "", "?, "),
		"held_key": "row(" + forEach(r.state.Key, ", ", "h.?") + ")", "same_key": forEach(r.state.Key, " and ", "g.? = h.?"),
		"newer": "case when false then null" + forEach(r.ordering(), "", differs) + " else g._arrival > h._arrival end",
	}
	if slices.ContainsFunc(r.def.rules, rule.isFatal) {
		fragments["fatal"] = fatalColumn
	}
	return fragments
}

func (r *eventChecker) hasKey() string {
	return forEach(r.state.Key, " and ", "? is not null")
}

// forEach fills a template with each of some columns in place of its question marks.
func forEach(columns []string, separator, template string) string {
	return duckdb.Join(columns, separator, func(name string) string {
		return strings.ReplaceAll(template, "?", duckdb.Ident(name))
	})
}
