package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"tarn/warehouse/duckdb"
)

// marts is how many copies of the nine models in workloads/mart bring the star's five to 500. The longest chain of
// models is six, and the copies have 550 checks.
const marts = 55

// newLargeProject is the star workload with 500 models.
func (b *bench) newLargeProject(folder string, events int) (*fixture, error) {
	f, err := b.newFixture(workloadNamed("star"), folder, events)
	if err != nil {
		return nil, err
	}
	templates, err := fs.Glob(workloadFiles, "workloads/mart/*/*.sql")
	if err != nil {
		return nil, err
	}
	models := map[string]string{}
	for _, template := range templates {
		text, err := workloadFiles.ReadFile(template)
		if err != nil {
			return nil, err
		}
		for n := range marts {
			name := strings.Replace(path.Base(template), "m_", fmt.Sprintf("m%d_", n), 1)
			models[path.Join("models", path.Base(path.Dir(template)), name)] = duckdb.SQL(duckdb.Template(text), duckdb.Fragments{
				"n": strconv.Itoa(n), "next": strconv.Itoa((n + 1) % marts),
			})
		}
	}
	return f, writeFiles(f.project, models)
}

// benchModels shows what a large project costs when there is little or nothing to do.
func benchModels(b *bench) error {
	f, err := b.newLargeProject("project", 100_000)
	if err != nil {
		return err
	}
	call := func(name string, prepare func() error, target *target, args ...string) candidate {
		return candidate{name: name, prepare: prepare, target: target, run: process(b.tarn(f.project, args...))}
	}
	if err := b.compareTimes(1, "500 models, the first run", b.bare(f.project), f.tarnRun(nil)); err != nil {
		return err
	}
	edits := 0
	edit := func() error {
		edits++
		query := fmt.Sprintf("select 'ours' as mart, month, revenue + %d as revenue from m0_monthly", edits)
		return writeFiles(f.project, map[string]string{"models/gold/m0_comparison.sql": query})
	}
	deleteCache := func() error { return os.RemoveAll(filepath.Join(f.project, ".tarn")) }
	return b.compare("500 models", b.bare(f.project),
		call("check, with no cache", deleteCache, atMost(20, 5), "check"),
		call("a run with nothing to do and no cache", deleteCache, atMost(20, 5), "run"),
		call("a run with nothing to do", nil, atMost(20, 5), "run"),
		call("check, after an edit", edit, atMost(20, 5), "check"),
		call("check", nil, atMost(20, 5), "check"),
		call("a run after an edit", edit, nil, "run"))
}
