package pipeline

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"tarn/pipeline/dag"
	"tarn/warehouse/engine"
)

// inSessions does a job for each name of a graph, after those that it needs, on s and on forks of it: so many in all.
// The first error ends it.
func inSessions(
	ctx context.Context, s *engine.Session, sessions int, needs dag.Graph,
	job func(s *engine.Session, name string) error,
) error {
	idle := make(chan *engine.Session, max(1, min(sessions, len(needs))))
	for idle <- s; len(idle) < cap(idle); {
		fork, err := s.Fork(ctx)
		if err != nil {
			return err
		}
		defer fork.Close()
		idle <- fork
	}
	going, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	needs.Run(cap(idle), func(name string) {
		s := <-idle
		defer func() { idle <- s }()
		if going.Err() == nil {
			if err := survive(func() error { return job(s, name) }); err != nil {
				stop(err)
			}
		}
	})
	return cmp.Or(context.Cause(ctx), context.Cause(going))
}

// largeTable is the number of rows from which DuckDB keeps every core busy with one table, and may need all the memory.
const largeTable = 1_000_000

// eachTable does a job for each of some tables, given with the rows that it reads, and returns the results in order.
// Small ones, which are mostly planning, go side by side; a large one goes alone.
func eachTable[Result any](
	ctx context.Context, s *engine.Session, names []string, rows func(name string) int64,
	job func(s *engine.Session, name string) (Result, error),
) ([]Result, error) {
	results, places, independent := make([]Result, len(names)), map[string]int{}, dag.Graph{}
	for i, name := range names {
		places[name], independent[name] = i, nil
	}
	var alone sync.RWMutex
	err := inSessions(ctx, s, runtime.GOMAXPROCS(0), independent, func(s *engine.Session, name string) (err error) {
		turn := alone.RLocker()
		if rows(name) >= largeTable {
			turn = &alone
		}
		turn.Lock()
		defer turn.Unlock()
		results[places[name]], err = job(s, name)
		return err
	})
	return results, err
}
