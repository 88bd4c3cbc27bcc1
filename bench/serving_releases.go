package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// A servedFixture is a workload that has been built, and is being served.
type servedFixture struct {
	*fixture
	server  *server
	table   string // the largest of gold
	release int
}

func (b *bench) newServedFixture(w *workload, events int) (*servedFixture, error) {
	f, err := b.newFixture(w, fmt.Sprint(events), events)
	if err != nil {
		return nil, err
	}
	if _, err := output(f.tarn(f.project, "run")()); err != nil {
		return nil, err
	}
	s := &servedFixture{fixture: f, release: 1}
	if s.server, err = b.serve(f.project); err != nil {
		return nil, err
	}
	if err := s.findLargestTable(); err != nil {
		return nil, errors.Join(err, s.server.stop())
	}
	return s, nil
}

func (s *servedFixture) findLargestTable() error {
	tables, err := s.server.sql("show tables")
	if err != nil {
		return err
	}
	var most int64
	for _, row := range tables.Rows {
		counted, err := s.server.sql(fmt.Sprint("select count(*) from ", row[0]))
		if err != nil {
			return err
		}
		var rows int64
		if _, err := fmt.Sscan(fmt.Sprint(counted.Rows[0][0]), &rows); err != nil {
			return err
		}
		if rows > most {
			s.table, most = fmt.Sprint(row[0]), rows
		}
	}
	return nil
}

// settle gives the server the pause that there is between real batches: it returns once that has stopped using the CPU.
// So a fold in the background is charged to no candidate's wall time, and least of all to another server's.
func (s *servedFixture) settle() {
	const pause, nearlyNothing = 400 * time.Millisecond, 30 * time.Millisecond
	for busy := true; busy; {
		before := s.server.cpu()
		time.Sleep(pause)
		busy = s.server.cpu()-before > nearlyNothing
	}
}

// untilAnswered times work, which makes a release, and the first answer from that. The CPU time is the server's, with
// what it goes on to do in the background.
func (s *servedFixture) untilAnswered(work func() error) func() (cost, error) {
	return func() (cost, error) {
		s.release++
		before, start := s.server.cpu(), time.Now()
		if err := work(); err != nil {
			return cost{}, err
		}
		err := s.server.awaitRelease(s.table, s.release)
		wall := time.Since(start)
		s.settle()
		return cost{Wall: wall, CPU: s.server.cpu() - before}, err
	}
}

func (s *servedFixture) landing(kind batchKind, events int) func() error {
	return func() error {
		s.settle()
		return s.deliver(kind, events)
	}
}

func (s *servedFixture) runBeside() error {
	_, err := output(s.tarn(s.project, "run")())
	return err
}

func (s *servedFixture) runWithin() error {
	var reply bytes.Buffer
	if err := s.server.request("/api/pipeline/run?wait=true", []byte("{}"), &reply); err != nil {
		return err
	}
	var report struct{ Published bool }
	if err := json.Unmarshal(reply.Bytes(), &report); err != nil || !report.Published {
		return errors.Join(err, fmt.Errorf("the run published nothing: %.500s", &reply))
	}
	return nil
}

// benchServedScale takes a batch of one size on a history, and on ten times as much, until a server answers from it.
func benchServedScale(b *bench, w *workload) (err error) {
	small := b.shorterHistory()
	var served []*servedFixture
	defer func() {
		for _, s := range served {
			err = errors.Join(err, s.server.stop())
		}
	}()
	for _, events := range []int{small, 10 * small} {
		s, err := b.newServedFixture(w, events)
		if err != nil {
			return err
		}
		served = append(served, s)
	}
	for _, kind := range []batchKind{recent, scattered} {
		var whole, afterRun []candidate
		for _, s := range served {
			name, land := "on "+withCommas(s.events), s.landing(kind, small/1000)
			whole = append(whole, candidate{name: name, prepare: land, run: s.untilAnswered(s.runBeside)})
			afterRun = append(afterRun, s.afterRun(name, land))
		}
		whole[1].target, afterRun[1].target = atMost(1.3, 1.1), atMost(1.3, 1.1)
		batch := fmt.Sprintf("a %s batch of %s events", kind, withCommas(small/1000))
		if err := b.compareTimes(max(b.repeat, 3), batch+", from the start of its run to the first answer", whole...); err != nil {
			return err
		}
		if err := b.compareTimes(max(b.repeat, 3), batch+", from the end of its run to the first answer", afterRun...); err != nil {
			return err
		}
	}
	return nil
}

// afterRun leaves the run out of the time. It cannot be part of prepare, as the server would load during the sync.
func (s *servedFixture) afterRun(name string, land func() error) candidate {
	return candidate{name: name, prepare: land, run: func() (cost, error) {
		var ran time.Duration
		spent, err := s.untilAnswered(func() error {
			start := time.Now()
			defer func() { ran = time.Since(start) }()
			return s.runBeside()
		})()
		spent.Wall -= ran
		return spent, err
	}}
}

// benchServedBatch sends a small batch through a running server, where fixed costs count.
func benchServedBatch(b *bench, w *workload) (err error) {
	s, err := b.newServedFixture(w, b.events())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.server.stop()) }()
	through := candidate{
		name: "POST /api/pipeline/run, then /api/sql", target: atMost(5, 2),
		prepare: s.landing(recent, 100), run: s.untilAnswered(s.runWithin),
	}
	operation := "100 events on " + withCommas(s.events) + ", until the server answers from them"
	return b.compareTimes(max(b.repeat, 3), operation, b.bare(s.project), through)
}
