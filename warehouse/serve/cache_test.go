package serve_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/results"
	"tarn/warehouse/serve"
)

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// restart stops the server, does something, and starts another.
func (f *fixture) restart(meanwhile func(*serve.Options)) {
	options := f.Options
	f.Close()
	meanwhile(&options)
	f.Server = serve.Start(options)
	f.Cleanup(f.Close)
}

// cached returns the path of the database of a table as it is now.
func (f *fixture) cached(table string) string {
	view, err := f.View(f.Context(), 0, f.access)
	f.check(err)
	name, err := view.Content(f.Context(), table)
	f.check(err)
	return filepath.Join(f.Dir, name+".duckdb")
}

// overwrite changes a file in place, as a process that has it open would see.
func overwrite(path string, change func([]byte) []byte) error {
	content, err := os.ReadFile(path)
	return errors.Join(err, os.Chmod(path, 0o600), os.WriteFile(path, change(content), 0o600))
}

func scribble(content []byte) []byte {
	for at := len(content) / 4; at < len(content)*3/4; at += 50_001 {
		content[at]++
	}
	return content
}

func TestADamagedFileIsMadeAgain(t *testing.T) {
	const rows, sum = "select hash(range + %d) n from range(200000)", "select sum(n)::varchar from t"
	f := start(t, nil)
	f.publish(fmt.Sprintf(rows, 0), "t")
	f.await()
	earlier, err := os.ReadFile(f.cached("t"))
	f.check(err)
	f.publish(fmt.Sprintf(rows, 1), "t")
	f.await()
	path := f.cached("t")
	want := enginetest.Rows(t, f.session, "with t as ("+fmt.Sprintf(rows, 1)+") "+sum)
	for name, damage := range map[string]func() error{
		"cut short":     func() error { return overwrite(path, func(b []byte) []byte { return b[:5000] }) },
		"emptied":       func() error { return overwrite(path, func([]byte) []byte { return nil }) },
		"scribbled on":  func() error { return overwrite(path, scribble) },
		"another table": func() error { return overwrite(path, func([]byte) []byte { return earlier }) },
		"deleted":       func() error { return os.RemoveAll(f.Dir) },
		"rotten": func() error {
			info, err := os.Stat(path)
			f.check(err)
			return errors.Join(overwrite(path, scribble), os.Chtimes(path, time.Time{}, info.ModTime()))
		},
	} {
		t.Log(name)
		for _, as := range []results.Format{results.JSON, results.CSV, results.Parquet} {
			f.restart(func(*serve.Options) {}) // so that no block is in memory
			f.await()
			f.check(damage())
			if as == results.JSON {
				f.expect(0, sum, want)
				continue
			}
			view, err := f.View(t.Context(), 0, f.access)
			f.check(err)
			var file bytes.Buffer
			_, err = view.Download(t.Context(), serve.Query{SQL: sum, Format: as}, &file)
			if err != nil || !strings.Contains(file.String(), want) {
				t.Errorf("%s, as %s: got %q, %v", name, as, &file, err)
			}
		}
		f.restart(func(*serve.Options) { f.check(damage()) })
		f.expect(0, sum, want)
	}
}

func TestDamageIsNotPatchedIntoTheNextRelease(t *testing.T) {
	f := start(t, nil)
	f.publish("select hash(range) n from range(200000)", "t")
	f.await()
	path := f.cached("t")
	next := enginetest.Append(t, f.session, f.latest(catalog.Gold, "t"), "select 1::ubigint n")
	f.check(overwrite(path, scribble))
	f.release(map[string]int64{"t": next.Version()})
	f.await()
	f.expect(0, "select sum(n) - (select sum(hash(range)) from range(200000)) = 1 from t", "[[true]]")
}

func TestOnAFullDiskWhatIsCachedIsServed(t *testing.T) {
	f := start(t, nil)
	f.publish("select 1 n", "kept", "lost")
	f.await()
	lost := f.cached("lost")
	var full atomic.Bool
	full.Store(true)
	f.restart(func(options *serve.Options) {
		f.check(os.Remove(lost))
		options.OpenScope = func(ctx context.Context) (*engine.Scope, func(), error) {
			if full.Load() {
				return nil, nil, syscall.ENOSPC
			}
			return openScope(ctx)
		}
	})
	f.expect(0, "from kept", "[[1]]")
	f.expect(0, "show tables", `[["kept"],["lost"]]`)
	f.expect(0, "from lost", "disk is full")
	full.Store(false)
	for deadline := time.Now().Add(time.Minute); f.errorOf("from lost") != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server has not recovered")
		}
	}
}
