package incremental

import (
	"context"
	"encoding/json"

	"tarn/format"
	"tarn/warehouse/engine"
)

// A Result is a staged refresh.
type Result struct {
	Strategy Strategy
	Reason   string
	Tx       *format.Transaction // nil if the table is unchanged; else it holds at least the new input versions

	RowsIn         int64  // of the inputs: all of them for a rebuild, else those that changed
	Added, Removed int64  // an updated row counts in both
	Reshaped       bool   // the table is new, or its columns have changed
	Delta          *Delta // nil if the table was written whole
}

// ChangesRows reports whether a reader could tell the staged table from the one before.
func (r Result) ChangesRows() bool { return r.Reshaped || r.Added+r.Removed > 0 }

// Refresh stages what makes the target equal to the query's result. It uses the session's temporary names freely.
func (j Job) Refresh(ctx context.Context, s *engine.Session) (Result, error) {
	decision, err := j.Decide(ctx)
	if err != nil || decision.Strategy == Unchanged {
		return Result{Strategy: Unchanged, Reason: decision.Reason}, err
	}
	result, err := j.rebuild(ctx, s, decision.Reason)
	if err != nil {
		return Result{}, err
	}
	encoded, err := json.Marshal(j.state())
	result.Tx.SetDomain(stateDomain, string(encoded))
	return result, err
}
