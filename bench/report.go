package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"text/tabwriter"
)

// A comparison is one job as each contender did it. Ratios are to the first.
type comparison struct {
	Case    string   `json:"case"`
	Job     string   `json:"job"`
	Results []result `json:"results"`
}

type result struct {
	Name string `json:"name"`
	cost
	Note string `json:"note,omitempty"`
}

// record prints a comparison and keeps it for save.
func (b *bench) record(job string, results ...result) {
	b.comparisons = append(b.comparisons, comparison{Case: b.name, Job: job, Results: results})
	fmt.Printf("\n%s: %s\n", b.name, job)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\twall ms\tratio\tCPU ms\tpeak MB\twritten MB\t")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%.1f\t%.2f\t%d\t%d\t%.2f\t  %s\n", r.Name,
			r.Wall.Seconds()*1e3, r.Wall.Seconds()/results[0].Wall.Seconds(),
			r.CPU.Milliseconds(), r.PeakBytes/1e6, float64(r.WrittenBytes)/1e6, r.Note)
	}
	table.Flush()
}

func (b *bench) save(dir string) error {
	encoded, err := json.MarshalIndent(map[string]any{
		"platform": runtime.GOOS + "/" + runtime.GOARCH, "cores": runtime.NumCPU(),
		"full": b.full, "repeat": b.repeat, "comparisons": b.comparisons,
	}, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "results.json"), encoded, 0o666)
}
