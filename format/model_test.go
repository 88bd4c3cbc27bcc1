package format_test

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"pgregory.net/rapid"

	"tarn/format"
)

// state is what a version should hold.
type state struct {
	ids     []int64 // in order
	columns int
	domains map[string]string
	app     int64
	time    time.Time

	fingerprint string // as it was staged
}

// machine applies random operations to a table and to a list of states.
type machine struct {
	dir      string
	clock    clock
	table    *format.Table
	versions []state
	readable []int64 // the versions that no vacuum was free to break
	nextID   int64
}

func TestRandomOperationsAgreeWithAModel(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		defer os.RemoveAll(dir)
		m := &machine{dir: dir, clock: clock{time.Now().Truncate(time.Second)}}
		m.table = m.clock.open(dir)
		m.change(t, func(tx *format.Transaction, next *state) {
			tx.SetProperty("delta.checkpointInterval", strconv.Itoa(rapid.IntRange(2, 10).Draw(t, "interval")))
			m.append(t, tx, next)
		})
		actions := map[string]func(*rapid.T){
			"reopen": func(*rapid.T) { m.table = m.clock.open(dir) },
			"vacuum": m.vacuum,
		}
		for name, operation := range map[string]func(*rapid.T, *format.Transaction, *state){
			"append": m.append, "append again": m.append, "overwrite": m.overwrite, "delete": m.delete,
			"delete again": m.delete, "compact": m.compact, "restore": m.restore, "widen": m.widen, "record": m.record,
		} {
			actions[name] = func(t *rapid.T) {
				m.change(t, func(tx *format.Transaction, next *state) { operation(t, tx, next) })
			}
		}
		t.Repeat(actions)
		m.checkEveryVersion(t)
	})
}

// change runs an operation, and commits it in one of the two ways or abandons it.
func (m *machine) change(t *rapid.T, operation func(*format.Transaction, *state)) {
	m.clock.now = m.clock.now.Add(time.Duration(rapid.IntRange(1, 200).Draw(t, "hours")) * time.Hour)
	next := state{columns: 1, domains: map[string]string{}}
	if len(m.versions) > 0 {
		next = m.versions[len(m.versions)-1]
		next.ids, next.domains = slices.Clone(next.ids), maps.Clone(next.domains)
	}
	next.time = m.clock.now
	tx := latest(t, m.table).Begin("TEST")
	defer tx.Discard(t.Context())
	operation(tx, &next)
	staged, err := tx.Staged(t.Context())
	check(t, err)
	if tx.Empty() {
		return
	}
	next.fingerprint = staged.Fingerprint()
	if !tx.Base().Exists() || rapid.IntRange(0, 9).Draw(t, "abandon") > 0 {
		if rapid.Bool().Draw(t, "prepared") {
			prepared, err := tx.Prepare(t.Context())
			check(t, err)
			check(t, m.clock.open(m.dir).CommitPrepared(t.Context(), prepared))
		} else {
			commit(t, tx)
		}
		m.readable, m.versions = append(m.readable, int64(len(m.versions))), append(m.versions, next)
	}
	compare(t, staged, next)
}

func (m *machine) append(t *rapid.T, tx *format.Transaction, next *state) {
	ids := make([]int64, rapid.IntRange(1, 6).Draw(t, "rows"))
	for i := range ids {
		ids[i], m.nextID = m.nextID, m.nextID+1
	}
	add(t, tx, ids...)
	next.ids = append(next.ids, ids...)
}

func (m *machine) overwrite(t *rapid.T, tx *format.Transaction, next *state) {
	tx.RemoveAll()
	next.ids = nil
	m.append(t, tx, next)
}

// delete marks rows one at a time, so that a file may be changed several times in one transaction.
func (m *machine) delete(t *rapid.T, tx *format.Transaction, next *state) {
	divisor := rapid.Int64Range(2, 5).Draw(t, "divisor")
	for _, file := range tx.Base().Files() {
		ids, at, err := readPart(t.Context(), tx.Base(), format.FileRows{File: file})
		check(t, err)
		for i, id := range ids {
			if id%divisor == 0 {
				check(t, tx.DeleteRows(t.Context(), file, roaring64.BitmapOf(at[i])))
			}
		}
	}
	next.ids = slices.DeleteFunc(next.ids, func(id int64) bool { return id%divisor == 0 })
}

func (m *machine) compact(t *rapid.T, tx *format.Transaction, _ *state) {
	for _, group := range tx.Base().CompactionGroups(rapid.Int64Range(500, 2000).Draw(t, "target")) {
		check(t, compact(t.Context(), tx, group))
	}
}

func (m *machine) restore(t *rapid.T, tx *format.Transaction, next *state) {
	version := rapid.SampledFrom(m.readable).Draw(t, "version")
	old, err := m.table.At(t.Context(), version)
	check(t, err)
	check(t, tx.Restore(t.Context(), old))
	// Files that stayed live keep their places, so the order is the table's to choose.
	staged, err := tx.Staged(t.Context())
	check(t, err)
	next.ids, next.columns = rows(t, staged), m.versions[version].columns
	if !slices.Equal(sorted(next.ids), sorted(m.versions[version].ids)) {
		t.Fatalf("restored %v, want %v", next.ids, m.versions[version].ids)
	}
}

func (m *machine) widen(t *rapid.T, tx *format.Transaction, next *state) {
	kind := rapid.SampledFrom([]format.Kind{format.String, format.TimestampNTZ}).Draw(t, "kind")
	check(t, tx.SetSchema(append(slices.Clone(tx.Schema()), column("c"+strconv.Itoa(next.columns), kind)), nil))
	next.columns++
}

func (m *machine) record(t *rapid.T, tx *format.Transaction, next *state) {
	name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "domain")
	if rapid.Bool().Draw(t, "remove") {
		tx.RemoveDomain(name)
		delete(next.domains, name)
	} else {
		next.domains[name] = rapid.String().Draw(t, "configuration")
		tx.SetDomain(name, next.domains[name])
	}
	next.app = rapid.Int64Range(0, 5).Draw(t, "app")
	tx.SetAppVersion("app", next.app)
}

func (m *machine) vacuum(t *rapid.T) {
	m.checkEveryVersion(t)
	retain := time.Duration(rapid.SampledFrom([]int{0, 7, 20}).Draw(t, "days")) * 24 * time.Hour
	keep := rapid.SliceOfN(rapid.SampledFrom(m.readable), 0, 2).Draw(t, "keep")
	_, err := m.table.Vacuum(t.Context(), format.VacuumOptions{Retain: &retain, Keep: keep})
	check(t, err)
	m.readable = slices.DeleteFunc(m.readable, func(v int64) bool {
		replaced := int(v+1) < len(m.versions) && !m.versions[v+1].time.After(m.clock.now.Add(-retain))
		return replaced && !slices.Contains(keep, v)
	})
}

func (m *machine) checkEveryVersion(t *rapid.T) {
	var snapshots []*format.Snapshot
	for _, version := range m.readable {
		s, err := m.clock.open(m.dir).AsOf(t.Context(), m.versions[version].time.Add(time.Minute))
		check(t, err)
		if s.Version() != version {
			t.Fatalf("the time of version %d gave %d", version, s.Version())
		}
		compare(t, s, m.versions[version])
		snapshots = append(snapshots, s)
	}
	for range 4 {
		from, to := rapid.SampledFrom(snapshots).Draw(t, "from"), rapid.SampledFrom(snapshots).Draw(t, "to")
		checkDiff(t, from, to)
	}
}

func compare(t failer, s *format.Snapshot, want state) {
	t.Helper()
	wantRows(t, s, want.ids...)
	if s.Fingerprint() != want.fingerprint {
		t.Fatalf("version %d has the fingerprint %s, and was staged with %s", s.Version(), s.Fingerprint(), want.fingerprint)
	}
	app, _ := s.AppVersion("app")
	if len(s.Schema()) != want.columns || !maps.Equal(s.Domains(""), want.domains) || app != want.app {
		t.Fatalf("version %d has %v, %v and app %d; want %+v", s.Version(), s.Schema(), s.Domains(""), app, want)
	}
	for _, id := range want.ids[:min(len(want.ids), 3)] {
		files := s.FilesWhere(format.Condition{Column: "id", Values: []string{strconv.FormatInt(id, 10)}})
		if ids, err := readFiles(t.Context(), s, files); err != nil || !slices.Contains(ids, id) {
			t.Fatalf("version %d: skipping lost row %d: %v", s.Version(), id, err)
		}
	}
}

// checkDiff checks that from, less the removed rows and with the added, is to.
func checkDiff(t failer, from, to *format.Snapshot) {
	removed, added, err := format.Diff(t.Context(), from, to)
	check(t, err)
	with := func(s *format.Snapshot, parts []format.FileRows) []int64 {
		all := rows(t, s)
		for _, part := range parts {
			ids, _, err := readPart(t.Context(), s, part)
			check(t, err)
			all = append(all, ids...)
		}
		return sorted(all)
	}
	if left, right := with(from, added), with(to, removed); !slices.Equal(left, right) {
		t.Fatalf("diff of %d and %d: old and added are %v, new and removed %v", from.Version(), to.Version(), left, right)
	}
}

func sorted(ids []int64) []int64 { return slices.Sorted(slices.Values(ids)) }
