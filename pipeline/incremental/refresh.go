package incremental

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/format"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// A Result is a staged refresh.
type Result struct {
	Strategy Strategy
	Reason   string              // quotes no value from the data
	Tx       *format.Transaction // nil if the table is unchanged; else it holds at least the new input versions

	RowsIn         int64  // of the inputs: all of them for a rebuild, else those that changed
	Added, Removed int64  // an updated row counts in both
	SchemaChanged  bool   // the table is new, or its columns have changed
	Delta          *Delta // nil if the table was written whole

	// FallbackCause is the error that turned an incremental refresh into a rebuild. The rebuild is right regardless.
	FallbackCause error
}

// ChangesRows reports whether a reader could tell the staged table from the one before.
func (r Result) ChangesRows() bool { return r.SchemaChanged || r.Added+r.Removed > 0 }

// Refresh stages what makes the target equal to the query's result. It uses the session's temporary names freely.
func (mv MaterializedView) Refresh(ctx context.Context, s *engine.Session) (Result, error) {
	decision, err := mv.Decide(ctx)
	if err != nil || decision.Strategy == Unchanged {
		return Result{Strategy: Unchanged, Reason: decision.Reason}, err
	}
	var result Result
	var abandoned error
	if decision.Strategy == Incremental {
		if result, err = mv.update(ctx, s, decision); err != nil {
			decision.Reason, abandoned = fallbackReason(decision.Reason, err)
			if decision.Reason == "" || ctx.Err() != nil {
				return Result{}, err
			}
		}
	}
	if result.Tx == nil {
		if result, err = mv.rebuild(ctx, s, decision.Reason); err != nil {
			return Result{}, err
		}
		result.FallbackCause = abandoned
	}
	return result, catalog.RefreshRecord.Stage(result.Tx, mv.record())
}

// fallbackReason describes the reason to rebuild after an incremental refresh has ended in err. There is none for a
// fault that a rebuild would meet too. unexpected is err, unless that is a plain fact about the query or its inputs.
func fallbackReason(changed string, err error) (reason string, unexpected error) {
	if unsupported, ok := errors.AsType[unsupportedError](err); ok {
		return changed + ", and " + unsupported.Error(), nil
	} else if unresolved, ok := errors.AsType[*sqltree.UnresolvedError](err); ok {
		return changed + ", and " + unresolved.Error(), nil
	} else if failure, ok := errors.AsType[*duckdb.Error](err); ok {
		// A probe may, say, cast a value in a row that the query itself filters out first.
		return fmt.Sprintf("%s, and computing just the change met an error (%s)", changed, failure.Kind), err
	}
	switch {
	case errors.Is(err, errMostChanged):
		return changed + " " + err.Error(), nil
	case errors.Is(err, errOutOfSync):
		return changed + ", and " + err.Error(), err
	case isUnreadable(err): // if the file is one that the inputs still have, the rebuild says so
		return changed + ", and a file that is needed to follow the change cannot be read", err
	}
	return "", err
}

// RebuildReason says why a change to some inputs would rebuild the table, or is empty text if it would not.
func (mv MaterializedView) RebuildReason(ctx context.Context, s *engine.Session, changed []string) (string, error) {
	if mv.Clock != nil && !mv.ReadsOnlyDate {
		return "it reads the clock", nil
	}
	_, err := mv.analyse(ctx, s, changed)
	if reason, unexpected := fallbackReason("", err); reason != "" && unexpected == nil {
		return err.Error(), nil
	}
	return "", err
}

func (mv MaterializedView) analyse(ctx context.Context, s *engine.Session, changed []string) (*node, error) {
	if mv.Engine != nil {
		return nil, unsupportedError(mv.Engine.String() + " as its engine")
	}
	query := mv.Query
	if query == nil {
		tree, err := s.Analyzer.Parse(ctx, mv.SQL)
		if err != nil {
			return nil, err
		}
		schemas := map[string]format.Schema{}
		for name, input := range mv.Inputs {
			schemas[name] = input.Snapshot.Schema()
		}
		if query, err = s.Analyzer.Resolve(ctx, tree, schemas); err != nil {
			return nil, err
		}
	}
	if unsupported := unsupportedFeature(query); unsupported != "" {
		return nil, unsupportedError(unsupported)
	}
	a := &analysis{inputs: mv.Inputs, changed: changed, nodes: map[*sqltree.Query]*node{}}
	root := a.node(query)
	if totals := a.totals(query); totals != nil && !slices.ContainsFunc(totals.sums(), mv.isFloat) {
		root.totals = totals
	}
	if unsupported := root.unsupportedPart(root.size); unsupported != "" {
		return nil, unsupportedError(unsupported)
	}
	return root, nil
}

// isFloat reports whether a column of the result is known to be a floating-point number.
func (mv MaterializedView) isFloat(column int) bool {
	schema := mv.Schema
	if schema == nil {
		schema = mv.Target.Schema()
	}
	return column < len(schema) && schema[column].Type.IsFloat()
}

// update is the incremental refresh.
func (mv MaterializedView) update(ctx context.Context, s *engine.Session, decision Decision) (Result, error) {
	snapshots := [2]map[string]*format.Snapshot{{}, {}}
	for name, input := range mv.Inputs {
		snapshots[before][name], snapshots[after][name] = input.Snapshot, input.Snapshot
		if old := decision.before[name]; old != nil {
			snapshots[before][name] = old
		}
	}
	root, err := mv.analyse(ctx, s, decision.Changed())
	if err != nil {
		return Result{}, err
	}
	if err := root.query.CheckColumns(len(mv.Target.Schema())); err != nil {
		return Result{}, err
	}
	p := &planner{
		sqlBuilder: newSQLBuilder(ctx, s, mv.SQL, snapshots), inputs: map[string]string{}, deltas: map[string]string{},
		appendOnly: map[string]bool{}, lowerBounds: map[*format.Snapshot][]format.Condition{},
		described: map[*sqltree.Query][]engine.Column{}, largeRelation: largeRelation,
	}
	if s.AsIfLarge() {
		p.largeRelation = 1
	}
	result := Result{Strategy: Incremental, Reason: decision.Reason, RowsIn: p.readInputs(mv.Inputs)}
	var terms []term
	switch {
	case mv.Window != nil:
		terms = p.withWindow(p.terms(root, mv), root, mv.Target, *mv.Window)
	case !s.AsIfLarge() && !mv.inPart && mv.isWholeQuicker(root, result.RowsIn):
		terms = p.termsOfWhole(mv)
	default:
		terms = p.terms(root, mv)
	}
	for i := range terms {
		terms[i].query = p.finish(terms[i].query)
	}
	if p.err != nil {
		return Result{}, p.err
	}
	tx := mv.Target.Begin("REFRESH")
	if len(terms) > 0 {
		d, err := net(ctx, s, mv.Target, terms...)
		if err == nil {
			err = d.apply(ctx, s, tx, mv.Key)
		}
		if err != nil {
			tx.Discard(ctx)
			return Result{}, err
		}
		result.Added, result.Removed, result.Delta = d.added, d.removed, &d.Delta
	}
	result.Tx = tx
	return result, nil
}
