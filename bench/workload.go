package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
)

//go:embed workloads
var workloadFiles embed.FS

// A workload is a project and the feed of files for it. The baselines follow from the project.
type workload struct {
	name   string
	create func(f *fixture) error
	land   func(f *fixture, kind batchKind, events int) error
	// casts, by source.column, take the place of the script's try_cast where that would get this feed wrong.
	casts map[string]string
}

var workloads = []*workload{
	{name: "star", create: copyProject, land: landFeed},
	{name: "retail", create: initRetail, land: landRetail, casts: map[string]string{
		"orders.ordered_at": `if(strlen(ordered_at) > 19, timezone('UTC', try_cast(ordered_at as timestamptz)),
			try_cast(ordered_at as timestamp))`,
		"order_lines.quantity": `if(contains(quantity, '.'), null, try_cast(quantity as integer))`,
	}},
	{name: "wide", create: copyProject, land: landFeed},
	{name: "utility", create: copyProject, land: landFeed},
}

func workloadNamed(name string) *workload {
	if i := slices.IndexFunc(workloads, func(w *workload) bool { return w.name == name }); i >= 0 {
		return workloads[i]
	}
	return nil
}

// A batchKind says where a delivery's changes fall.
type batchKind string

const (
	history   batchKind = "history"
	recent    batchKind = "recent"    // among the newest rows
	scattered batchKind = "scattered" // anywhere, and dimensions change in the past
)

// newShare is how much of a batch is new rows.
const newShare = 0.7

// A fixture is one copy of a workload: a Tarn project, with the baselines' files under it.
type fixture struct {
	*bench
	*workload
	project string
	events  int // in the history
}

// newFixture makes a project with a history that has landed.
func (b *bench) newFixture(w *workload, folder string, events int) (*fixture, error) {
	f := &fixture{bench: b, workload: w, project: filepath.Join(b.dir, folder), events: events}
	return f, f.deliver(history, events)
}

// baseline is the path of one of the baselines' files.
func (f *fixture) baseline(name string) string { return filepath.Join(f.project, "baselines", name) }

// deliveries counts those so far, the history among them.
func (f *fixture) deliveries() int {
	scripts, _ := filepath.Glob(f.baseline("*.sql"))
	return len(scripts)
}

// deliver lands files, and writes what each baseline has to do to take them.
func (f *fixture) deliver(kind batchKind, events int) error {
	if kind == history {
		if err := f.create(f); err != nil {
			return err
		}
	}
	p, err := project.Load(f.project)
	if err != nil {
		return err
	}
	before := map[*project.Source][]string{}
	for _, source := range p.Sources {
		before[source], _ = filepath.Glob(p.Path(source.Path))
		if err := os.MkdirAll(filepath.Dir(p.Path(source.Path)), 0o777); err != nil {
			return err
		}
	}
	if err := f.land(f, kind, events); err != nil {
		return err
	}
	plan := baselinePlan{casts: f.casts, batch: f.deliveries(), bronze: f.baseline(scriptName + "-bronze-")}
	err = plan.fill(p, func(source *project.Source) []string {
		files, _ := filepath.Glob(p.Path(source.Path))
		return slices.DeleteFunc(files, func(file string) bool { return slices.Contains(before[source], file) })
	})
	if err != nil {
		return err
	}
	return plan.write(f.baseline(""))
}

// batch delivers a thousandth of the history.
func (f *fixture) batch(kind batchKind) func() error {
	return func() error { return f.deliver(kind, f.events/1000) }
}

func copyProject(f *fixture) error {
	files, err := fs.Sub(workloadFiles, path.Join("workloads", f.workload.name, "project"))
	if err != nil {
		return err
	}
	return os.CopyFS(f.project, files)
}

func landFeed(f *fixture, kind batchKind, events int) error {
	inserted, reach := newShare, 1.0
	switch kind {
	case history:
		inserted = 0.9
	case recent:
		reach = 0.01
	}
	return f.runFeed("feed.sql", events, duckdb.Fragments{"inserted": fmt.Sprint(inserted), "reach": fmt.Sprint(reach)})
}

// runFeed runs one of the workload's scripts that write files.
func (f *fixture) runFeed(file string, events int, fragments duckdb.Fragments) error {
	feed, err := workloadFiles.ReadFile(path.Join("workloads", f.workload.name, file))
	if err != nil {
		return err
	}
	all := duckdb.Fragments{
		"size": strconv.Itoa(f.events), "events": strconv.Itoa(events), "delivery": strconv.Itoa(f.deliveries()),
		"landing": filepath.Join(f.project, "landing"), "name": fmt.Sprintf("%04d", f.deliveries()),
	}
	maps.Copy(all, fragments)
	_, err = evaluate("", duckdb.SQL(duckdb.Template(feed), all))
	return err
}

func initRetail(f *fixture) error {
	_, err := output(f.tarn(".", "init", f.project, "--example", "retail")())
	return err
}

func landRetail(f *fixture, kind batchKind, events int) error {
	flag := "--changes"
	switch kind {
	case history:
		flag = "--rows"
	case scattered:
		corrections := events - int(newShare*float64(events))
		if err := f.runFeed("corrections.sql", corrections, nil); err != nil {
			return err
		}
		events -= corrections
	}
	_, err := output(f.tarn(f.project, "generate", flag, strconv.Itoa(events))())
	return err
}

// runFeedHelper lands one delivery in a folder, for profiling by hand.
func runFeedHelper(args []string) error {
	usage := errors.New("usage: bench feed TARN star|retail|wide|utility DIR HISTORY_EVENTS history|recent|scattered")
	if len(args) != 5 {
		return usage
	}
	dir, _ := filepath.Abs(args[2])
	events, err := strconv.Atoi(args[3])
	f := &fixture{bench: &bench{binary: args[0]}, workload: workloadNamed(args[1]), project: dir, events: events}
	kind := batchKind(args[4])
	switch {
	case err != nil || f.workload == nil || !slices.Contains([]batchKind{history, recent, scattered}, kind):
		return usage
	case kind == history:
		return f.deliver(history, events)
	}
	return f.batch(kind)()
}
