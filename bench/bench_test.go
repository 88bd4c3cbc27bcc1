package main

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		main()
		return
	}
	os.Exit(m.Run())
}

// The script is an independent implementation of each workload, so this also tests Tarn.
func TestTarnAndTheScriptGiveTheSameGold(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "tarn")
	if _, err := output(exec.Command("go", "build", "-o", binary, "tarn/cmd/tarn")); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			b := &bench{binary: binary, repeat: 1, baselines: []string{scriptName}, dir: t.TempDir()}
			f, err := b.newFixture(w, "project", 30_000)
			if err == nil {
				err = f.compareWithBaselines(1, "history", nil, nil, nil)
			}
			if err == nil {
				err = f.compareWithBaselines(1, "batch", func() error { return f.deliver(scattered, 1000) }, nil, nil)
			}
			if err != nil {
				t.Fatal(err)
			}
			table := map[string]string{
				"star": "dim_product", "retail": "dim_channel", "wide": "agg_hub_daily", "utility": "fact_usage",
			}[w.name]
			if _, err := evaluate(f.baseline("script.duckdb"), "delete from "+table+" where rowid = 0"); err != nil {
				t.Fatal(err)
			}
			if err := f.requireSameGold([]candidate{{name: scriptName}}); err == nil {
				t.Error("a missing row went unnoticed")
			}
		})
	}
}

func TestRatiosAreJudgedAndDrawn(t *testing.T) {
	for _, c := range []struct {
		target *target
		ratio  float64
		want   string
	}{
		{atLeast(8, 20), 7.9, ": MISSED"}, {atLeast(8, 20), 8, ": met"}, {atLeast(8, 20), 21, ": goal met"},
		{atMost(20, 5), 21, ": MISSED"}, {atMost(20, 5), 20, ": met"}, {atMost(20, 5), 0.5, ": goal met"},
	} {
		if got := c.target.verdict(c.ratio); !strings.HasSuffix(got, c.want) {
			t.Errorf("%v has the verdict %q", c.ratio, got)
		}
		results := []result{{cost: cost{Wall: time.Second}}, {Name: scriptName, Ratio: c.ratio, Target: c.target}}
		svg := drawChart([]comparison{{Case: "a < b", Results: results}})
		if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil || !strings.Contains(svg, "a &lt; b") {
			t.Errorf("%v:\n%s", err, svg)
		}
	}
}
