package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The survey times every other command and route, and ranks them by their distance from a reference.

// A surveyTarget is a project with a few releases, and the names in it that commands and routes need.
type surveyTarget struct {
	*fixture
	title                   string
	table, column, upstream string // a large gold table; one of its columns; a column of silver that much depends on
	requests                []string
}

func benchSurvey(b *bench, s surveyTarget, batches int) error {
	run := s.tarnRun(nil).run
	build, err := run()
	for i := 0; i < batches && err == nil; i++ {
		if err = s.batch(recent)(); err == nil {
			_, err = run()
		}
	}
	if err != nil {
		return err
	}
	if err := s.rankCommands(); err != nil {
		return err
	}
	verify, err := process(b.tarn(s.project, "verify"))()
	if err != nil {
		return err
	}
	b.record(s.title+", rebuilding", result{Name: "the first run", cost: build}, result{Name: "verify", cost: verify})
	if err := s.compareReading(); err != nil {
		return err
	}
	return s.rankRoutes()
}

func surveyRetail(events func(*bench) int) func(*bench) error {
	return func(b *bench) error {
		f, err := b.newFixture(workloadNamed("retail"), "project", events(b))
		if err != nil {
			return err
		}
		return benchSurvey(b, surveyTarget{
			fixture: f, title: "retail, " + withCommas(f.events) + " events",
			table: "fact_order_line", column: "net_amount_usd", upstream: "silver_orders.ordered_at",
			requests: []string{
				`/api/metrics/query {"metrics": ["revenue_usd", "orders"], "grain": "month", "dimensions": ["brand"]}`,
				`/api/metrics/values {"metric": "revenue_usd", "dimension": "product"}`,
				`/api/metrics/rows {"metric": "revenue_usd"}`,
			},
		}, 20)
	}
}

func surveyModels(b *bench) error {
	f, err := b.newLargeProject("project", 100_000)
	if err != nil {
		return err
	}
	return benchSurvey(b, surveyTarget{
		fixture: f, title: "500 models", table: "m0_sales", column: "amount", upstream: "silver_orders.ordered_at",
	}, 3)
}

// rank is compare, with all but the first candidate in falling order of their times.
func (b *bench) rank(operation string, candidates ...candidate) error {
	results, err := measure(b.repeat, candidates)
	if err == nil {
		b.recordRanked(operation, results)
	}
	return err
}

func (b *bench) recordRanked(operation string, results []result) {
	slices.SortFunc(results[1:], func(x, y result) int { return cmp.Compare(y.Wall, x.Wall) })
	b.record(operation, results...)
}

func (s surveyTarget) command(line string) candidate {
	return candidate{name: line, run: process(s.tarn(s.project, strings.Fields(line)...))}
}

// rankCommands has those that need to read no more than logs, records and changed rows.
func (s surveyTarget) rankCommands() error {
	candidates := []candidate{s.bare(s.project)}
	for _, line := range []string{
		"version", "token", "check", "plan", "run", "run --dry-run", "status", "runs", "runs last", "files list",
		"release list", "release diff", "metrics", "lineage " + s.table + "." + s.column,
		"lineage --impact " + s.upstream, "table describe " + s.table, "table history " + s.table,
		"table changes " + s.table, "table vacuum --dry-run",
	} {
		candidates = append(candidates, s.command(line))
	}
	return s.rank(s.title+", commands that read few rows", candidates...)
}

// compareReading has the commands that read a whole table or file, beside DuckDB doing the same to a plain file.
func (s surveyTarget) compareReading() error {
	plain, out := filepath.Join(s.dir, "plain.parquet"), filepath.Join(s.dir, "out")
	if _, err := output(s.tarn(s.project, "table", "export", s.table, plain)()); err != nil {
		return err
	}
	for _, format := range []string{"parquet", "csv"} {
		file := out + "." + format
		statement := fmt.Sprintf("copy (from '%s') to '%s'", plain, file)
		copyOut := candidate{name: "DuckDB", run: process(script("", statement))}
		export := candidate{name: "table export", run: process(s.tarn(s.project, "table", "export", s.table, file))}
		if err := s.compare(s.title+", a table to "+format, copyOut, export); err != nil {
			return err
		}
	}
	added := filepath.Join(s.dir, "added")
	sniff := "select count(*) from (describe from read_csv('" + out + ".csv', sample_size = -1))"
	return s.compare(s.title+", the types in a CSV file",
		candidate{name: "DuckDB", run: process(script("", sniff))},
		candidate{name: "add", run: process(s.tarn(added, "add", out+".csv")), prepare: func() error {
			return errors.Join(os.RemoveAll(added), writeFiles(added, map[string]string{"tarn.yml": "name: added\n"}))
		}})
}

// rankRoutes times each route's first call of a new server, and then later ones.
func (s surveyTarget) rankRoutes() (err error) {
	var last struct{ ID string }
	if report, err := output(s.tarn(s.project, "runs", "last", "--json")()); err != nil {
		return err
	} else if err := json.Unmarshal([]byte(report), &last); err != nil {
		return err
	}
	began := time.Now()
	server, err := s.serve(s.project)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	listening := result{Name: "until it listens", cost: cost{Wall: time.Since(began), CPU: server.cpu()}}
	var candidates []candidate
	for _, request := range append([]string{
		"/healthz", `/api/sql {"sql": "select count(*) from ` + s.table + `"}`, "/", "/api/openapi.json",
		"/api/metrics", "/api/dashboards", "/api/queries", "/api/releases", "/api/releases/diff?from=2&to=3",
		"/api/catalog", "/api/lineage",
		"/api/lineage/upstream?column=" + s.table + "." + s.column, "/api/lineage/impact?column=" + s.upstream,
		"/api/quality", "/api/quality/quarantine", "/api/pipeline", "/api/pipeline/runs",
		"/api/pipeline/runs/" + last.ID, "/api/observability/metrics", "/api/observability/freshness", "/metrics",
	}, s.requests...) {
		path, text, isPost := strings.Cut(request, " ")
		var body []byte
		if isPost {
			body = []byte(text)
		}
		name, _, _ := strings.Cut(strings.Replace(path, last.ID, "ID", 1), "?")
		candidates = append(candidates, candidate{name: name, run: func() (cost, error) {
			before, start := server.cpu(), time.Now()
			err := server.request(path, body, io.Discard)
			return cost{Wall: time.Since(start), CPU: server.cpu() - before}, err
		}})
	}
	first, err := measure(1, candidates)
	if err != nil {
		return err
	}
	s.recordRanked(s.title+", a new server's first call of each route", append([]result{listening}, first[1:]...))
	return s.rank(s.title+", later calls", candidates...)
}
