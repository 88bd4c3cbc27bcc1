package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/format/storage"
	"tarn/warehouse/duckdb"
)

// countingStore counts the fetches that have not been released.
type countingStore struct {
	storage.Store
	held *atomic.Int64
}

func (s countingStore) Fetch(ctx context.Context, names ...string) ([]string, func(), error) {
	paths, release, err := s.Store.Fetch(ctx, names...)
	if err != nil {
		return nil, nil, err
	}
	s.held.Add(1)
	return paths, func() {
		release()
		s.held.Add(-1)
	}, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func answer(ctx context.Context, s *Session, query string) (string, error) {
	var text string
	err := s.Row(ctx, "select concat_ws(' ', *columns(*)) from ("+query+")", &text)
	return text, err
}

// work makes one of everything that a scope owns, and leaves its session open.
func work(ctx context.Context, sc *Scope, table *format.Snapshot, run int) (got string, err error) {
	s, err := sc.Session(ctx)
	if err != nil {
		return "", err
	}
	function, err := s.Define("run", duckdb.Function{Result: duckdb.BigInt, Call: func(c *duckdb.Call) error {
		for row := range c.Rows {
			duckdb.Results[int64](c)[row] = int64(run)
		}
		return nil
	}})
	if err != nil {
		return "", err
	}
	all, err := s.Scanner.Scan(ctx, table, ScanOptions{})
	if err != nil {
		return "", err
	}
	one, err := s.Scanner.Scan(ctx, table, ScanOptions{Lookups: []Lookup{{Column: "k", Values: "select 'k9'"}}})
	if err != nil {
		return "", err
	}
	shared, _, err := s.Share(ctx, "select n from ("+all+")")
	if err != nil {
		return "", err
	}
	tee, err := s.Tee(ctx, []string{"n"})
	if err != nil {
		return "", err
	}
	defer tee.Close()
	if _, _, err := s.Materialize(ctx, "from "+shared+" where case when n < 5 then "+tee.SQL+" else true end"); err != nil {
		return "", err
	}
	return answer(ctx, s, fmt.Sprintf(
		"select %s(), day(current_date), (select count(*) from %s), (select sum(n) from (%s))", function, shared, one))
}

func TestManyScopesLeaveNothingBehind(t *testing.T) {
	ctx := t.Context()
	e, err := Open(ctx, Options{IndexDir: t.TempDir(), StartSmall: true, Threads: 2})
	check(t, err)
	defer e.Close()
	observer, err := e.Session(ctx)
	check(t, err)
	defer observer.Close()

	var held atomic.Int64
	table, err := format.NewTable(countingStore{storage.Local(t.TempDir()), &held}, parquet.Format{}, format.Options{}).Latest(ctx)
	check(t, err)
	tx := table.Begin("WRITE")
	_, err = observer.Writer.Overwrite(ctx, tx, "select 'k' || range as k, range as n from range(250000)")
	check(t, err)
	table, err = tx.Commit(ctx)
	check(t, err)
	tx = table.Begin("DELETE")
	check(t, observer.Writer.ReplaceRows(ctx, tx, []int64{3}, "", 0))
	table, err = tx.Commit(ctx)
	check(t, err)

	const census = `select
		(select count(*) from duckdb_tables()), (select count(*) from duckdb_views() where not internal),
		(select count(*) from duckdb_functions()), (from duckdb_connection_count()), current_setting('threads'),
		(select sum(memory_usage_bytes) from duckdb_memory() where tag = 'IN_MEMORY_TABLE')`
	var first string
	for round := range 10 {
		// Two scopes are open at once, each with its own clock and its own function under the same key.
		var group errgroup.Group
		var scopes []*Scope
		for run := 2*round + 1; run <= 2*round+2; run++ {
			sc := e.NewScope(time.Date(2024, 1, run, 12, 0, 0, 0, time.UTC))
			scopes = append(scopes, sc)
			group.Go(func() error {
				got, err := work(ctx, sc, table, run)
				if want := fmt.Sprint(run, run, 249999, 9); err == nil && got != want {
					return fmt.Errorf("run %d got %s, want %s", run, got, want)
				}
				return err
			})
		}
		check(t, group.Wait())
		if held.Load() == 0 {
			t.Fatal("the open scopes hold no file")
		}
		check(t, errors.Join(scopes[0].Close(), scopes[1].Close()))

		e.startSmallAgain() // as a timer is about to
		left, err := answer(ctx, observer, census)
		check(t, err)
		if round == 0 {
			first = left
		}
		var functions int
		if _, err := fmt.Sscanf(left, "0 0 %d 1 1 0", &functions); err != nil || left != first {
			t.Fatalf("after round %d, DuckDB has %s (tables, views, functions, connections, threads, bytes), and had %s",
				round, left, first)
		}
		if held.Load() != 0 || len(e.scopes) != 1 {
			t.Fatalf("after round %d, %d fetches and %d scopes are held", round, held.Load(), len(e.scopes)-1)
		}
		for id := range e.held.Range {
			t.Fatalf("the rows %v are left", id)
		}
		if _, err := scopes[0].Session(ctx); !errors.Is(err, errScopeClosed) {
			t.Fatalf("a closed scope gave a session: %v", err)
		}
	}
	// The scopes' clocks have not stopped the engine's own.
	if got, err := answer(ctx, observer, "select year(now()) > 2024, year(current_date) > 2024"); got != "true true" {
		t.Errorf("the real clock reads %s, %v", got, err)
	}
}
