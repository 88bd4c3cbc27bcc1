package pipeline

import (
	"context"
	"os"
	"sync"
	"time"

	"tarn/pipeline/project"
	"tarn/warehouse/cache"
	"tarn/warehouse/engine"
)

// DuckDB holds on to memory that a run has used, and to the footers of all the files that it has read. Only closing it
// gives that back. So an engine is closed after idleLimit without work, and is not used again after ageLimit.
const idleLimit, ageLimit = time.Minute, 10 * time.Minute

// engineSettings are what an engine takes from tarn.yml.
type engineSettings struct {
	timeZone, memory string
	threads          int
	cache            cache.Dir
}

func engineSettingsOf(p *project.Project) engineSettings {
	return engineSettings{p.Timezone, p.Limits.Memory, p.Limits.Threads, p.CacheDir()}
}

func (s engineSettings) options() engine.Options {
	options := engine.Options{
		TimeZone: s.timeZone, MemoryLimit: s.memory, Threads: s.threads, MaskKey: os.Getenv(engine.MaskKeyVariable),
	}
	// DuckDB makes the spill folder when it needs it, but does not make its parent.
	if s.cache.Create() {
		options.SpillDir, options.IndexDir = s.cache.NewSpillPath(), s.cache.Path(cache.Indexes)
	} else {
		options.SpillDir = cache.Dir(os.TempDir()).NewSpillPath()
	}
	return options
}

// An enginePool keeps a DuckDB from one piece of work to the next, so that it need not start again. Work that overlaps
// gets an engine each: on one they would share a memory limit, and a reader's diff could fail a run.
type enginePool struct {
	mu   sync.Mutex
	idle *pooledEngine // nil while there is none
}

type pooledEngine struct {
	*engine.Engine
	settings engineSettings
	openedAt time.Time
	expiry   *time.Timer // while it is idle
}

// acquire returns an engine with the given settings, which nobody else uses until the caller releases it.
func (p *enginePool) acquire(ctx context.Context, settings engineSettings) (*pooledEngine, error) {
	if idle := p.swap(nil); idle != nil {
		if idle.settings == settings && time.Since(idle.openedAt) < ageLimit && idle.IsUsable() {
			return idle, nil
		}
		idle.Close()
	}
	options := settings.options()
	options.StartSmall = true
	e, err := engine.Open(context.WithoutCancel(ctx), options)
	if err != nil {
		return nil, err
	}
	return &pooledEngine{Engine: e, settings: settings, openedAt: time.Now()}, nil
}

// release comes after the engine's scope has been closed.
func (p *enginePool) release(e *pooledEngine) {
	if e.HasSpilled() { // a process that ends now must not leave that behind
		e.Close()
		return
	}
	if replaced := p.swap(e); replaced != nil {
		replaced.Close()
	}
}

// swap makes next, which may be nil, the idle engine. The caller owns the one that was.
func (p *enginePool) swap(next *pooledEngine) *pooledEngine {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.idle
	if last != nil {
		last.expiry.Stop()
	}
	if next != nil {
		next.expiry = time.AfterFunc(idleLimit, func() { p.expire(next) })
	}
	p.idle = next
	return last
}

func (p *enginePool) expire(idle *pooledEngine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == idle {
		p.idle = nil
		idle.Close()
	}
}

// openScope starts a piece of work whose clock stands at now. Work that may read what is not a table gets all
// threads at once, as the engine cannot tell when that needs them.
func (p *enginePool) openScope(
	ctx context.Context, config *project.Project, now time.Time, startsSmall bool,
) (_ *engine.Scope, closeScope func(), _ error) {
	e, err := p.acquire(ctx, engineSettingsOf(config))
	if err != nil {
		return nil, nil, err
	}
	scope := e.NewScope(now)
	closeScope = func() {
		_ = scope.Close() // if the engine has failed, the next acquire replaces it
		p.release(e)
	}
	if !startsSmall {
		if err := e.UseAllThreads(ctx); err != nil {
			closeScope()
			return nil, nil, err
		}
	}
	return scope, closeScope, nil
}
