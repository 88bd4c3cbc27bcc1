package silver_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tarn/pipeline/source/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

var streams = flag.Int("streams", 6, "random streams of events to try in each mode")

// event is a change to a key. Its value is "" for NULL, and "bad" for one that is quarantined.
type event struct {
	key, sequence, day int
	deleted            bool
	value              string
}

func (e event) good() bool { return e.deleted || e.value != "bad" }

func (e event) String() string {
	return fmt.Sprintf("%d %s", e.key, cmp.Or(e.value, "NULL"))
}

// randomEvents gives each event its own sequence. Times mostly follow it, with ties and exceptions.
func randomEvents(random *rand.Rand, deletes bool) []event {
	events := make([]event, 5+random.IntN(30))
	for i := range events {
		events[i] = event{
			key: random.IntN(4), sequence: i + 1, day: 1 + i/2 + random.IntN(3), deleted: deletes && random.IntN(5) == 0,
			value: []string{"", "1", "1", "2", "3", "bad"}[random.IntN(6)],
		}
	}
	return events
}

// file writes events as CSV or JSON Lines, in some of the spellings that should make no difference.
func file(random *rand.Rand, events []event) (extension, text string) {
	json, text := random.IntN(3) == 0, "K,Seq,Day,Op,V\n"
	if json {
		extension, text = ".jsonl", ""
	}
	for _, e := range events {
		op := []string{"I", "u", "update", "c"}[random.IntN(4)]
		if e.deleted {
			op = []string{"D", "Delete"}[random.IntN(2)]
		}
		day := fmt.Sprintf([]string{"2026-01-%02d", "%d Jan 2026"}[random.IntN(2)], e.day)
		layout := "%d,%d,%s,%s,%s\n"
		if json {
			layout = `{"k":%d.0,"seq":%d,"day":%q,"op":%q,"v":%q}` + "\n"
		}
		text += fmt.Sprintf(layout, e.key, e.sequence, day, op, e.value)
	}
	return cmp.Or(extension, ".csv"), text
}

func byKey(events []event) [][]event {
	groups := map[int][]event{}
	for _, e := range events {
		groups[e.key] = append(groups[e.key], e)
	}
	return slices.Collect(maps.Values(groups))
}

func goodOnes(events []event) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !e.good() })
}

func bySequence(a, b event) int { return cmp.Compare(a.sequence, b.sequence) }

// The models of each mode, over the live deliveries.

func everyRow(deliveries [][]event) (rows []string) {
	for _, e := range goodOnes(slices.Concat(deliveries...)) {
		rows = append(rows, e.String())
	}
	return rows
}

func distinctRows(deliveries [][]event) []string {
	events := goodOnes(slices.Concat(deliveries...))
	slices.SortFunc(events, bySequence)
	return everyRow([][]event{slices.Compact(events)})
}

func latestRows(deliveries [][]event) (rows []string) {
	for _, events := range byKey(goodOnes(slices.Concat(deliveries...))) {
		if winner := slices.MaxFunc(events, bySequence); !winner.deleted {
			rows = append(rows, winner.String())
		}
	}
	return rows
}

func versionRows(deliveries [][]event) (rows []string) {
	for _, events := range byKey(goodOnes(slices.Concat(deliveries...))) {
		slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.day, b.day), bySequence(a, b)) })
		var open *event
		for i, e := range events {
			if i+1 < len(events) && events[i+1].day == e.day || open != nil && !e.deleted && open.value == e.value {
				continue
			}
			if open != nil {
				rows = append(rows, fmt.Sprintf("%s %d %d false", open, open.day, e.day))
			}
			open = &e
			if e.deleted {
				open = nil
			}
		}
		if open != nil {
			rows = append(rows, fmt.Sprintf("%s %d 31 true", open, open.day))
		}
	}
	return rows
}

// impliedEvents turns snapshots into changes, each on the day of its snapshot's position among all.
func impliedEvents(snapshots [][]event) (changes []event) {
	for i, snapshot := range snapshots {
		if snapshot == nil {
			continue
		}
		for key := range 4 {
			rows := slices.DeleteFunc(slices.Clone(snapshot), func(e event) bool { return e.key != key })
			if change := (event{key: key, sequence: i, day: i + 1, deleted: len(rows) == 0}); change.deleted {
				changes = append(changes, change)
			} else {
				rows = goodOnes(rows)
				if len(rows) > 0 {
					change.value = slices.MaxFunc(rows, bySequence).value
					changes = append(changes, change)
				}
			}
		}
	}
	return changes
}

func ofSnapshots(model func([][]event) []string) func([][]event) []string {
	return func(snapshots [][]event) []string { return model([][]event{impliedEvents(snapshots)}) }
}

func newestSnapshot(snapshots [][]event) []string {
	for _, snapshot := range slices.Backward(snapshots) {
		if snapshot != nil {
			return everyRow([][]event{snapshot})
		}
	}
	return nil
}

func staleKeys(deliveries [][]event) (keys int) {
	for _, events := range byKey(slices.Concat(deliveries...)) {
		if !slices.MaxFunc(events, bySequence).good() {
			keys++
		}
	}
	return keys
}

func TestEveryModeAgreesWithItsModel(t *testing.T) {
	const (
		columns  = "columns: {k: integer, seq: bigint, day: date, v: integer}\nmax_quarantine: 100%\n"
		keyed    = "key: k\nsequence: seq\n"
		cdc      = keyed + "mode: cdc\nop: op\n"
		snapshot = "mode: snapshot\ndelivery: '(\\d{8})'\n"
		current  = "select k, v from silver"
		history  = "select k, v, day(valid_from), day(valid_to), is_current from silver"
	)
	for name, mode := range map[string]struct {
		source, query string
		model         func(deliveries [][]event) []string
	}{
		"append":           {"", current, everyRow},
		"dedupe":           {"dedupe: true\n", current, distinctRows},
		"upsert":           {keyed + "mode: upsert\n", current, latestRows},
		"upsert history":   {keyed + "mode: upsert\nhistory: {time: day}\n", history, versionRows},
		"cdc":              {cdc, current, latestRows},
		"cdc history":      {cdc + "history: {time: day}\n", history, versionRows},
		"cdc untimed":      {cdc + "history: {track: v}\n", current + " where is_current", latestRows},
		"snapshot":         {snapshot, current, newestSnapshot},
		"snapshot keyed":   {snapshot + keyed, current, ofSnapshots(latestRows)},
		"snapshot history": {snapshot + keyed + "history: {track: v}\n", history, ofSnapshots(versionRows)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			session := enginetest.Session(t, engine.Options{Threads: 1, IndexDir: t.TempDir(), AsIfLarge: true})
			for seed := range uint64(*streams) {
				random := rand.New(rand.NewPCG(seed, uint64(len(name))))
				f := newFeed(t, session, columns+mode.source)
				events := randomEvents(random, strings.HasPrefix(name, "cdc"))
				deliver(f, random, events, func(deliveries [][]event) {
					want := mode.model(deliveries)
					slices.Sort(want)
					f.expect(mode.query, strings.Join(want, "; "))
					checkAccounts(f, deliveries)
				})
				if t.Failed() {
					t.Fatalf("seed %d", seed)
				}
			}
		})
	}
}

// deliver repeats, shuffles and batches events, lands the batches in any order over some runs, withdraws and restores
// one, and calls check after each run with the batches that count, by name; the others are nil.
func deliver(f *feed, random *rand.Rand, events []event, check func(deliveries [][]event)) {
	for range random.IntN(10) {
		events = append(events, events[random.IntN(len(events))])
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	batches := slices.Collect(slices.Chunk(events, 3+random.IntN(8)))
	landed := make([][]event, len(batches))
	var taken, pending []int // in the order of their IDs
	run := func() {
		f.run()
		slices.Sort(pending)
		taken, pending = append(taken, pending...), nil
		check(landed)
	}
	for _, i := range random.Perm(len(batches)) {
		extension, text := file(random, batches[i])
		f.land(fmt.Sprintf("202601%02d%s", i+1, extension), text+strings.Repeat("\n", i)) // no two are copies
		landed[i], pending = batches[i], append(pending, i)
		if random.IntN(2) == 0 {
			run()
		}
	}
	run()
	id := random.IntN(len(taken))
	for _, restore := range []bool{false, true} {
		f.withdraw(int64(id+1), restore)
		landed[taken[id]] = nil
		if restore {
			landed[taken[id]] = batches[taken[id]]
		}
		run()
	}
}

func checkAccounts(f *feed, deliveries [][]event) {
	f.Helper()
	all := slices.Concat(deliveries...)
	bad := len(all) - len(goodOnes(all))
	f.expect("select count(*) from quarantine", fmt.Sprint(bad))
	tallies, err := silver.Tallies(f.Context(), f.session, f.project, f.source, f.tables.Events)
	f.must(err)
	var sum silver.Tally
	for id, t := range tallies {
		if min(t.Applied, t.Superseded) < 0 || t.Rows != t.Applied+t.Superseded+t.Quarantined {
			f.Errorf("delivery %d: %+v", id, t)
		}
		sum.Rows, sum.Applied, sum.Quarantined = sum.Rows+t.Rows, sum.Applied+t.Applied, sum.Quarantined+t.Quarantined
	}
	if sum.Rows != int64(len(all)) || sum.Quarantined != int64(bad) {
		f.Errorf("%d rows, of which %d are bad, are accounted for as %+v", len(all), bad, sum)
	}
	if f.source.Mode != "cdc" { // where deletes are applied too
		f.expect("select count(*) from silver", fmt.Sprint(sum.Applied))
	}
	if want := staleKeys(deliveries); f.source.Mode == "cdc" || f.source.Mode == "upsert" {
		// A bad event that is repeated ties only with itself.
		if got := f.failing(); got != strings.TrimSuffix(fmt.Sprint("newest_quarantined=", want), "newest_quarantined=0") {
			f.Errorf("findings %q; want %d stale keys", got, want)
		}
	}
}
