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
	Plain map[string]Names `json:"plain,omitempty"` // of those sources, for when their files cannot be read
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

// NewPolicy joins what a project's files say with what runs have remembered, and with marks that have been sighted
// since. Those of either kind end only when the source declares that column without one.
func NewPolicy(sources map[string]Source, declassified map[string]bool, remembered, sighted Memory) *Policy {
	p := &Policy{sources: sources, declassified: declassified, remembered: remembered}
	p.memory = Memory{Marks: map[string]Names{}, Plain: map[string]Names{}, Since: remembered.Since}
	for _, known := range []Memory{sighted, remembered} {
		for name, marks := range known.Marks {
			p.memory.Marks[name], p.memory.Plain[name] = p.memory.Marks[name].with(marks), known.Plain[name]
		}
	}
	for name, source := range sources {
		known := p.memory.Marks[name]
		if source.Mistaken {
			source.Plain = source.Plain.with(p.memory.Plain[name])
		} else {
			known = known.without(source.Cleared)
		}
		p.memory.Marks[name], p.memory.Plain[name] = known.with(source.Marked), source.Plain
		p.unseen = p.unseen || source.Unclear
	}
	for name, marks := range p.memory.Marks {
		p.unseen = p.unseen || !marks.without(remembered.Marks[name]).Empty()
		if marks.Empty() {
			delete(p.memory.Marks, name)
			delete(p.memory.Plain, name)
		}
	}
	return p
}

// Sighting returns the marks as the next Policy is to be told of them, should no run come between.
func (p *Policy) Sighting() Memory { return Memory{Marks: p.memory.Marks, Plain: p.memory.Plain} }

// Remember returns the Memory that a run which started at now leaves.
func (p *Policy) Remember(now time.Time) Memory {
	if p.unseen {
		return Memory{p.memory.Marks, p.memory.Plain, now}
	}
	return p.memory
}

// Empty reports whether nothing is personal.
func (p *Policy) Empty() bool { return len(p.memory.Marks) == 0 && !p.unseen }

// HasMarks reports whether a source has personal data.
func (p *Policy) HasMarks(source string) bool { return !p.memory.Marks[source].Empty() }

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
	source, defined := p.sources[o.Source]
	switch {
	case o.Source == "":
		return true
	case p.declassified[o.Declassified]:
		return false
	case source.Unclear || p.HasMarks(o.Source) && !p.isPlain(o):
		return true
	}
	// A source that has gone may be any of the others under a new name.
	return !defined && slices.ContainsFunc(slices.Collect(maps.Values(p.memory.Marks)), func(marked Names) bool {
		return o.Column == "" && o.Field == "" || marked.hasColumn(o.Column) || o.Field != "" && marked.Touches(o.Field)
	})
}

// isPlain reports whether an origin in a source with marks is known to be none of them. What is no longer declared, or
// never was, may be the marked data under another name.
func (p *Policy) isPlain(o Origin) bool {
	marked, plain := p.memory.Marks[o.Source], p.memory.Plain[o.Source]
	if marked.hasColumn(o.Column) {
		return false
	} else if o.Field == "" {
		return o.Column != ""
	}
	declared := plain.covers(o.Field)
	for _, field := range marked.Fields {
		// A part of an object that was marked once is open if the source now declares just that part.
		if holds(o.Field, field) || holds(field, o.Field) && !declared {
			return false
		}
	}
	return declared || plain.hasColumn(o.Column)
}
