package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"tarn/warehouse/engine"
)

// The star workload has five change feeds, two SCD2 dimensions, a fact and two aggregates.
//
//go:embed star
var starFiles embed.FS

var starGold = []string{"dim_customer", "dim_product", "fact_order_line", "agg_daily_revenue", "agg_category_sales"}

// A star is one copy of the workload: a Tarn project, and the script's database beside it.
type star struct {
	*bench
	events     int
	project    string
	database   string
	deliveries int // so far
}

func (b *bench) newStar(name string, events int) (*star, error) {
	s := &star{bench: b, events: events, project: filepath.Join(b.dir, name), database: filepath.Join(b.dir, name+".duckdb")}
	project, err := fs.Sub(starFiles, "star/project")
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(s.project, project); err != nil {
		return nil, err
	}
	for _, source := range starSources {
		if err := os.MkdirAll(filepath.Join(s.project, "landing", source.name), 0o777); err != nil {
			return nil, err
		}
	}
	return s, s.deliver(events, 0.9, 1)
}

// deliver lands a file for each source: see feed.sql.
func (s *star) deliver(events int, inserted, reach float64) error {
	feed, err := starFiles.ReadFile("star/feed.sql")
	if err != nil {
		return err
	}
	s.deliveries++
	_, err = evaluate("", engine.SQL(string(feed), engine.Holes{
		"size": strconv.Itoa(s.events), "events": strconv.Itoa(events), "delivery": strconv.Itoa(s.deliveries - 1),
		"inserted": fmt.Sprint(inserted), "reach": fmt.Sprint(reach),
		"landing": filepath.Join(s.project, "landing"), "file": s.newestFile(),
	}))
	return err
}

func (s *star) newestFile() string { return fmt.Sprintf("%04d.csv", s.deliveries-1) }

// A batch is a thousandth of the history. In a recent one the changes fall among the newest 1% of orders and lines,
// and dimensions change as of now; in a scattered one, all of them fall anywhere.
func (s *star) deliverRecent() error    { return s.deliver(s.events/1000, 0.7, 0.01) }
func (s *star) deliverScattered() error { return s.deliver(s.events/1000, 0.7, 1) }

func (s *star) tarnRun(prepare func() error) contender {
	return contender{name: "tarn run", prepare: prepare, run: process(s.tarn(s.project, "run"))}
}

func (s *star) forgetLake() error {
	if err := os.RemoveAll(filepath.Join(s.project, ".tarn")); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(s.project, "lake"))
}

func (s *star) compareBuilds() error {
	err := s.compare(fmt.Sprintf("%d events, full build", s.events), s.tarnRun(s.forgetLake), contender{
		name:    "script",
		prepare: func() error { return os.RemoveAll(s.database) },
		run:     process(script(s.database, s.buildScript())),
	})
	if err != nil {
		return err
	}
	return s.requireSameGold()
}

func (s *star) compareBatches(kind string, deliver func() error) error {
	err := s.compare(fmt.Sprintf("a %s 0.1%% batch on %d events", kind, s.events), s.tarnRun(deliver), contender{
		name: "script",
		run:  func() (cost, error) { return process(script(s.database, s.batchScript()))() },
	})
	if err != nil {
		return err
	}
	return s.requireSameGold()
}

func (s *star) requireSameGold() error {
	for _, table := range starGold {
		query := "select count(*) || ' rows, ' || sum(hash(concat_ws('|', *columns(*)))) from " + table
		want, err := evaluate(s.database, query)
		if err != nil {
			return err
		}
		got, err := output(s.tarn(s.project, "sql", "--format", "csv", query)())
		if err != nil {
			return err
		} else if !strings.Contains(got, want) {
			return fmt.Errorf("%s differs: the script has %s, and Tarn %s", table, want, got)
		}
	}
	return nil
}

// benchSmall is the whole pipeline on a small input, where fixed costs count.
func benchSmall(b *bench) error {
	s, err := b.newStar("star", 100_000)
	if err != nil {
		return err
	}
	return s.compareBuilds()
}

func benchStar(b *bench) error {
	s, err := b.newStar("star", b.size(1_000_000, 10_000_000))
	if err != nil {
		return err
	}
	if err := s.compareBuilds(); err != nil {
		return err
	}
	if err := s.compareBatches("recent", s.deliverRecent); err != nil {
		return err
	}
	return s.compareBatches("scattered", s.deliverScattered)
}

// benchAging asks whether runs slow down as batches pile up. A single run may or may not compact, so it compares the
// means of ten.
func benchAging(b *bench) error {
	s, err := b.newStar("star", b.size(1_000_000, 10_000_000))
	if err != nil {
		return err
	}
	run := process(s.tarn(s.project, "run"))
	if _, err := run(); err != nil {
		return err
	}
	costs := make([]cost, b.size(100, 500)+5)
	for i := range costs {
		if err := s.deliverRecent(); err != nil {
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
	b.record(fmt.Sprintf("recent 0.1%% batches on %d events, early and late", s.events), around(10), around(len(costs)-5))
	_, err = output(s.tarn(s.project, "verify")())
	return err
}
