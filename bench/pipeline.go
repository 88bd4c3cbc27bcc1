package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"tarn/pipeline/project"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
)

// The baselines of a pipeline.
const (
	scriptName  = "script"
	deltaRSName = "delta-rs"
)

//go:embed deltars.py
var deltaRSPipeline string

func (f *fixture) tarnRun(prepare func() error) candidate {
	return candidate{name: "tarn run", prepare: prepare, run: process(f.tarn(f.project, "run"))}
}

func (f *fixture) deleteLake() error {
	return errors.Join(os.RemoveAll(filepath.Join(f.project, ".tarn")), os.RemoveAll(filepath.Join(f.project, "lake")))
}

// removeAll removes the files and folders that match a pattern.
func removeAll(pattern string) error {
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

func (f *fixture) newestPlan(extension string) string {
	return f.baseline(planName(f.deliveries()-1, extension))
}

// compareWithBaselines times Tarn and the baselines on the newest delivery, and requires the same gold of them.
// Before each round, prepare lands the next batch; without it, each round builds the history from scratch.
func (f *fixture) compareWithBaselines(
	repeat int, operation string, prepare func() error, overScript, overDeltaRS *target,
) error {
	fromScratch := func(name string) func() error {
		if prepare != nil {
			return nil
		}
		return func() error { return removeAll(f.baseline(name + "*")) }
	}
	candidates := []candidate{f.tarnRun(prepare)}
	if prepare == nil {
		candidates[0].prepare = f.deleteLake
	}
	if slices.Contains(f.baselines, scriptName) {
		candidates = append(candidates, candidate{
			name: scriptName, target: overScript, prepare: fromScratch(scriptName),
			run: process(func() *exec.Cmd {
				return helper("script-file", f.baseline("script.duckdb"), f.newestPlan("sql"))()
			}),
		})
	}
	if slices.Contains(f.baselines, deltaRSName) {
		for _, d := range deltaRS(deltaRSName, fromScratch("delta"), "") {
			d.target, d.run = overDeltaRS, func() (cost, error) {
				return deltaRS(deltaRSName, nil, deltaRSPipeline, f.baseline("delta"), f.newestPlan("json"))[0].run()
			}
			candidates = append(candidates, d)
		}
	}
	if err := f.compareTimes(repeat, operation, candidates...); err != nil {
		return err
	}
	return f.requireSameGold(candidates[1:])
}

func (f *fixture) requireSameGold(baselines []candidate) error {
	p, err := project.Load(f.project)
	if err != nil || len(baselines) == 0 {
		return err
	}
	for _, model := range p.Models {
		if model.Layer != catalog.Gold {
			continue
		}
		const summary = `select count(*) || ' rows with hash ' || sum(hash(concat_ws('|', *columns(*)))) from `
		ours, err := output(f.tarn(f.project, "sql", "--format", "csv", summary+model.Name)())
		if err != nil {
			return err
		}
		_, ours, _ = strings.Cut(strings.TrimSuffix(ours, "\n"), "\n")
		for _, baseline := range baselines {
			database, table := f.baseline("script.duckdb"), model.Name
			if baseline.name == deltaRSName {
				exported := f.baseline("exported.parquet")
				export := f.tarn(f.project, "table", "export", f.baseline("delta/"+table), exported)
				if _, err := output(export()); err != nil {
					return err
				}
				database, table = "", duckdb.Literal(exported)
			}
			if theirs, err := evaluate(database, summary+table); err != nil {
				return err
			} else if theirs != strings.TrimSpace(ours) {
				return fmt.Errorf("%s differs: %s has %s, and Tarn %s", model.Name, baseline.name, theirs, ours)
			}
		}
	}
	return nil
}

// benchSmall is the whole pipeline on a small input, where fixed costs count.
func benchSmall(b *bench, w *workload) error {
	f, err := b.newFixture(w, "project", 100_000)
	if err != nil {
		return err
	}
	return f.compareWithBaselines(b.repeat, "100,000 events, full build", nil, atLeast(2, 3), nil)
}

// benchPipeline is a full build, and then batches on top of it.
func benchPipeline(b *bench, w *workload) error {
	f, err := b.newFixture(w, "project", b.events())
	if err != nil {
		return err
	}
	size := withCommas(f.events)
	if err := f.compareWithBaselines(b.repeat, size+" events, full build", nil, atLeast(2, 3), atLeast(1, 2)); err != nil {
		return err
	}
	targets := map[batchKind]*target{recent: atLeast(12, 30), scattered: atLeast(10, 20)}
	for _, kind := range []batchKind{recent, scattered} {
		operation := fmt.Sprintf("a %s 0.1%% batch on %s", kind, size)
		// The first of each kind makes the indexes and copies that it needs.
		if err := f.compareWithBaselines(1, operation+", the first", f.batch(kind), nil, nil); err != nil {
			return err
		}
		if err := f.compareWithBaselines(b.repeat, operation, f.batch(kind), targets[kind], nil); err != nil {
			return err
		}
	}
	return nil
}

// benchScale sets Tarn beside itself on ten times the history: the full build, and then a batch of the same size.
func benchScale(b *bench, w *workload) error {
	small := b.shorterHistory()
	var builds []candidate
	batches := map[batchKind][]candidate{}
	for _, events := range []int{small, 10 * small} {
		f, err := b.newFixture(w, fmt.Sprint(events), events)
		if err != nil {
			return err
		}
		config, err := os.ReadFile(filepath.Join(f.project, project.ConfigFile))
		if err != nil {
			return err
		}
		limited := map[string]string{project.ConfigFile: string(config) + "limits: {memory: 4GB}\n"}
		if err := writeFiles(f.project, limited); err != nil {
			return err
		}
		build := f.tarnRun(f.deleteLake)
		build.name = withCommas(events) + " events"
		builds = append(builds, build)
		for _, kind := range []batchKind{recent, scattered} {
			batch := f.tarnRun(func() error { return f.deliver(kind, small/1000) })
			batch.name = "on " + withCommas(events)
			batches[kind] = append(batches[kind], batch)
		}
	}
	builds[1].target = atMost(13, 10)
	if err := b.compare("a full build under a 4 GB memory setting", builds...); err != nil {
		return err
	}
	for _, kind := range []batchKind{recent, scattered} {
		operation := fmt.Sprintf("a %s batch of %s events", kind, withCommas(small/1000))
		if err := b.compareTimes(1, operation+", the first", batches[kind]...); err != nil {
			return err
		}
		batches[kind][1].target = atMost(1.3, 1.1)
		if err := b.compareTimes(max(b.repeat, 3), operation, batches[kind]...); err != nil {
			return err
		}
	}
	return nil
}

// benchAging asks whether runs slow down as batches pile up. A single run may or may not compact, so it compares the
// means of ten.
func benchAging(b *bench) error {
	f, err := b.newFixture(workloadNamed("star"), "project", b.events())
	if err != nil {
		return err
	}
	run := f.tarnRun(nil).run
	if _, err := run(); err != nil {
		return err
	}
	costs := make([]cost, b.size(100, 500)+5)
	for i := range costs {
		if err := f.batch(recent)(); err != nil {
			return err
		}
		if costs[i], err = run(); err != nil {
			return err
		}
	}
	around := func(batch int) result {
		r := result{Name: fmt.Sprintf("batches %d to %d", batch-4, batch+5)}
		for _, c := range costs[batch-5 : batch+5] {
			r.Wall, r.CPU, r.WrittenBytes = r.Wall+c.Wall/10, r.CPU+c.CPU/10, r.WrittenBytes+c.WrittenBytes/10
			r.PeakBytes = max(r.PeakBytes, c.PeakBytes)
		}
		return r
	}
	b.record("recent 0.1% batches on "+withCommas(f.events)+" events, early and late", around(10), around(len(costs)-5))
	_, err = output(b.tarn(f.project, "verify")())
	return err
}
