package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"tarn/format/storage/bucket"
	"tarn/pipeline/compile"
	"tarn/pipeline/lineage"
	"tarn/pipeline/ops"
	"tarn/pipeline/pii"
	"tarn/pipeline/project"
	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/query"
)

// retryAfter is the pause before a project that did not compile is tried again unchanged.
const retryAfter = 2 * time.Second

// derived is what a server works out from some definitions when it first needs it.
type derived struct {
	privacyMu sync.Mutex
	privacy   *privacy
	privacyAt time.Time // when it was last checked

	compiledMu sync.Mutex
	compiled   *Compiled
	compiledAt time.Time // when it was last checked
}

// privacy is what is personal under some definitions, and the rules that follow without compiling.
type privacy struct {
	policy *pii.Policy
	rules  *query.Rules
}

// Compiled is the project's manifest, which also depends on the columns that have landed, and what follows from it.
type Compiled struct {
	*compile.Checked // as far as it compiled; it may be nil if there is Err
	// Err has the project's mistakes, or says what else kept it from compiling. The rules are then nil.
	Err     error
	Lineage *lineage.Public // with Err, nil unless all the mistakes are in metrics files
	rules   *query.Rules

	privacy *privacy // that rules follow from
	sources string   // their stamp
	madeAt  time.Time
}

// Valid returns the manifest, or nil if there is Err.
func (c *Compiled) Valid() *compile.Manifest {
	if c.Err != nil {
		return nil
	}
	return c.Manifest
}

// Compiled returns the current manifest. Other callers may wait for the same, so ctx should outlast any one request.
func (w *Workspace) Compiled(ctx context.Context) *Compiled { return w.compiled(ctx, w.Definitions()) }

func (w *Workspace) compiled(ctx context.Context, d *Definitions) *Compiled {
	p, err := w.privacy(ctx, d)
	if err != nil {
		return &Compiled{Err: err}
	}
	state := &d.derived
	state.compiledMu.Lock()
	defer state.compiledMu.Unlock()
	last := state.compiled
	if last != nil && last.privacy != p {
		last = nil
	}
	if last != nil && time.Since(state.compiledAt) < recheckAfter {
		return last
	}
	defer func() { state.compiledAt = time.Now() }()
	sources := sourcesStamp(ctx, w.Lake, d.Project)
	// A mistake may also lie in a landed file, which no stamp covers.
	if last != nil && last.sources == sources && (last.Err == nil || time.Since(last.madeAt) < retryAfter) {
		return last
	}
	next := &Compiled{privacy: p, sources: sources}
	next.Checked, next.Err = w.check(ctx, func() *Definitions { return d })
	if errors.Is(next.Err, bucket.ErrUnreachable) && last != nil && last.Err == nil { // the files say what they did
		return last
	}
	if next.Err == nil {
		next.rules, next.Err = w.compiledRules(ctx, p.policy, next.Checked)
	}
	if next.Err == nil || next.Checked != nil && isOnlyInMetrics(next.Err) {
		next.Lineage = lineage.NewPublic(next.Checked.Lineage())
	}
	next.madeAt = time.Now()
	state.compiled = next
	return next
}

func isOnlyInMetrics(err error) bool {
	mistakes, ok := errors.AsType[project.Diagnostics](err)
	return ok && len(mistakes.Under("metrics")) == len(mistakes)
}

// SourcesStamp changes with every delivery that a run takes.
func (w *Workspace) SourcesStamp(ctx context.Context) string {
	return sourcesStamp(ctx, w.Lake, w.Definitions().Project)
}

func sourcesStamp(ctx context.Context, lake *catalog.Catalog, p *project.Project) string {
	var stamp strings.Builder
	for _, source := range p.Sources {
		tables := []string{source.BronzeTable(), source.QuarantineTable(), source.EventsTable()}
		for i, layer := range []catalog.Layer{catalog.Bronze, catalog.Quarantine, catalog.Silver} {
			if latest, err := lake.Table(layer, tables[i]).Latest(ctx); err == nil && latest.Exists() {
				fmt.Fprintln(&stamp, latest.Fingerprint())
			}
		}
	}
	return stamp.String()
}

// privacy changes with the project's files, and once more when a run has seen their marks.
func (w *Workspace) privacy(ctx context.Context, d *Definitions) (*privacy, error) {
	state := &d.derived
	state.privacyMu.Lock()
	defer state.privacyMu.Unlock()
	last, pause := state.privacy, recheckAfter
	if w.Lake.Remote() {
		pause = retryAfter
	}
	if last != nil && (!last.policy.AwaitsRun() || time.Since(state.privacyAt) < pause) {
		return last, nil
	}
	remembered, err := w.rememberedMarks(ctx)
	state.privacyAt = time.Now()
	if last != nil && (err != nil || last.policy.Follows(remembered)) {
		return last, nil // until a run has seen the marks, no less is withheld
	} else if err != nil {
		return nil, err
	}
	policy, err := w.policy(ctx, d, remembered)
	if err != nil {
		return nil, err
	}
	origins := func() *compile.Origins {
		if checked := w.compiled(ctx, d).Checked; checked != nil {
			return checked.Origins
		}
		return nil
	}
	state.privacy = &privacy{policy: policy, rules: baseRules(ctx, d.Project, policy, origins)}
	return state.privacy, nil
}

// rememberedMarks makes do with those that were last read while a bucket is out of reach, so that an edit of the project
// does not stop queries meanwhile.
func (w *Workspace) rememberedMarks(ctx context.Context) (pii.MarkHistory, error) {
	remembered, err := ops.ReadMarks(ctx, w.Lake)
	if err == nil {
		w.marks.Store(&remembered)
	} else if last := w.marks.Load(); last != nil && w.Lake.Remote() {
		return *last, nil
	}
	return remembered, err
}

// Policy says what is personal, by the project's files as they are now. They may have mistakes.
func (w *Workspace) Policy(ctx context.Context) (*pii.Policy, error) {
	p, err := w.privacy(ctx, w.Definitions())
	if err != nil {
		return nil, err
	}
	return p.policy, nil
}

func (w *Workspace) policy(ctx context.Context, d *Definitions, remembered pii.MarkHistory) (policy *pii.Policy, err error) {
	if d.Err != nil {
		return nil, d.Err
	}
	err = w.withLazySession(ctx, func(session func() (*engine.Session, error)) error {
		policy, err = w.compiler().Policy(ctx, d.Files, remembered, session)
		return err
	})
	return policy, err
}
