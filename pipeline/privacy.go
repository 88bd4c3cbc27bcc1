package pipeline

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"

	"tarn/format"
	"tarn/pipeline/pii"
	"tarn/pipeline/project"
	"tarn/pipeline/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/release"
)

// Policy says what is personal, by the project's files as they are now. It needs no compiling, and no sound project:
// right after a column is marked, the models that still read it are mistakes.
func (w *Workspace) Policy(ctx context.Context, remembered pii.Memory) (*pii.Policy, error) {
	var opened *engine.Engine
	var session *engine.Session
	defer func() {
		if session != nil {
			session.Close()
		}
		if opened != nil {
			opened.Close()
		}
	}()
	read := func() (*project.Project, error) { return project.Load(w.Project.Dir) }
	return newPolicy(ctx, read, remembered, sync.OnceValues(func() (_ *engine.Session, err error) {
		if opened, err = w.OpenEngine(ctx, w.Lake.Now()); err == nil {
			session, err = opened.Session(ctx)
		}
		return session, err
	}))
}

// possibleMark finds what may be a mark in a file that cannot be read as a whole.
var possibleMark = regexp.MustCompile(`(?i)\bpii["']?\s*:\s*["']?[^\sfn"']`)

func newPolicy(
	ctx context.Context, read func() (*project.Project, error), remembered pii.Memory,
	session func() (*engine.Session, error),
) (*pii.Policy, error) {
	p, err := read()
	mistakes, located := errors.AsType[project.Diagnostics](err)
	if p == nil || err != nil && !located {
		return nil, err
	}
	sources, declassified := map[string]pii.Source{}, map[string]bool{}
	for _, source := range p.Sources {
		var marks pii.Source
		known := remembered.Marks[source.Name]
		if !known.Empty() || slices.ContainsFunc(source.Columns, func(c project.Column) bool { return c.PII }) {
			if marks, err = silver.Marks(ctx, source, session); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(mistakes, func(d project.Diagnostic) bool { return d.File == source.File.Path }) {
			written := len(possibleMark.FindAllString(source.File.Text, -1))
			marks.Plain, marks.Unclear = pii.Names{}, written > max(len(marks.Marked.Columns), len(known.Columns))
		}
		sources[source.Name] = marks
	}
	for _, model := range p.Models {
		for _, column := range model.Declassify {
			declassified[declassifiedID(model.Name, column)] = true
		}
	}
	return pii.NewPolicy(sources, declassified, remembered), nil
}

// loadPolicy comes before compiling, so that a run which is refused still leaves the marks in the lake.
func (r *run) loadPolicy(ctx context.Context, session *lazySession) (err error) {
	r.policy, err = newPolicy(ctx, r.read.project, r.book.State.Marks, session.open)
	if err == nil {
		r.book.State.Marks = r.policy.Remember(r.report.StartedAt)
	}
	return err
}

// ClosedColumns returns the columns of a stored table that may hold personal data. r is the release that has it, if
// it is gold. graph is called only for a version that has recorded no lineage, and may return nil.
func ClosedColumns(
	ctx context.Context, policy *pii.Policy, graph func() *Graph, r release.Release, name string, table *format.Snapshot,
) []string {
	if policy.Empty() {
		return nil
	}
	origins, recorded := pii.Recorded(table)
	if !recorded {
		if g := graph(); g != nil {
			origins = g.releasedLineage(ctx, r, name, table)
		}
	}
	return policy.Closed(origins, table.Schema())
}

// closedColumns is for a gold table as the current release has it, or as the pass does.
func (r *run) closedColumns(ctx context.Context, name string, table *format.Snapshot) []string {
	return ClosedColumns(ctx, r.policy, func() *Graph { return r.graph }, r.gate.current, name, table)
}
