package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tarn/format"
	"tarn/pipeline/pii"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// stateDomain holds the State, in the log of RunsTable.
const stateDomain = "tarn.state"

// State is what all runs so far add up to.
type State struct {
	LastRun     *Run                `json:"lastRun,omitempty"` // without its tasks and checks
	LastSuccess time.Time           `json:"lastSuccess,omitzero"`
	HeldBack    []Obstacle          `json:"heldBack,omitempty"`
	Warnings    []Warning           `json:"warnings,omitempty"`
	Tables      []Freshness         `json:"tables,omitempty"`
	Runs        map[Status]int64    `json:"runs"`
	Notified    map[string]string   `json:"notified,omitempty"` // what each webhook has last been told
	Warned      map[string][]string `json:"warned,omitempty"`   // the warnings that each knows of
	Marks       pii.Memory          `json:"marks,omitzero"`
	VacuumedAt  time.Time           `json:"vacuumedAt,omitzero"`
}

// Freshness says how current a table is.
type Freshness struct {
	Table       string     `json:"table"`
	Layer       lake.Layer `json:"layer"`
	Rows        int64      `json:"rows"`
	ChangedAt   time.Time  `json:"changedAt,omitzero"`   // when a run last changed its rows
	RefreshedAt time.Time  `json:"refreshedAt,omitzero"` // when a run last left it up to date

	// Of a table with a freshness check:
	Newest        time.Time `json:"newest,omitzero"` // a value from the data, unless that is personal
	WithinSeconds float64   `json:"withinSeconds,omitempty"`
	Stale         bool      `json:"stale,omitempty"`
}

func readState(runs *format.Snapshot) (State, error) {
	state := State{Runs: map[Status]int64{}, Notified: map[string]string{}}
	return state, readDomain(runs, stateDomain, &state)
}

func (s *State) stage(tx *format.Transaction) error { return setDomain(tx, stateDomain, s) }

// Add takes in a run that has ended, and the tables that it left up to date. Obstacles that the run shares with the
// one before are dated back, in the run too.
func (s *State) Add(run *Run, current []Freshness) {
	for i, o := range run.HeldBack {
		same := func(old Obstacle) bool { return old.Kind == o.Kind && old.Name == o.Name }
		if at := slices.IndexFunc(s.HeldBack, same); at >= 0 {
			run.HeldBack[i].Since = s.HeldBack[at].Since
		}
	}
	// A run of some tables says nothing of what is wrong with the others.
	passedOver := slices.DeleteFunc(s.HeldBack, func(o Obstacle) bool {
		return !slices.ContainsFunc(run.Tasks, func(t Task) bool { return t.Status == Skipped && o.Table == t.Name }) ||
			slices.ContainsFunc(run.HeldBack, func(again Obstacle) bool { return again.Name == o.Name })
	})
	s.HeldBack = slices.Concat(passedOver, run.HeldBack)
	s.addWarnings(run)
	s.LastRun = new(recordOfRun(*run).run())
	if s.Runs[run.Status]++; run.Status == Succeeded {
		s.LastSuccess = run.EndedAt()
	}
	if len(run.Tasks) > 0 {
		s.Tables = s.refreshed(run, current)
	}
}

func (s *State) refreshed(run *Run, current []Freshness) (tables []Freshness) {
	known := map[string]Freshness{}
	for _, f := range s.Tables {
		known[f.Table] = f
	}
	for _, f := range current {
		if f.RefreshedAt = run.StartedAt; f.ChangedAt.IsZero() {
			f.ChangedAt = known[f.Table].ChangedAt
		}
		known[f.Table] = f
	}
	for _, task := range run.Tasks {
		if f, ok := known[task.Name]; ok {
			tables = append(tables, f)
		}
	}
	return tables
}

// An Overview is how a project stands. Only LastRun.Error and Tables' Newest can hold values from the data.
type Overview struct {
	Release     int64            `json:"release"`
	Hold        *release.Hold    `json:"hold,omitempty"`
	LastRun     *Run             `json:"lastRun,omitempty"` // without its tasks and checks
	LastSuccess time.Time        `json:"lastSuccess,omitzero"`
	HeldBack    []Obstacle       `json:"heldBack"` // why gold may be behind its sources
	Tables      []Freshness      `json:"tables"`
	Runs        map[Status]int64 `json:"runs"` // how many have ended in each way
}

// An Orphan is a table that runs have made, and that the project no longer defines.
type Orphan struct {
	Table       string     `json:"table"`
	Layer       lake.Layer `json:"layer"`
	LastRelease int64      `json:"lastRelease,omitempty"` // of gold: the newest that has it
}

// ReadOverview reads only logs.
func ReadOverview(ctx context.Context, l *lake.Lake) (Overview, error) {
	runs, err := l.Table(lake.Ops, RunsTable).Latest(ctx)
	if err != nil {
		return Overview{}, err
	}
	state, err := readState(runs)
	if err != nil {
		return Overview{}, err
	}
	newest, err := release.Latest(ctx, l)
	if err != nil {
		return Overview{}, err
	}
	o := Overview{
		Release: newest.Number, LastRun: state.LastRun, LastSuccess: state.LastSuccess, Runs: state.Runs,
		HeldBack: []Obstacle{}, Tables: append([]Freshness{}, state.Tables...),
	}
	if o.Hold, err = release.Held(ctx, l); o.Hold != nil {
		o.HeldBack = append(o.HeldBack, HeldBy(o.Hold))
	}
	isHold := func(o Obstacle) bool { return o.Kind == "rollback" } // as the last run found it
	o.HeldBack = append(o.HeldBack, slices.DeleteFunc(state.HeldBack, isHold)...)
	for i, f := range o.Tables {
		if !f.Newest.IsZero() {
			o.Tables[i].Stale = l.Now().Sub(f.Newest).Seconds() > f.WithinSeconds
		}
	}
	return o, err
}

// HeldBy is a rollback's hold as an obstacle.
func HeldBy(hold *release.Hold) Obstacle {
	o := Obstacle{
		Kind: "rollback", Name: fmt.Sprintf("the rollback to release %d", hold.Restored), Since: hold.Since,
		Message: "publishing is held", Remedy: "once the cause is mended, `tarn release resume` lets runs publish again",
	}
	if hold.Reason != "" {
		o.Message += ": " + hold.Reason
	}
	return o
}
