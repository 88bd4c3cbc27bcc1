package serve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tarn/format"
	"tarn/format/storage"
	"tarn/internal/leaktest"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/results"
	"tarn/warehouse/sandbox"
	"tarn/warehouse/serve"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	leaktest.Main(m)
}

type fixture struct {
	*testing.T
	*serve.Server
	session *engine.Session
	access  *serve.Access
}

func openScope(ctx context.Context) (*engine.Scope, func(), error) {
	e, err := engine.Open(ctx, engine.Options{})
	if err != nil {
		return nil, nil, err
	}
	scope := e.NewScope(time.Time{})
	return scope, func() { scope.Close(); e.Close() }, nil
}

func start(t *testing.T, adjust func(*serve.Limits)) *fixture {
	t.Helper()
	limits := serve.Limits{
		Memory: 1 << 30, Threads: 2, Concurrency: 4, Queue: 64, Timeout: time.Minute, DownloadTimeout: time.Minute,
		ResultSize: 1 << 20, DownloadSize: 1 << 20, CacheSize: 1 << 30,
	}
	if adjust != nil {
		adjust(&limits)
	}
	server := serve.Start(serve.Options{
		Lake: catalog.Open(storage.Local(t.TempDir()), format.Options{}), Dir: t.TempDir(), Limits: limits,
		OpenScope: openScope,
		Log:       slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	t.Cleanup(server.Close)
	return &fixture{t, server, enginetest.Session(t, engine.Options{}), &serve.Access{}}
}

func (f *fixture) latest(layer catalog.Layer, name string) *format.Snapshot {
	f.Helper()
	snapshot, err := f.Lake.Table(layer, name).Latest(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return snapshot
}

// release publishes gold tables at the given versions.
func (f *fixture) release(versions map[string]int64) {
	f.Helper()
	draft := catalog.Draft{Committed: map[string]*format.Snapshot{}}
	for name, version := range versions {
		snapshot, err := f.Lake.Table(catalog.Gold, name).At(f.Context(), version)
		if err != nil {
			f.Fatal(err)
		}
		draft.Committed[name] = snapshot
	}
	if _, err := f.Lake.Publish(f.Context(), draft); err != nil {
		f.Fatal(err)
	}
}

// publish makes a release in which each of the named tables holds a query's rows.
func (f *fixture) publish(query string, names ...string) {
	f.Helper()
	versions := map[string]int64{}
	for _, name := range names {
		versions[name] = enginetest.Overwrite(f.T, f.session, f.latest(catalog.Gold, name), query).Version()
	}
	f.release(versions)
}

// ask returns the release that answered, and its rows as JSON.
func (f *fixture) ask(ctx context.Context, number int64, sql string) (int64, string, error) {
	view, err := f.View(ctx, number, f.access)
	if err != nil {
		return 0, "", err
	}
	body, _, err := view.Result(ctx, serve.Query{SQL: sql, Format: results.JSON, MaxRows: 3})
	if err != nil {
		return 0, "", err
	}
	var result struct {
		Release int64
		Rows    json.RawMessage
	}
	err = json.Unmarshal(body, &result)
	return result.Release, string(result.Rows), err
}

func (f *fixture) download(sql string, as results.Format) error {
	view, err := f.View(f.Context(), 0, f.access)
	if err == nil {
		_, err = view.Download(f.Context(), serve.Query{SQL: sql, Format: as}, io.Discard)
	}
	return err
}

func (f *fixture) expect(number int64, sql, want string) {
	f.Helper()
	_, got, err := f.ask(f.Context(), number, sql)
	if err != nil {
		got = err.Error()
	}
	if !strings.Contains(got, want) {
		f.Errorf("%s: got %s, want %s", sql, got, want)
	}
}

// await returns once the newest release is being served, however slow the machine.
func (f *fixture) await() {
	f.Helper()
	newest, err := f.Lake.LatestRelease(f.Context())
	for deadline := time.Now().Add(time.Minute); f.Stats().Release != newest.Number; time.Sleep(5 * time.Millisecond) {
		if err != nil || time.Now().After(deadline) {
			f.Fatalf("release %d is not served: %v", newest.Number, err)
		}
	}
}

func TestReleasesAndGrants(t *testing.T) {
	f := start(t, nil)
	f.expect(0, "from t", "nothing has been published")
	f.publish("select 1 a", "t", "dropped")
	f.publish("select range a from range(9)", "t")
	f.await()
	f.expect(0, "from t order by a desc; -- the last", "[[8],[7],[6]]")
	f.expect(1, "from t, dropped", "[[1,1]]")
	f.expect(0, "from dropped", `no table "dropped"`)
	f.expect(3, "from t", "no such release")
	f.expect(0, "select __tarn_row from t", "not found")

	people := enginetest.Overwrite(t, f.session, f.latest(catalog.Silver, "people"), "select 5 id, 'ada@x' email")
	f.expect(0, "from people", `no table "people"`)
	f.access = &serve.Access{Tables: map[string]serve.Grant{
		"people": {Layer: catalog.Silver, Shows: func(column string) bool { return column != "email" }},
		"later":  {Layer: catalog.Silver},
	}}
	f.expect(0, "from people, t where a = id", "[[5,5]]")
	f.expect(0, "show tables", `[["people"],["t"]]`)
	enginetest.Append(t, f.session, people, "select 6 id, 'bob@x' email")
	f.expect(0, "select sum(id) from people", "[[11]]")
	cached, _ := filepath.Glob(filepath.Join(f.Dir, "*"))
	for _, path := range cached {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "ada@x") {
			t.Errorf("%s holds a hidden column", path)
		}
	}
	if err := os.RemoveAll(f.Dir); err != nil {
		t.Fatal(err)
	}
	if err := f.download("from t", results.Parquet); err != nil {
		t.Errorf("with the cache deleted: %v", err)
	}
	f.expect(1, "from t", "[[1]]")
}

// A server looks at a remote store only every few seconds.
type remoteStore struct{ storage.Store }

func (remoteStore) Remote() bool { return true }

func TestAReleaseOfTheServersOwnProcessNeedsNoPoll(t *testing.T) {
	f := start(t, nil)
	f.restart(func(o *serve.Options) {
		o.Lake = catalog.Open(remoteStore{storage.Local(t.TempDir())}, format.Options{})
	})
	f.expect(0, "select 1", "[[1]]")
	for n := int64(1); n <= 3; n++ {
		began := time.Now()
		f.publish(fmt.Sprintf("select %d n", n), "t")
		view, err := f.View(t.Context(), 0, f.access)
		f.check(err)
		// On a slow machine, the request may have given up waiting for the load.
		if view.Release.Number != n && time.Since(began) < time.Second {
			t.Errorf("after release %d, a request got %d", n, view.Release.Number)
		}
		f.await()
	}
}

func TestClientsSeeOneReleaseAtATime(t *testing.T) {
	f := start(t, func(l *serve.Limits) { l.CacheSize = 0 })
	f.publish("select 1 n", "a", "b")
	f.await()
	var clients sync.WaitGroup
	var finished atomic.Bool
	for range 32 {
		clients.Go(func() {
			for last := int64(0); !finished.Load(); time.Sleep(10 * time.Millisecond) {
				number, rows, err := f.ask(t.Context(), 0, "from a, b")
				if err != nil || rows != fmt.Sprintf("[[%d,%[1]d]]", number) || number < last {
					t.Errorf("after release %d, release %d gave %s, %v", last, number, rows, err)
					return
				}
				last = number
			}
		})
	}
	for n := 2; n <= 21; n++ {
		f.publish(fmt.Sprintf("select %d n", n), "a", "b")
		f.await()
	}
	finished.Store(true)
	clients.Wait()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if cached, _ := os.ReadDir(f.Dir); len(cached) <= 8 && f.Stats().Sandboxes <= 4 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("%d files and %d sandboxes are left", len(cached), f.Stats().Sandboxes)
		}
	}
}

func TestAPatchedTableEqualsTheLakes(t *testing.T) {
	f := start(t, nil)
	random := rand.New(rand.NewPCG(1, 2))
	const rows = "select range id, (range %% 7)::varchar kind from range(%d, %d)"
	const summary = "select count(*)::varchar || ' ' || sum(hash(id, kind)) from t"
	history := []*format.Snapshot{
		enginetest.Overwrite(t, f.session, f.latest(catalog.Gold, "t"), fmt.Sprintf(rows, 0, 99_000)),
	}
	for step := range 14 {
		shown := history[len(history)-1]
		if step%5 == 4 {
			shown = history[random.IntN(len(history))] // rows come back, as after a rollback
		}
		f.release(map[string]int64{"t": shown.Version()})
		f.await()
		if err := f.session.Scanner.Bind(t.Context(), "t", shown); err != nil {
			t.Fatal(err)
		}
		f.expect(0, summary, `"`+enginetest.Rows(t, f.session, summary)+`"`)
		from := 100_000 + 100*step
		next := enginetest.Append(t, f.session, history[len(history)-1], fmt.Sprintf(rows, from, from+100))
		gone := fmt.Sprintf("id %% 997 = %d or id // 100 = %d", random.IntN(997), 1000+random.IntN(2*step+1))
		history = append(history, enginetest.Delete(t, f.session, next, gone))
	}
}

// whileServing runs queries side by side, each to its error, and asks a plain one until they have ended and once more.
func (f *fixture) whileServing(run func(sql string) error, queries map[string]error) {
	f.Helper()
	var running sync.WaitGroup
	for sql, want := range queries {
		running.Go(func() {
			if err := run(sql); !errors.Is(err, want) {
				f.Errorf("%s: got %#v, want %v", sql, err, want)
			}
		})
	}
	done := make(chan struct{})
	go func() { running.Wait(); close(done) }()
	for waiting := true; waiting; {
		select {
		case <-done:
			waiting = false
		case <-time.After(20 * time.Millisecond):
		}
		f.expect(0, "from t", "[[1]]")
	}
}

func (f *fixture) errorOf(sql string) error {
	_, _, err := f.ask(f.Context(), 0, sql)
	return err
}

func TestTheNextQueryIsServedAfterOneThatIsTooLarge(t *testing.T) {
	f := start(t, nil)
	f.publish("select 1 a", "t")
	f.await()
	f.whileServing(f.errorOf, map[string]error{
		"select length(list(repeat('x', 2000000000 + range))) from range(10)": serve.ErrOutOfMemory,
		"select len(range(2500000000))":                                       serve.ErrOutOfMemory,
		"select repeat('x', 2000000)":                                         results.ErrTooLarge,
	})
	for _, as := range []results.Format{results.JSON, results.CSV, results.Parquet} {
		if err := f.download("select random() from range(900000)", as); !errors.Is(err, results.ErrTooLarge) {
			t.Errorf("%s: got %v", as, err)
		}
	}
}

func TestTheNextQueryIsServedAfterOneThatNeverEnds(t *testing.T) {
	const endless = "with recursive r(n) as (select 1 union all select n from r) select count(*) from r"
	// Only downloads are short of time, so that the plain query has enough on any machine.
	f := start(t, func(l *serve.Limits) { l.DownloadTimeout = time.Second })
	f.publish("select 1 a", "t")
	f.await()
	f.whileServing(func(sql string) error { return f.download(sql, results.CSV) }, map[string]error{
		endless: serve.ErrTimeout,
		// One call of a function cannot be interrupted, so this costs the process.
		"select levenshtein(repeat('a', 900000 + a), repeat('b', 900000)) from t": serve.ErrTimeout,
	})
	hurried := start(t, func(l *serve.Limits) { l.Timeout = 50 * time.Millisecond })
	if err := hurried.errorOf(endless); !errors.Is(err, serve.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestAParquetDownloadKeepsItsOrderBy(t *testing.T) {
	f := start(t, func(l *serve.Limits) { l.DownloadSize = 1 << 30 })
	f.publish("select range n from range(700000)", "t")
	f.await()
	view, err := f.View(t.Context(), 0, f.access)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	query := serve.Query{SQL: "select n::hugeint n from t order by n desc", Format: results.Parquet}
	_, err = view.Download(t.Context(), query, &file)
	path := filepath.Join(t.TempDir(), "t.parquet")
	if err := errors.Join(err, os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	inPlace := "select count(*) from " + duckdb.Literal(path) + " where n + file_row_number = 699999"
	if got := enginetest.Rows(t, f.session, inPlace); got != "700000" {
		t.Errorf("%s rows are in their place", got)
	}
}

func TestTheQueueIsBoundedAndLeavingFreesATurn(t *testing.T) {
	f := start(t, func(l *serve.Limits) { l.Concurrency, l.Queue = 1, 1 })
	ctx, leave := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			if _, _, err := f.ask(ctx, 0, "select sum(range) from range(1e15::bigint)"); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
	}
	for f.Stats().Waiting == 0 {
		time.Sleep(time.Millisecond)
	}
	f.expect(0, "select 1", serve.ErrBusy.Error())
	leave()
	clients.Wait()
	f.expect(0, "select 1", "[[1]]")
}
