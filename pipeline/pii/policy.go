package pii

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"tarn/format"
)

// A Memory is the marks that runs have seen. It keeps a column closed in earlier releases after the column, or its
// source, has been deleted from the project.
type Memory struct {
	Marks map[string]Names `json:"marks,omitempty"` // by source
	Since time.Time        `json:"since,omitzero"`  // the start of the run that first saw the newest
}

// A Policy says which stored values are personal now, whenever they were stored.
type Policy struct {
	sources      map[string]Source
	declassified map[string]bool // by TABLE.COLUMN
	remembered   Memory
	memory       Memory // with the project's marks
	unseen       bool   // some of those are new to the runs
}

// NewPolicy joins what a project's files say with what is remembered. A remembered mark ends only when the source
// declares that column without one.
func NewPolicy(sources map[string]Source, declassified map[string]bool, remembered Memory) *Policy {
	p := &Policy{sources: sources, declassified: declassified, remembered: remembered}
	p.memory = Memory{Marks: map[string]Names{}, Since: remembered.Since}
	maps.Copy(p.memory.Marks, remembered.Marks)
	for name, source := range sources {
		known := remembered.Marks[name]
		all := known.with(source.Marked)
		p.unseen = p.unseen || source.Unclear || len(all.Columns)+len(all.Fields) > len(known.Columns)+len(known.Fields)
		p.memory.Marks[name] = known.without(source.Plain).with(source.Marked)
	}
	maps.DeleteFunc(p.memory.Marks, func(_ string, marks Names) bool { return marks.Empty() })
	return p
}

// Remember returns the Memory that a run which started at now leaves.
func (p *Policy) Remember(now time.Time) Memory {
	if p.unseen {
		return Memory{p.memory.Marks, now}
	}
	return p.memory
}

// Empty reports whether nothing is personal.
func (p *Policy) Empty() bool { return len(p.memory.Marks) == 0 && !p.unseen }

// AwaitsRun reports whether the project has a mark that no run has seen.
func (p *Policy) AwaitsRun() bool { return p.unseen }

// Follows reports whether the policy was made from this Memory.
func (p *Policy) Follows(remembered Memory) bool { return reflect.DeepEqual(p.remembered, remembered) }

// Never is later than any run.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// RecordsSince is the time from which runs have known all marks. The samples and errors of earlier ones may quote a
// value that is personal now.
func (p *Policy) RecordsSince() time.Time {
	switch {
	case p.Empty():
		return time.Time{}
	case p.unseen:
		return Never
	}
	return p.memory.Since
}

// Closed returns the columns of a table that may hold personal data.
func (p *Policy) Closed(lineage Lineage, schema format.Schema) (closed []string) {
	if p.Empty() {
		return nil
	}
	for _, field := range schema {
		if slices.ContainsFunc(lineage.Of(field.Name), p.closes) {
			closed = append(closed, field.Name)
		}
	}
	return closed
}

func (p *Policy) closes(o Origin) bool {
	if o.Source == "" {
		return true
	} else if p.declassified[o.Declassified] {
		return false
	}
	source, defined := p.sources[o.Source]
	if source.Unclear || o.Column == "" && !source.Shows(o.Field) || o.isAmong(p.memory.Marks[o.Source]) {
		return true
	}
	// A source that has gone may be any of the others under a new name.
	return !defined && slices.ContainsFunc(slices.Collect(maps.Values(p.memory.Marks)), o.isAmong)
}

func (o Origin) isAmong(marked Names) bool {
	if o.Column == "" && o.Field == "" {
		return !marked.Empty()
	}
	return o.Column != "" && marked.hasColumn(o.Column) || o.Field != "" && marked.Touches(o.Field)
}
