package quality

import (
	"maps"
	"sync"
	"time"

	"tarn/format"
	"tarn/warehouse/catalog"
)

// An Evaluator evaluates checks for one run. Evaluate and Finding are safe for concurrent use.
type Evaluator struct {
	Now     time.Time
	Zone    *time.Location
	Request AcceptRequest
	// ResultsDir is the cache of the results of checks' queries. There is none if it is empty.
	ResultsDir string

	mu            sync.Mutex
	measurements  map[string]measurement // about committed versions
	fresh         map[string]measurement // of this run, so perhaps about staged ones
	acceptances   map[string]acceptance
	reports       map[string]report   // by earlier runs; it does not change while checks are evaluated
	current       map[string]failures // by this one
	newAcceptance bool                // an acceptance has been made and not yet staged
	expires       time.Time
}

// A measurement is what a check measured. Tolerance and on_fail are applied to it afresh by each run.
type measurement struct {
	Digest       string                     `json:"digest"`
	Seen         map[string]format.Bookmark `json:"seen"`
	Of           int64                      `json:"of,omitempty"`
	Failing      int64                      `json:"failing,omitempty"`
	AcceptedRows int64                      `json:"excused,omitempty"` // how many of Failing are accepted
	Sample       *Sample                    `json:"sample,omitempty"`
	// FailingRowsID stands for the failing rows, and changes when they may have.
	FailingRowsID string `json:"offenders,omitempty"`

	// Of checks that are about no rows in particular:
	Message    string    `json:"message,omitempty"`
	Detail     string    `json:"-"`
	FailureID  string    `json:"subject,omitempty"`
	Newest     *int64    `json:"newest,omitempty"` // in microseconds since 1970
	Baseline   *baseline `json:"baseline,omitempty"`
	TooFewRows bool      `json:"gathering,omitempty"` // too few rows are new since the baseline to evaluate them yet
	Excesses   []excess  `json:"surpluses,omitempty"` // of a drift
}

// NewEvaluator returns an Evaluator with the state that Stage left in a table.
func NewEvaluator(log *format.Snapshot) (*Evaluator, error) {
	ev := &Evaluator{
		Zone: time.UTC, measurements: map[string]measurement{}, fresh: map[string]measurement{}, acceptances: map[string]acceptance{},
		reports: map[string]report{}, current: map[string]failures{},
	}
	for _, part := range ev.storedParts() {
		if _, err := part.record.Read(log, part.content); err != nil {
			return nil, err
		}
	}
	return ev, nil
}

type storedPart struct {
	record  catalog.LogRecord
	content any
}

// storedParts are what an Evaluator keeps between runs, in the log of the table of check results.
func (ev *Evaluator) storedParts() []storedPart {
	return []storedPart{
		{catalog.MeasurementsRecord, &ev.measurements}, {catalog.AcceptancesRecord, &ev.acceptances}, {catalog.ReportedRecord, &ev.reports},
	}
}

func (ev *Evaluator) lastMeasurement(name string) measurement {
	ev.mu.Lock()
	defer ev.mu.Unlock()
	return ev.measurements[name]
}

func (ev *Evaluator) keepMeasurement(name string, v measurement) {
	ev.mu.Lock()
	defer ev.mu.Unlock()
	ev.fresh[name] = v
}

// KeepCommitted keeps the run's measurements whose tables were all committed. committed returns such a table's newest snapshot,
// which has the rows that were evaluated, and nil for any other.
func (ev *Evaluator) KeepCommitted(committed func(table string) *format.Snapshot) {
measurements:
	for name, v := range ev.fresh {
		for table, seen := range v.Seen {
			newest := committed(table)
			if newest == nil {
				continue measurements
			}
			v.Seen[table] = newest.Bookmark()
			if v.Baseline != nil && v.Baseline.Bookmark == seen {
				v.Baseline = &baseline{Bookmark: v.Seen[table], Rows: v.Baseline.Rows, Changes: v.Baseline.Changes}
			}
		}
		ev.measurements[name] = v
	}
	clear(ev.fresh)
}

// DropChecks drops what is known of checks that the project no longer has.
func (ev *Evaluator) DropChecks(gone func(name string) bool) {
	maps.DeleteFunc(ev.measurements, func(name string, _ measurement) bool { return gone(name) })
	maps.DeleteFunc(ev.acceptances, func(name string, _ acceptance) bool { return gone(name) })
	maps.DeleteFunc(ev.reports, func(name string, _ report) bool { return gone(name) })
}

// Stage writes the Evaluator's state, with the confirmed measurements, into the log of tx's table.
func (ev *Evaluator) Stage(tx *format.Transaction) error {
	for _, part := range ev.storedParts() {
		if err := part.record.Stage(tx, part.content); err != nil {
			return err
		}
	}
	ev.newAcceptance = false
	return nil
}

// Baselines returns the versions that checks will compare with, by their tables' IDs. Vacuum must keep them.
func (ev *Evaluator) Baselines() map[string][]int64 {
	versions := map[string][]int64{}
	for _, v := range ev.measurements {
		if b := v.Baseline; b != nil && b.Version >= 0 {
			versions[b.ID] = append(versions[b.ID], b.Version)
		}
	}
	return versions
}
