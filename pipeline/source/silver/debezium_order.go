package silver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tarn/warehouse/duckdb"
)

// A key's events are nearly always in the order of their positions. Once a source has a key whose events are not, its
// mode ranks them by the two rules below, and an order that the database's time still contradicts closes the gate.

const (
	// clockSlack is how far the clocks of two servers may differ.
	clockSlack = 5 * time.Second
	// longestStatement is how far a change's time may lie before that of the one before it in the log. MySQL gives the
	// time at which a statement began, and some connectors misread the hour that a clock change repeats.
	longestStatement = 2 * time.Hour
	// longestSnapshot is how long after its start a snapshot may read a table, which is the time that its rows have.
	longestSnapshot = 24 * time.Hour
)

// committedAt is an event's position or, for a change that was committed after the log had moved on, that later one.
const committedAt = `case when split_part({position}, ' ', 5) > {unknown}
	then split_part({position}, ' ', 5) || ' ' || {change} else {position} end`

// An event that is sent twice ranks by its first arrival. Its time may differ the second time, if that is the
// connector's time.
const placedEvents = `
	select *, min(_arrival) over ({same_event}) as __tarn_came, min({time}) over ({same_event}) as __tarn_first_time
	from (
		select *, split_part({position}, ' ', 1) as __tarn_place, split_part({position}, ' ', 2) as __tarn_kind,
			split_part({position}, ' ', 3) || ' ' || split_part({position}, ' ', 1) as __tarn_in_log,
			split_part({position}, ' ', 4) as __tarn_log, split_part({position}, ' ', 5) as __tarn_commit
		from {events})`

// Positions compare only within one log. Among a key's changes in order of time, a new stretch starts where the
// position falls as the log changes, unless that is just servers with unequal clocks writing to one log.
const numberedChanges = `
	select *, case when __tarn_kind = {change} then
		row_number() over (partition by {key} order by __tarn_stretch, __tarn_in_log, {time}, _arrival) end as __tarn_number
	from (
		select *, sum(__tarn_moves) over ({in_time} rows unbounded preceding) as __tarn_stretch
		from (
			select *, case when __tarn_log <> lag(__tarn_log) over ({in_time})
				and __tarn_in_log < lag(__tarn_in_log) over ({in_time})
				and ({time} > lag({time}) over ({in_time}) + {slack} or __tarn_came > lag(__tarn_came) over ({in_time}))
				then 1 else 0 end as __tarn_moves
			from ({placed})))`

// A snapshot's row goes just before the first change that was streamed after it: one that was committed later in the
// log or in time or, where positions cannot tell, one that came after it and may have been made while the snapshot ran.
// That must have come in its turn: a change that came after a newer one is just late.
const rankedEvents = `(
	select *, coalesce(__tarn_number, least(
		case when __tarn_place <> '' then __tarn_next_in_log end,
		__tarn_next_in_time,
		case when __tarn_kind = {loose} and __tarn_next_to_come is not null and __tarn_first_recent is not null
			then greatest(__tarn_next_to_come, __tarn_first_recent) end
	), {last}) * 2 + case when __tarn_kind = {change} then 1 else 0 end as __tarn_rank
	from (
		select *,
			min(__tarn_number) over (partition by {key} order by {committed} desc rows unbounded preceding) as __tarn_next_in_log,
			min(__tarn_number) over (partition by {key} order by {time} desc, __tarn_kind rows unbounded preceding)
				as __tarn_next_in_time,
			case when __tarn_place = '' then min(__tarn_in_turn) over ({to_come})
				else min(case when __tarn_commit = {unknown} then __tarn_in_turn end) over ({to_come}) end as __tarn_next_to_come,
			min(__tarn_number) over (partition by {key} order by {time} desc range between unbounded preceding and
				{snapshot} following) as __tarn_first_recent
		from (
			select *, case when __tarn_number = max(__tarn_number) over (partition by {key} order by __tarn_came)
				then __tarn_number end as __tarn_in_turn
			from ({numbered}))))`

func orderFragments(key []string) duckdb.Fragments {
	micros := func(d time.Duration) string { return fmt.Sprint(d.Microseconds()) }
	fragments := duckdb.Fragments{
		"key": duckdb.Idents(key), "position": positionColumn, "time": timeColumn, "last": fmt.Sprint(int64(1) << 60),
		"change": duckdb.Literal(change), "loose": duckdb.Literal(looseRow), "unknown": duckdb.Literal(unknownCommit),
		"slack": micros(clockSlack), "statement": micros(longestStatement), "snapshot": micros(longestSnapshot),
	}
	fragments["in_time"] = duckdb.SQL("partition by {key}, __tarn_kind order by {time}, __tarn_came, _arrival", fragments)
	fragments["to_come"] = duckdb.SQL("partition by {key} order by __tarn_came desc rows unbounded preceding", fragments)
	fragments["same_event"] = duckdb.SQL(
		"partition by {key}, __tarn_in_log, __tarn_kind, __tarn_log, case when __tarn_place = '' then {time} end", fragments)
	fragments["committed"] = duckdb.SQL(committedAt, fragments)
	return fragments
}

// ranked returns some events with their __tarn_rank. Its SQL is both DuckDB's and Spark's.
func ranked(events string, key []string) string {
	fragments := orderFragments(key)
	fragments["events"] = events
	fragments["placed"] = duckdb.SQL(placedEvents, fragments)
	fragments["numbered"] = duckdb.SQL(numberedChanges, fragments)
	return duckdb.SQL(rankedEvents, fragments)
}

// logOrder returns the columns that sort a key's events, before their arrival does.
func logOrder(reranked bool) []string {
	if reranked {
		return []string{"__tarn_rank", timeColumn, positionColumn}
	}
	return []string{positionColumn}
}

// A key needs no ranking if its events' positions, times and arrivals all agree.
const unorderedKeys = `
	select distinct {key} from (
		select {key} from ({all}) {touched}
		window by_arrival as (partition by {key} order by _arrival)
		qualify {time} < lag({time}) over by_arrival or {position} < lag({committed}) over by_arrival)`

// An event is misordered if it loses to a different row that is clearly older: to the key's newest event or, for a
// change, to the next one. The margin is smaller if the event also arrived later. The row with a NULL rank says
// whether ranking changes any order.
const misorderedEvents = `
	with compared as (
		select _arrival, _quarantined, event, if(__tarn_kind = {change}, lead(event) over by_rank, null) as next,
			last_value(event) over (by_rank rows between unbounded preceding and unbounded following) as newest,
			row_number() over by_rank <> row_number() over (partition by {key} order by {plain}, _arrival) as moved
		from (
			select *, {time: __tarn_first_time, came: __tarn_came, kind: __tarn_kind, row: hash(_deleted, {columns})} as event
			from {ranked})
		window by_rank as (partition by {key} order by {order}, _arrival)
	), outranked as (
		select _arrival, event.time from compared, (values (next), (newest)) rivals(rival)
		where event.row <> rival.row and not _quarantined and event.time - rival.time >
			case when event.came > rival.came then {slack} when event.kind = {change} then {statement} else {snapshot} end
			and rival.time > 0
	)
	select {rank}, count(distinct _arrival), min(_arrival) & {row_mask}, min(time) from outranked group by 1
	union all
	select null, count(*) filter (moved), 0, 0 from compared`

// misordered describes the events of a delivery that lose to ones which are clearly older.
type misordered struct {
	Rows     int64 `json:"rows"`
	FirstRow int64 `json:"firstRow"`
	Earliest int64 `json:"earliest"` // in microseconds since 1970
}

// checkOrder checks the order of the events of each key that has new ones, and of the deliveries that had misordered
// ones.
func (r *eventChecker) checkOrder(ctx context.Context) error {
	if !followsLog(r.def.source) || len(r.def.key) == 0 {
		return nil
	}
	inOrder := r.state.Watermark.extend(r.fresh)
	var ranks []int64
	for _, a := range r.records {
		if a.Misordered.Rows > 0 || !inOrder && r.changed[a.ID] != nil {
			ranks, a.Misordered, r.changed[a.ID] = append(ranks, a.rank()), misordered{}, a
		}
	}
	slices.Sort(ranks)
	fragments := orderFragments(r.state.Key)
	fragments["all"], fragments["touched"] = r.all, ""
	switch {
	case len(r.dropped) > 0: // any key's events may have other neighbours now
	case len(ranks) == 0:
		return nil
	case !r.result.Rebuilt:
		touched := fmt.Sprintf("(from (%s) where %s)", r.all, inIDs(rankOfRow, ranks))
		fragments["touched"] = fmt.Sprintf("semi join %s using (%s)", touched, fragments["key"])
		var err error
		if fragments["all"], err = r.withKeysOf(ctx, touched, nil); err != nil {
			return err
		}
	}
	unordered, keys, err := r.session.Materialize(ctx, duckdb.SQL(unorderedKeys, fragments))
	if err != nil || keys == 0 {
		return err
	}
	return r.findMisordered(ctx, fmt.Sprintf("(from (%s) semi join %s using (%s))", fragments["all"], unordered, fragments["key"]))
}

func (r *eventChecker) findMisordered(ctx context.Context, events string) error {
	fragments := orderFragments(r.state.Key)
	fragments["ranked"], fragments["columns"] = ranked(events, r.state.Key), duckdb.Idents(names(r.def.visible()))
	fragments["plain"], fragments["order"] = duckdb.Idents(logOrder(false)), duckdb.Idents(logOrder(true))
	fragments["rank"], fragments["row_mask"] = rankOfRow, fmt.Sprint(1<<rowBits-1)
	var rank *int64
	var found misordered
	return r.session.Each(ctx, duckdb.SQL(misorderedEvents, fragments), func() error {
		if rank == nil {
			r.state.Reranked = r.state.Reranked || found.Rows > 0
			return nil
		}
		r.byRank[*rank].Misordered = found
		r.identify(r.byRank[*rank])
		return nil
	}, &rank, &found.Rows, &found.FirstRow, &found.Earliest)
}
