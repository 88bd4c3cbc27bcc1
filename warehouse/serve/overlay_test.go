package serve_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tarn/format"
	"tarn/internal/testenv"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/results"
	"tarn/warehouse/serve"
)

var seeds = flag.Int("seeds", 2, "how many histories TestServedRowsAreTheLakes tries")

// overlay returns the path of the overlay of t as it is now, which need not exist.
func (f *fixture) overlay() string {
	return strings.TrimSuffix(f.cached("t"), ".duckdb") + ".overlay"
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (f *fixture) serve(table *format.Snapshot) {
	f.Helper()
	f.release(map[string]int64{"t": table.Version()})
	f.await()
}

// A history is a table's random changes, each of which is released.
type history struct {
	*fixture
	random  *rand.Rand
	table   *format.Snapshot
	ids     int
	extra   string             // columns that have been added
	shown   []*format.Snapshot // by release, from 1
	reached map[string]int
}

// One column hides DuckDB's own rowid.
func (h *history) newRows(count int) string {
	h.ids += count
	return fmt.Sprintf(`select range id, -range as rowid, nullif(range %% 7, 0)::varchar kind,
		if(range %% 5000 = 0, repeat('long', 3000), null) note, {'a': [range, null], 'b': range / 3} nested,
		(range / 7)::decimal(30, 2) amount %s from range(%d, %d)`, h.extra, h.ids-count, h.ids)
}

func (h *history) remove(predicate string, args ...any) {
	h.table = enginetest.Delete(h.T, h.session, h.table, fmt.Sprintf(predicate, args...))
}

func (h *history) add(count int) {
	h.table = enginetest.Append(h.T, h.session, h.table, h.newRows(count))
}

// compact writes the live rows of the small files again.
func (h *history) compact() {
	isSmall := func(data format.File) bool { return data.NumRecords() < 20_000 }
	rows, err := h.session.Scanner.Scan(h.Context(), h.table, engine.ScanOptions{Keep: isSmall})
	h.check(err)
	tx := h.table.Begin("OPTIMIZE")
	for _, data := range h.table.Files() {
		if isSmall(data) {
			tx.RemoveFile(data)
		}
	}
	_, err = h.session.Writer.Write(h.Context(), tx, rows)
	h.check(err)
	h.table, err = tx.Commit(h.Context())
	h.check(err)
}

// change returns the version to release.
func (h *history) change() *format.Snapshot {
	switch n := h.random.IntN(20); {
	case n < 2:
		return h.shown[h.random.IntN(len(h.shown))] // a rollback
	case n < 4:
		h.compact()
	case n < 6: // enough for DuckDB to move rows at a checkpoint
		first := h.random.IntN(h.ids)
		h.remove("id between %d and %d", first, first+50_000)
		h.add(30_000)
	case n < 7:
		h.extra += fmt.Sprintf(", 'x' || range as more%d", h.ids)
		h.table = enginetest.Overwrite(h.T, h.session, h.table, h.newRows(130_000))
	case n < 9:
		h.add(1 + h.random.IntN(3000))
	case n < 11:
		h.remove("id %% 499 = %d", h.random.IntN(499))
	default:
		h.remove("id %% 97 = %d or id > %d", h.random.IntN(97), h.ids-h.random.IntN(200))
		h.add(1 + h.random.IntN(3000))
	}
	return h.table
}

func (h *history) disturb() {
	switch h.random.IntN(12) {
	case 0, 1:
		h.restart(func(*serve.Options) {})
	case 2:
		h.restart(func(o *serve.Options) {
			cached, _ := filepath.Glob(filepath.Join(o.Dir, "t-*"))
			for _, path := range cached {
				if h.random.IntN(2) == 0 {
					h.check(os.Remove(path))
				}
			}
		})
	}
}

func (h *history) compare(release int) {
	h.Helper()
	const summary = "select count(*)::varchar || ' ' || sum(hash(t)) from t"
	h.check(h.session.Scanner.Bind(h.Context(), "t", h.shown[release-1]))
	h.expect(int64(release), summary, `"`+enginetest.Rows(h.T, h.session, summary)+`"`)
}

// A server that cannot use an overlay gives the right rows by another way, and only its log tells.
type failOnWrite struct{ *testing.T }

func (t failOnWrite) Write(line []byte) (int, error) {
	t.Errorf("%s", line)
	return len(line), nil
}

func TestServedRowsAreTheLakes(t *testing.T) {
	reached := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{fixture: start(t, nil), random: rand.New(rand.NewPCG(uint64(seed), 20)), reached: reached}
			h.restart(func(o *serve.Options) {
				o.SetThresholds(40_000, 9000, time.Hour)
				o.Log = slog.New(slog.NewTextHandler(failOnWrite{t}, &slog.HandlerOptions{Level: slog.LevelWarn}))
			})
			h.table = enginetest.Overwrite(t, h.session, h.latest(catalog.Gold, "t"), h.newRows(260_000))
			for next := h.table; len(h.shown) < 25 && !t.Failed(); next = h.change() {
				h.step(next)
			}
		})
	}
	t.Log(reached)
	for _, way := range []string{"overlay", "fold", "database"} {
		if reached[way] == 0 {
			t.Errorf("no version was made as %s", way)
		}
	}
}

func (h *history) step(next *format.Snapshot) {
	h.shown = append(h.shown, next)
	h.serve(next)
	database, overlaid := h.cached("t"), exists(h.overlay())
	h.compare(len(h.shown))
	h.compare(1 + h.random.IntN(len(h.shown)))
	if h.random.IntN(2) == 0 { // otherwise a fold may be under way at the next release
		h.FoldWhatIsDue()
	}
	switch {
	case !overlaid:
		h.reached["database"]++
	case exists(database):
		h.reached["fold"]++
	default:
		h.reached["overlay"]++
	}
	h.disturb()
	h.compare(len(h.shown))
}

// withOverlay serves a table t from which the row with the code 'secret' has been removed, and to which one has been added.
func withOverlay(t *testing.T) *fixture {
	f := start(t, nil)
	f.publish("select range id, if(range = 7, 'secret', range::varchar) code, 'a@x' email from range(200000)", "t")
	f.await()
	table := enginetest.Delete(t, f.session, f.latest(catalog.Gold, "t"), "id = 7")
	f.serve(enginetest.Append(t, f.session, table, "select -1::bigint id, '-1' code, 'new@x' email"))
	if info, err := os.Stat(f.overlay()); err != nil || info.Size() > 2000 || exists(f.cached("t")) {
		t.Fatalf("the release is not served as a small overlay: %v, %v", info, err)
	}
	return f
}

func TestAnOverlayShowsOnlyTheTablesRowsAndColumns(t *testing.T) {
	f := withOverlay(t)
	for sql, want := range map[string]string{
		"from t where id in (-1, 7)":                               `[[-1,"-1","new@x"]]`,
		"select count(*), min(id), max(code) from t":               `[[200000,-1,"99999"]]`,
		"select count(*) from t where code::int < 10":              "[[10]]",
		"select count(*) from t where if(id = 7, error(code), id)": "[[199999]]",
		"select string_agg(column_name) from (describe t)":         `[["id,code,email"]]`,
		"select stats(code) from t":                                "not allowed",
		"select rowid from t":                                      "not found",
		"select __tarn_row from t":                                 "not found",
		"from __tarn_overlay_end":                                  "no table",
		"from _0.t":                                                "not a table that you may read",
	} {
		f.expect(0, sql, want)
	}
	view, err := f.View(t.Context(), 0, f.access)
	f.check(err)
	var file bytes.Buffer
	_, err = view.Download(t.Context(), serve.Query{SQL: "select id from t where id in (-1, 7, 8)", Format: results.Parquet}, &file)
	path := filepath.Join(t.TempDir(), "t.parquet")
	f.check(errors.Join(err, os.WriteFile(path, file.Bytes(), 0o600)))
	if got := enginetest.Rows(t, f.session, "from "+duckdb.Literal(path)); got != "-1; 8" {
		t.Errorf("the download has %s", got)
	}
}

func TestAClosedColumnIsInNoOverlayNorItsBase(t *testing.T) {
	f := start(t, nil)
	f.access = &serve.Access{Tables: map[string]serve.Grant{
		"people": {Layer: catalog.Silver, Shows: func(column string) bool { return column != "email" }},
	}}
	const rows = "select range id, 'ada@example' email from range(%d, %d)"
	people := enginetest.Overwrite(t, f.session, f.latest(catalog.Silver, "people"), fmt.Sprintf(rows, 0, 20_000))
	f.expect(0, "select count(*) from people", "[[20000]]")
	enginetest.Append(t, f.session, people, fmt.Sprintf(rows, 20_000, 20_001))
	f.expect(0, "from people where id > 19999", "[[20000]]")
	for _, kind := range []string{"*.duckdb", "*.overlay"} {
		cached, _ := filepath.Glob(filepath.Join(f.Dir, kind))
		if len(cached) != 1 {
			t.Fatalf("%s are %v", kind, cached)
		}
		if content, _ := os.ReadFile(cached[0]); bytes.Contains(content, []byte("ada@example")) {
			t.Errorf("%s holds a hidden column", cached[0])
		}
	}
}

func TestADamagedOverlayOrBaseIsMadeAgain(t *testing.T) {
	rot := func(path string, change func([]byte) []byte) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return errors.Join(overwrite(path, change), os.Chtimes(path, time.Time{}, info.ModTime()))
	}
	for name, damage := range map[string]func(base, overlay string) error{
		"rotten overlay": func(_, overlay string) error {
			return rot(overlay, func(b []byte) []byte { return bytes.Replace(b, []byte("new@x"), []byte("bad@x"), 1) })
		},
		"rotten base":     func(base, _ string) error { return rot(base, scribble) },
		"deleted overlay": func(_, overlay string) error { return os.Remove(overlay) },
		"deleted base":    func(base, _ string) error { return os.Remove(base) },
	} {
		t.Run(name, func(t *testing.T) {
			f := withOverlay(t)
			bases, _ := filepath.Glob(filepath.Join(f.Dir, "*.duckdb"))
			f.check(damage(bases[0], f.overlay()))
			f.release(map[string]int64{"t": f.latest(catalog.Gold, "t").Version()}) // for a new sandbox
			f.await()
			f.expect(0, "select sum(id) = sum(code::int), count(*), max(email) from t", `[[true,200000,"new@x"]]`)
		})
	}
}

func TestATableIsCopiedIfItsOverlayCannotBeAttached(t *testing.T) {
	f := withOverlay(t)
	f.check(f.SpoilOverlay(filepath.Base(f.overlay())))
	f.restart(func(*serve.Options) {})
	f.expect(0, "select id from t where id in (-1, 7)", "[[-1]]")
}

// A base that is loaded from the lake has no gaps where a folded one of the same name has.
func TestAnOverlayIsNotAppliedToABaseThatWasMadeAgain(t *testing.T) {
	f := withOverlay(t)
	f.restart(func(o *serve.Options) { o.SetThresholds(1000, 1000, 0) })
	base := f.cached("t")
	testenv.Await(t, "the idle overlay to be folded", func() bool { return exists(base) })
	f.restart(func(o *serve.Options) { o.SetThresholds(1000, 1000, time.Hour) })
	f.await()
	f.serve(enginetest.Delete(t, f.session, f.latest(catalog.Gold, "t"), "id = 100"))
	overlay := f.overlay()
	kept, err := os.ReadFile(overlay)
	f.check(errors.Join(err, os.RemoveAll(f.Dir)))
	f.serve(f.versionOf(2))
	f.restart(func(*serve.Options) { f.check(os.WriteFile(overlay, kept, 0o600)) })
	if !exists(base) {
		t.Fatal("the base has not been made again")
	}
	f.expect(3, "select id from t where id between 99 and 102 order by id", "[[99],[101],[102]]")
}

func (f *fixture) versionOf(release int64) *format.Snapshot {
	r, err := f.Lake.Release(f.Context(), release)
	f.check(err)
	table, err := r.Snapshot(f.Context(), f.Lake, "t")
	f.check(err)
	return table
}

func TestOverlaysLeaveASandboxItsMemory(t *testing.T) {
	f := start(t, func(l *serve.Limits) { l.Memory = 600 << 20 })
	const rows = "select range id, repeat('x', %d) wide from range(%d)"
	f.publish(fmt.Sprintf(rows, 1, 100_000), "t")
	f.await()
	f.serve(enginetest.Append(t, f.session, f.latest(catalog.Gold, "t"), fmt.Sprintf(rows, 3000, 20_000)))
	if !exists(f.cached("t")) {
		t.Error("60 MB are served from memory")
	}
	f.expect(0, "select sum(length(wide)) = 60100000 from t", "[[true]]")
}
