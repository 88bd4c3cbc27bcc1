// Package incremental keeps a table equal to a query's result while the query's inputs change, and writes only the
// rows that differ. docs/architecture.md describes the method.
package incremental

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/format"
	"tarn/warehouse/catalog"
	"tarn/warehouse/sqltree"
)

// A Strategy is how a table is brought up to date.
type Strategy string

// The strategies.
const (
	Unchanged   Strategy = "unchanged"
	Incremental Strategy = "incremental"
	Full        Strategy = "full"
)

// A MaterializedView is a table that is kept equal to a query's result.
type MaterializedView struct {
	SQL     string // one SELECT over the inputs, by their names
	FullSQL string // an equivalent that is faster over whole inputs, if there is one
	// LeftOut is set if the result is the Schema's columns of some rows of the only input, whose files it may then share.
	// It is a query for the engine.PositionColumn of the other rows.
	LeftOut string
	// Query is SQL resolved, and Schema its result's, if the caller already has those.
	Query  *sqltree.Query
	Schema format.Schema
	Key    []string // columns that tell the result's rows apart, if any are known

	Definition Definition

	// Clock is what the clock reads, for a query that reads it. Any other time rebuilds the table.
	Clock *time.Time
	// ReadsOnlyDate says that Clock stays the same all day, so that only the day's first refresh is a rebuild.
	ReadsOnlyDate bool
	// Engine computes the table in DuckDB's place, if it is not nil. SQL is then in its dialect.
	Engine Engine

	Inputs map[string]Input
	Target *format.Snapshot
	Force  string // a reason to rebuild whatever has changed, if there is one
	// Damaged says that a file of the target is lost, whatever copy a cache has, so that a rebuild keeps none of them.
	Damaged bool
	Window  *Window // rows to recompute whatever has changed, if any

	inPart bool // lets a test refresh a part of a table that is small enough to be taken whole
}

// A Window is the rows whose Column, a date or a time, lies in [From, To). The bounds are read as wall time.
type Window struct {
	Column   string
	From, To time.Time
}

// An Input is a table that a query reads, as it is now.
type Input struct {
	Snapshot *format.Snapshot
	Delta    *Delta // what the same run has just changed in it, if that is at hand
}

// A refreshRecord is the content of catalog.RefreshRecord: what the target's rows were computed from.
type refreshRecord struct {
	Definition Definition                 `json:"definition"` // digests
	Inputs     map[string]format.Bookmark `json:"inputs"`
	Clock      *time.Time                 `json:"clock,omitempty"`
}

func (mv MaterializedView) record() refreshRecord {
	now := refreshRecord{Definition: Definition{}, Inputs: map[string]format.Bookmark{}, Clock: mv.Clock}
	for part, text := range mv.Definition {
		digest := sha256.Sum256([]byte(text))
		now.Definition[part] = hex.EncodeToString(digest[:12])
	}
	for name, input := range mv.Inputs {
		now.Inputs[name] = input.Snapshot.Bookmark()
	}
	return now
}

// changedPart names a part of the definition that differs in now, if one does.
func (s refreshRecord) changedPart(now refreshRecord) DefinitionPart {
	parts := slices.AppendSeq(slices.Collect(maps.Keys(s.Definition)), maps.Keys(now.Definition))
	slices.Sort(parts)
	for _, part := range parts {
		if s.Definition[part] != now.Definition[part] {
			return part
		}
	}
	return ""
}

func readRecord(target *format.Snapshot) (stored refreshRecord, ok bool) {
	found, err := catalog.RefreshRecord.Read(target, &stored)
	return stored, found && err == nil
}

// LastRead returns the snapshot of each input from which a table's rows were computed.
func LastRead(table *format.Snapshot) map[string]format.Bookmark {
	stored, _ := readRecord(table)
	return stored.Inputs
}

// InputVersions returns the numbers of the versions that a table's next refresh reads, which vacuum must keep.
func InputVersions(table *format.Snapshot) map[string]int64 {
	versions := map[string]int64{}
	for name, input := range LastRead(table) {
		versions[name] = input.Version
	}
	return versions
}

// Clock returns what the clock read when a table's rows were computed, if they depend on that.
func Clock(table *format.Snapshot) (time.Time, bool) {
	if stored, _ := readRecord(table); stored.Clock != nil {
		return *stored.Clock, true
	}
	return time.Time{}, false
}

// A Decision is what the logs alone say of a view. An incremental refresh may still turn into a rebuild.
type Decision struct {
	Strategy Strategy
	Reason   string

	before map[string]*format.Snapshot // the inputs that have changed, as the target last saw them
}

// Decide compares what the target was computed from with what the view has now.
func (mv MaterializedView) Decide(ctx context.Context) (Decision, error) {
	stored, ok := readRecord(mv.Target)
	switch {
	case !mv.Target.Exists():
		return Decision{Strategy: Full, Reason: "first build"}, nil
	case mv.Force != "":
		return Decision{Strategy: Full, Reason: mv.Force}, nil
	case !ok:
		return Decision{Strategy: Full, Reason: "the table has no record of what it was computed from"}, nil
	}
	now := mv.record()
	if part := stored.changedPart(now); part != "" {
		return Decision{Strategy: Full, Reason: part.String() + " changed"}, nil
	}
	if mv.Clock != nil && (stored.Clock == nil || !stored.Clock.Equal(*mv.Clock)) {
		if mv.ReadsOnlyDate {
			return Decision{Strategy: Full, Reason: "it reads the clock, and the date has changed"}, nil
		}
		return Decision{Strategy: Full, Reason: "it reads the clock"}, nil
	}
	before := map[string]*format.Snapshot{}
	for _, name := range slices.Sorted(maps.Keys(mv.Inputs)) {
		old, lost, err := mv.Inputs[name].previousVersion(ctx, stored.Inputs[name])
		switch {
		case err != nil:
			return Decision{}, err
		case lost != "":
			return Decision{Strategy: Full, Reason: fmt.Sprintf(lost, name)}, nil
		case old != nil:
			before[name] = old
		}
	}
	if len(before) == 0 && mv.Window != nil {
		return Decision{Strategy: Incremental, Reason: "backfill of " + mv.Window.From.Format(time.DateOnly)}, nil
	} else if len(before) == 0 {
		return Decision{Strategy: Unchanged, Reason: "no input changed"}, nil
	}
	decision := Decision{Strategy: Incremental, before: before}
	decision.Reason = strings.Join(decision.Changed(), ", ") + " changed"
	return decision, nil
}

// Changed names the inputs that have changed.
func (d Decision) Changed() []string { return slices.Sorted(maps.Keys(d.before)) }

// previousVersion returns the input at an earlier version, or nil if it still has the same rows. If the two cannot be
// compared, lost says why, with a %s for the input's name.
func (in Input) previousVersion(ctx context.Context, seen format.Bookmark) (old *format.Snapshot, lost string, err error) {
	now := in.Snapshot
	if seen == now.Bookmark() {
		return nil, "", nil
	}
	old, err = now.Revisit(ctx, seen)
	switch {
	case err != nil:
		lost, err = unreadableReason(err)
		return nil, lost, err
	case seen.Fingerprint == "":
		return nil, "an earlier version of Tarn did not record which commit of %s it read", nil
	case !old.Schema().Equal(now.Schema()):
		return nil, "the columns of %s changed", nil
	}
	removed, added, err := format.Diff(ctx, old, now)
	if err != nil || len(removed)+len(added) == 0 {
		lost, err = unreadableReason(err)
		return nil, lost, err
	}
	return old, "", nil
}

// unreadableReason describes an error that says that an input's earlier version cannot be read, and passes any other on.
func unreadableReason(err error) (lost string, other error) {
	switch {
	case errors.Is(err, format.ErrReplaced):
		return "%s was replaced", nil
	case errors.Is(err, format.ErrRewound):
		return "%s was restored from a copy, or has lost commits", nil
	case errors.Is(err, format.ErrNoVersion) || isUnreadable(err):
		return "the version of %s that was last read is gone", nil
	}
	return "", err
}

// isUnreadable reports whether err is about a table's file that is damaged or missing.
func isUnreadable(err error) bool { return format.IsCorrupt(err) || errors.Is(err, fs.ErrNotExist) }
