package project_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsFromBothSides(t *testing.T) {
	number := func(pattern string) func(int) string {
		return func(n int) string { return fmt.Sprintf("name: x\n"+pattern, n) }
	}
	for _, c := range []struct {
		file    string
		most    int
		refusal string
		text    func(n int) string
	}{
		{"tarn.yml", 20, "between 0 and 20", number("retries: %d")},
		{"tarn.yml", 1024, "between 1 and 1024", number("limits: {threads: %d}")},
		{"tarn.yml", 128, "at most 128", number("limits: {concurrent_queries: %d}")},
		{"dashboards/a.yml", 100, "100", func(n int) string {
			return "panels:\n" + strings.Repeat("  - {type: figure, metric: m}\n", n)
		}},
		// One long line, which once walked from its start for each value would take minutes.
		{"sources/a.yml", 1 << 20, "the limit is 1048576", func(n int) string {
			text := "path: x.csv\nnull_values: [" + strings.Repeat("marker, ", 130_000) + "x]\n"
			return text + strings.Repeat("#", n-len(text))
		}},
	} {
		if _, err := load(t, map[string]string{c.file: c.text(c.most)}); err != nil {
			t.Errorf("%s at its limit of %d: %.200v", c.file, c.most, err)
		}
		if _, err := load(t, map[string]string{c.file: c.text(c.most + 1)}); !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s past its limit of %d: %.200v", c.file, c.most, err)
		}
	}
}

// FuzzLoad reads a text as each kind of file, and prints its mistakes, which quote it.
func FuzzLoad(f *testing.F) {
	f.Add("name: é\nschedule: '@daily'\nlimits: &a {memory: 1GB}\nnotify: [{<<: *a, url: 'http://x'}]\nretries: 1")
	f.Add("path: x/*.csv\nmode: cdc\nkey: a\nop: o\nhistory: {time: t}\ncolumns:\n  a: {type: decimal(9,2), from: [x]}\n" +
		"rules:\n  - not_null: a\nchecks:\n  - freshness: {column: a, within: 2d}\n  - range: {column: a, min: 0}")
	f.Add("http: {url: 'https://x/${HOME}', paging: {type: offset}, watermark: {field: a, lookback: 5m}}")
	f.Add("table: t\njoins: [{table: u, key: k}]\ndimensions: {a: b}\nmetrics:\n  m: {expr: sum(a), over_time: last}")
	f.Add("panels:\n  - {type: bar, metric: n, by: shop, where: {shop: [1, 2]}}\ndescription: |\n  a\n  b")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := load(t, map[string]string{
			"tarn.yml": text, "sources/a.yml": text, "metrics/a.yml": text, "dashboards/a.yml": text,
			"models/gold/b.sql": "/* tarn\n" + text + "\n*/ select 1", "models/gold/c.sql": text,
		})
		if err != nil && err.Error() == "" {
			t.Error("a mistake has no message")
		}
	})
}
