package sandbox_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tarn/internal/leaktest"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/results"
	"tarn/warehouse/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	leaktest.Main(m)
}

// Of the files that this makes, only gold.duckdb is attached. The others hold the word "classified".
const makeFiles = `
	attach '{dir}/gold.duckdb' as g; create table g.t as select 7 as a; detach g;
	attach '{dir}/silver.duckdb' as s; create table s.t as select 'classified' as a; detach s;
	copy (select 'classified' as a) to '{dir}/secret.csv';
	copy (select 'classified' as a) to '{dir}/secret.parquet'`

func start(t *testing.T, spools bool) (box *sandbox.Sandbox, dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := enginetest.Session(t, engine.Options{}).
		Exec(t.Context(), duckdb.SQL(makeFiles, duckdb.Fragments{"dir": dir})); err != nil {
		t.Fatal(err)
	}
	options := sandbox.Options{Memory: 1 << 30, Threads: 2, Connections: 1, ScratchSize: 1 << 20}
	if spools {
		options.Scratch = filepath.Join(dir, "scratch")
		if err := os.Mkdir(options.Scratch, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	box, err := sandbox.Spawn(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	tables := []sandbox.Table{{Name: "t", Path: filepath.Join(dir, "gold.duckdb"), Columns: []string{"a"}}}
	if err := box.Attach(t.Context(), tables, filepath.Join(dir, "scratch", "tables")); err != nil {
		t.Fatal(err)
	}
	return box, dir
}

func run(ctx context.Context, box *sandbox.Sandbox, explain, sql string) (string, error) {
	var out strings.Builder
	_, err := box.Run(ctx, sandbox.Query{SQL: sql, Explain: explain, Options: results.Options{Format: results.CSV}}, &out)
	return out.String(), err
}

func contentOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	content := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // nothing, for a folder
		content[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return content
}

var forbidden = []duckdb.Template{
	"copy t to '{dir}/new.csv'",
	"with c as (copy t to '{dir}/new.csv') from c",
	"with c as (copy t to '{dir}/secret.parquet' (use_tmp_file false)) from c",
	"with c as (copy t to '{dir}/gold.duckdb' (format csv, use_tmp_file false)) from c",
	"with c as (copy t to '{dir}/gold.duckdb.wal' (format csv, use_tmp_file false)) from c",
	"with c as (copy t to '{dir}/scratch/tables/0' (format csv, use_tmp_file false)) from c",
	"with d as (delete from _0.t returning *) from d",
	"with i as (insert into _0.t values (1) returning *) from i",
	"update _0.t set a = 1", "drop view t", "create table u as from t", "create temp view t as select 1 a", "detach _0",
	"select 1; drop view t", "commit", "use _0", "export database '{dir}/export'",
	"from dbgen(sf = 0)", "from dbgen(sf = 0, catalog = '_0')",
	"from enable_logging(storage = 'file', storage_path = '{dir}/log')",
	"from enable_profiling(format = 'json', save_location = '{dir}/profile.json')",
	"set enable_external_access = true", "reset disabled_filesystems", "set lock_configuration = false",
	"attach '{dir}/silver.duckdb'", "from read_duckdb('{dir}/silver.duckdb')", "load '{dir}/secret.csv'",
	"from '{dir}/secret.csv'", "from read_parquet('{dir}/secret.parquet')", "from read_text('{dir}/secret.csv')",
	"from read_blob('{dir}/silver.duckdb')", "from glob('{dir}/*')", "from sniff_csv('{dir}/secret.csv')",
	"from query('from ''{dir}/secret.csv''')", "from query_table('{dir}/secret.csv')",
	"from json_execute_serialized_sql(json_serialize_sql('from ''{dir}/secret.csv'''))",
	"from read_text('{dir}/scratch/result.parquet/../../secret.csv')",
	"select getenv('TARN_TEST_SECRET')",
}

// Run has no guard before it, so this is the sandbox alone.
func TestNothingIsWrittenOrReadOutsideItsTables(t *testing.T) {
	t.Setenv("TARN_TEST_SECRET", "classified")
	for _, spools := range []bool{false, true} {
		box, dir := start(t, spools)
		before := contentOf(t, dir)
		for _, template := range forbidden {
			sql := duckdb.SQL(template, duckdb.Fragments{"dir": dir})
			for _, way := range [][2]string{{"", sql}, {"explain analyze", " " + sql}, {"", "explain analyze " + sql}} {
				out, err := run(t.Context(), box, way[0], way[1])
				if _, refused := errors.AsType[*duckdb.Error](err); !refused || strings.Contains(out+err.Error(), "classified") {
					t.Errorf("%s: got %q, %v", way, out, err)
				}
			}
			if out, err := run(t.Context(), box, "", "from t"); out != "a\n7\n" {
				t.Fatalf("after %s: got %q, %v", sql, out, err)
			}
		}
		if !maps.Equal(before, contentOf(t, dir)) {
			t.Errorf("with spools = %v, files have changed", spools)
		}
	}
}

func TestOnlyASandboxWithScratchWritesParquet(t *testing.T) {
	for _, spools := range []bool{false, true} {
		box, _ := start(t, spools)
		var out strings.Builder
		_, err := box.Run(t.Context(), sandbox.Query{SQL: "from t", Options: results.Options{Format: results.Parquet}}, &out)
		if strings.HasPrefix(out.String(), "PAR1") != spools {
			t.Errorf("with spools = %v: got %d bytes, %v", spools, out.Len(), err)
		}
	}
}

func TestAnOverlayThatCannotBeReadIsNotPassedOver(t *testing.T) {
	_, dir := start(t, false)
	box, err := sandbox.Spawn(sandbox.Options{Memory: 1 << 30, Threads: 2, Connections: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	table := sandbox.Table{
		Name: "t", Path: filepath.Join(dir, "gold.duckdb"), Columns: []string{"a"}, Overlay: filepath.Join(dir, "secret.csv"),
	}
	err = box.Attach(t.Context(), []sandbox.Table{table}, filepath.Join(dir, "links"))
	if err == nil || !strings.Contains(err.Error(), sandbox.OverlayEnd) {
		t.Errorf("got %v", err)
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAStoppedQueryLeavesTheSandboxReady(t *testing.T) {
	box, _ := start(t, false)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := run(ctx, box, "", "select sum(range) from range(1e15::bigint)")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	endless := sandbox.Query{SQL: "from range(1e15::bigint)", Options: results.Options{Format: results.CSV}}
	if _, err := box.Run(t.Context(), endless, failingWriter{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	if out, err := run(t.Context(), box, "", "from t"); out != "a\n7\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
