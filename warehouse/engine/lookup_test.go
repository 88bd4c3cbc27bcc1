package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/format/storage"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

func emptyTable(t *testing.T) *format.Snapshot {
	table, err := format.NewTable(storage.Local(t.TempDir()), parquet.Format{}, format.Options{}).Latest(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func lookUp(t *testing.T, s *engine.Session, table *format.Snapshot, lookups ...engine.Lookup) string {
	rows, err := s.Scanner.Scan(t.Context(), table, engine.ScanOptions{Lookups: lookups, Positions: true})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestLookupReadsOnlyTheRowsSought(t *testing.T) {
	dir := t.TempDir()
	s := enginetest.Session(t, engine.Options{IndexDir: dir})
	table := enginetest.Overwrite(t, s, emptyTable(t), `select nullif('k' || range // 2, 'k9') as k, range as n from range(200000)`)
	table = enginetest.Delete(t, s, table, "n = 14")
	text := func(values string) []engine.Lookup {
		return []engine.Lookup{{Column: "k", Values: values, Equal: true}}
	}
	sought := text(`values ('k7'), ('k99999'), ('absent'), (null)`)
	const found, all = "3 400012", "199999 19999899986"
	cached := func(pattern string) []string {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		return paths
	}
	overwrite := func(pattern string, change func([]byte) []byte) func() {
		return func() {
			content, err := os.ReadFile(cached(pattern)[0])
			if err != nil || os.WriteFile(cached(pattern)[0], change(content), 0o600) != nil {
				t.Fatal("cannot damage", pattern)
			}
		}
	}
	zero := func(b []byte) []byte { clear(b[:len(b)/2]); return b }
	for _, c := range []struct {
		name    string
		lookups []engine.Lookup
		want    string
		first   func()
	}{
		{name: "making the index", lookups: sought, want: found},
		{name: "using it", lookups: sought, want: found},
		{name: "padded", lookups: text(`select ' k8' || chr(9)`), want: "2 33"},
		{name: "nothing", lookups: text(`select 'absent'`), want: "0 NULL"},
		{name: "a number for text", lookups: text(`select 7`), want: all},
		{name: "a NULL that matches", lookups: []engine.Lookup{{Column: "k", Values: sought[0].Values}}, want: all},
		{name: "most rows", lookups: text(`select 'k' || range from range(50000)`), want: all},
		{name: "a zeroed index", lookups: sought, want: found, first: overwrite("*.index", zero)},
		{name: "a zeroed copy", lookups: sought, want: found, first: overwrite("*.copy", zero)},
		{name: "cut short", lookups: sought, want: found, first: overwrite("*.copy", func(b []byte) []byte { return b[:100] })},
		{name: "the lookup with more values", want: "2 11", lookups: append(text(`select 'k2'`),
			engine.Lookup{Column: "n", Values: "values (5), (6), (14), (-1)"})},
		{name: "a decimal for an integer", lookups: []engine.Lookup{{Column: "n", Values: "select 8::decimal(30,0)"}}, want: "1 8"},
		{name: "a fraction for one", lookups: []engine.Lookup{{Column: "n", Values: "select 8.0"}}, want: all},
		{name: "few values", lookups: sought, want: "60000 1799970000", first: func() {
			table = enginetest.Overwrite(t, s, table, `select 'k' || range % 9 as k, range as n from range(60000)`)
		}},
		{name: "too large to copy", lookups: sought, want: "1 7", first: func() {
			table = enginetest.Overwrite(t, s, table, `select 'k' || range as k, range as n, repeat('x', 300) as x from range(60000)`)
		}},
	} {
		if c.first != nil {
			c.first()
		}
		if got := enginetest.Rows(t, s, "select count(*), sum(n) from ("+lookUp(t, s, table, c.lookups...)+")"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	engine.PruneRowCache(dir, []*format.Snapshot{table})
	if copies := cached("*.copy"); len(cached("*")) != 2 || len(copies) != 1 {
		t.Errorf("what was cached of files that have left the table is still there: %v", cached("*"))
	} else if info, err := os.Stat(copies[0]); err != nil || info.Size() > 100 {
		t.Errorf("a copy of many times its file's size was kept: %v", err)
	}
}

func TestTheRowCacheTakesNoMoreRoomThanTheTables(t *testing.T) {
	dir := t.TempDir()
	s := enginetest.Session(t, engine.Options{IndexDir: dir})
	table := enginetest.Overwrite(t, s, emptyTable(t), "select range as n from range(60000)")
	read := func() string {
		return enginetest.Rows(t, s, "select n from ("+lookUp(t, s, table, engine.Lookup{Column: "n", Values: "select 7"})+")")
	}
	read()
	copies, _ := filepath.Glob(filepath.Join(dir, "*.copy"))
	if len(copies) != 1 || os.Truncate(copies[0], 1<<30) != nil {
		t.Fatal("cannot enlarge", copies)
	}
	engine.PruneRowCache(dir, []*format.Snapshot{table})
	got := read()
	if info, err := os.Stat(copies[0]); got != "7" || err != nil || info.Size() > 100 {
		t.Errorf("read %s, and the copy is %v, %v", got, info, err)
	}
}

// Each type has some values, by which its column is also looked up.
func TestFetchedRowsAreTheStoredOnes(t *testing.T) {
	for sqlType, values := range map[string]string{
		"boolean":       "true, false",
		"tinyint":       "-128, 127",
		"smallint":      "-32768, 32767",
		"integer":       "-2147483648, 2147483647",
		"bigint":        "-9223372036854775808, 9223372036854775807",
		"float":         "'-0.0', 'nan', '-inf', '1.5'",
		"double":        "'-0.0', 'nan', 'inf', '1e-310'",
		"decimal(4,1)":  "-999.9, 0.1",
		"decimal(9,2)":  "-9999999.99, 1",
		"decimal(18,0)": "-999999999999999999, 1",
		"decimal(38,3)": "'-99999999999999999999999999999999999.999', '18446744073709551.616', '0'",
		"date":          "'0044-03-15 (BC)', '1969-12-31', '12026-01-01'",
		"timestamp":     "'1969-12-31 23:59:59.999999', '2026-03-29 02:30:00'",
		"timestamptz":   "'1850-01-01 00:00:00+00', '2026-04-05 02:30:00+13'",
		"varchar":       "'', 'twelve bytes', 'thirteen byte', repeat('é', 50), 'a' || chr(0)",
		"blob":          `'', '\xFF\x00'`,
		"varchar[][]":   "[], [[], null, ['a long text in a list', null]]",
		"integer[]":     "range(5000), [null]",

		"map(varchar, decimal(38,1)[])":                    "map {}, map {'a': [1.5, null], 'b': null}",
		`struct("a b" date, c struct(d double[]), e blob)`: `{"a b": null, c: null, e: 'x'}, {"a b": '2026-01-01', c: {d: ['-0.0']}, e: null}`,
		"struct(a varchar, b map(integer, boolean))[]":     "[null, {a: 'x', b: map {1: true}}]",
	} {
		t.Run(sqlType, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s := enginetest.Session(t, engine.Options{IndexDir: dir, AsIfLarge: true, Threads: 1, TimeZone: "Pacific/Auckland"})
			table := emptyTable(t)
			// Many small files give more rows than a vector holds.
			const files, rows = 12, 200
			for file := range files {
				query := fmt.Sprintf("select range as n, ([%s, null]::%s[])[range %% 6 + 1] as v from range(%d, %d)",
					values, sqlType, file*rows, (file+1)*rows)
				if file == 0 {
					table = enginetest.Overwrite(t, s, table, query)
				} else {
					table = enginetest.Append(t, s, table, query)
				}
			}
			stored := lookUp(t, s, table)
			fetched := lookUp(t, s, table, engine.Lookup{Column: "n", Values: "from range(2400) where range % 100 > 0"})
			const summary = "select count(*), count(v), any_value(typeof(v)), sum(hash(n, v::varchar, " + engine.PositionColumn + ")) from (%s) %s"
			got := enginetest.Rows(t, s, fmt.Sprintf(summary, fetched, ""))
			if want := enginetest.Rows(t, s, fmt.Sprintf(summary, stored, "where n % 100 > 0")); got != want {
				t.Errorf("fetched %s, but stored %s", got, want)
			}
			if sqlType != "integer[]" && strings.Contains(fetched, "parquet") { // that one is too large to copy
				t.Error("the rows came from the data files")
			}
			one := "select v from (" + stored + ") where n = 0"
			found := lookUp(t, s, table, engine.Lookup{Column: "v", Values: one})
			if got := enginetest.Rows(t, s, "select count(*) from ("+found+") where v = ("+one+")"); got != "400" {
				t.Errorf("its first value was found in %s rows", got)
			}
		})
	}
}
