package pipeline

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"

	"tarn/pipeline/dag"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
)

// memoFile, in the cache, spares DuckDB from parsing and binding what has not changed.
const memoFile = "compiled.bin"

// A reading is the project's files and the memo, read in the background while DuckDB starts.
type reading struct {
	project func() (*project.Project, error)
	memo    func() *engine.Memo
}

func (w *Workspace) startReading() reading {
	r := w.newReading()
	go r.memo()
	go r.project() //nolint:errcheck // whoever needs the project calls it again
	return r
}

func (w *Workspace) newReading() reading {
	return reading{
		project: sync.OnceValues(func() (*project.Project, error) { return project.Load(w.Project.Dir) }),
		memo: sync.OnceValue(func() *engine.Memo {
			content, _ := os.ReadFile(w.cachePath(memoFile))
			return engine.ReadMemo(content, program())
		}),
	}
}

func (w *Workspace) saveMemo(memo *engine.Memo) {
	if content := memo.Save(program()); content != nil {
		w.writeCacheFile(memoFile, content)
	}
}

// jobsPerSession is how many jobs make another session worth its connection and its stand-ins.
const jobsPerSession = 32

// inSessions does a job for each name of a graph, after those that it needs, on s and on forks of it. It returns the
// jobs' diagnostics, and the first of their other errors.
func inSessions(
	ctx context.Context, s *engine.Session, needs dag.Graph, job func(s *engine.Session, name string) error,
) (mistakes project.Diagnostics, failure error) {
	idle := make(chan *engine.Session, min(runtime.GOMAXPROCS(0), 1+len(needs)/jobsPerSession))
	for idle <- s; len(idle) < cap(idle); {
		fork, err := s.Fork(ctx)
		if err != nil {
			return nil, err
		}
		defer fork.Close()
		idle <- fork
	}
	var mu sync.Mutex
	needs.Run(cap(idle), func(name string) {
		s := <-idle
		err := survive(func() error { return job(s, name) })
		idle <- s
		found, located := errors.AsType[project.Diagnostics](err)
		mu.Lock()
		defer mu.Unlock()
		if mistakes = append(mistakes, found...); !located {
			failure = cmp.Or(failure, err)
		}
	})
	return mistakes, cmp.Or(context.Cause(ctx), failure)
}

// parseAhead has DuckDB parse texts many at a time, which is quicker, and leaves the trees in the session's memo.
func parseAhead(ctx context.Context, s *engine.Session, texts []string) {
	var all sync.WaitGroup
	for part := range slices.Chunk(texts, max(jobsPerSession, 1+len(texts)/runtime.GOMAXPROCS(0))) {
		all.Go(func() { s.ParseAhead(ctx, part) })
	}
	all.Wait()
}
