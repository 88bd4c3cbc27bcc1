// Bench times the tarn binary beside its alternatives, on the same files and in the same run, and checks that they
// agree. docs/benchmarks.md has the method and the current figures.
//
//	go run ./bench [-full] [-events N] [-run REGEXP] [-baselines LIST] [-repeat N] [-out DIR]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tarn/warehouse/duckdb"
)

// A benchCase makes its own files under b.dir, and reports through b.compare.
type benchCase struct {
	name string
	run  func(b *bench) error
}

func (c benchCase) String() string { return c.name }

var cases = slices.Concat(
	onEachWorkload("small", benchSmall),
	onEachWorkload("pipeline", benchPipeline),
	onEachWorkload("scale", benchScale),
	onEachWorkload("refresh", benchRefresh),
	onEachWorkload("served-scale", benchServedScale),
	onEachWorkload("served-batch", benchServedBatch),
	otherCases,
)

// onEachWorkload makes a case for each workload, named NAME/WORKLOAD.
func onEachWorkload(name string, run func(*bench, *workload) error) (cases []benchCase) {
	for _, w := range workloads {
		cases = append(cases, benchCase{name + "/" + w.name, func(b *bench) error { return run(b, w) }})
	}
	return cases
}

var otherCases = []benchCase{
	{"models", benchModels},
	{"refresh/models", benchRefreshModels},
	{"survey/small", surveyRetail(func(*bench) int { return 100_000 })},
	{"survey/large", surveyRetail((*bench).events)},
	{"survey/models", surveyModels},
	{"startup", benchStartup},
	{"source-memory", benchSourceMemory},
	{"aging", benchAging},
	{"source-formats", benchSourceFormats},
	{"source-files", benchSourceFiles},
	{"table-append", benchTableAppend},
	{"table-merge", benchTableMerge},
	{"table-open", benchTableOpen},
	{"workbench", benchWorkbench},
	{"checks", benchChecks},
	{"idle", benchIdle},
	{"buckets", benchBuckets},
	{"serving", benchServing}, // last: it runs DuckDB in this process, whose size later children would inherit
}

// helpers are processes of their own, such as baselines: the harness starts itself as `bench NAME ARG…`.
var helpers = map[string]func(args []string) error{
	"script":      runScript,
	"script-file": runScriptFile,
	"feed":        runFeedHelper,
}

func main() {
	if err := dispatch(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func dispatch() error {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		return helpers[os.Args[1]](os.Args[2:])
	}
	var b bench
	flag.BoolVar(&b.full, "full", false, "use the large sizes, not the quick ones")
	flag.IntVar(&b.chosenEvents, "events", 0, "give the workloads a history of `N` events, whatever -full says")
	baselines := flag.String("baselines", scriptName+","+deltaRSName, "the `list` of those to run a pipeline beside")
	flag.IntVar(&b.repeat, "repeat", 5, "how many times to time each contender")
	flag.StringVar(&b.binary, "tarn", "", "the binary to time (default: build ./cmd/tarn)")
	pattern := flag.String("run", "", "run only the cases whose names match this `regexp`")
	out := flag.String("out", "bench/results", "write results.md, .json and .svg to this `folder`")
	keep := flag.String("keep", "", "work in this `folder` and leave the files there, to profile a case")
	flag.Parse()
	b.baselines = strings.Split(*baselines, ",")
	selected, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	work := *keep
	if work == "" {
		if work, err = os.MkdirTemp("", "tarn-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(work)
	}
	if work, err = filepath.Abs(work); err != nil {
		return err
	}
	if b.binary == "" {
		b.binary = filepath.Join(work, "tarn")
		if _, err := output(exec.Command("go", "build", "-o", b.binary, "tarn/cmd/tarn")); err != nil {
			return err
		}
	}
	for _, c := range cases {
		if selected.MatchString(c.name) {
			if err := b.runCase(c, filepath.Join(work, c.name), *keep != ""); err != nil {
				return errors.Join(fmt.Errorf("%s: %w", c.name, err), b.save(*out))
			}
		}
	}
	if len(b.comparisons) == 0 {
		return fmt.Errorf("nothing was measured: the cases are %s", duckdb.Join(cases, ", ", benchCase.String))
	}
	return b.save(*out)
}

func (b *bench) runCase(c benchCase, dir string, keep bool) error {
	b.name, b.dir = c.name, dir
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if !keep {
		defer os.RemoveAll(dir)
	}
	return c.run(b)
}
