package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// Running is a run that has been started. It is safe for concurrent use.
type Running struct {
	began  time.Time // by the real clock, whatever the lake's
	cancel context.CancelFunc
	done   chan struct{}

	mu   sync.Mutex
	live ops.Run
	err  error
}

// Run is Start and Wait.
func (w *Workspace) Run(ctx context.Context, options RunOptions) (ops.Run, error) {
	running, err := w.Start(ctx, options)
	if err != nil {
		return ops.Run{}, err
	}
	return running.Wait()
}

// Start begins a run that brings every table up to date and, if the checks pass, publishes gold. It returns as soon as
// it has the lake's lock, or with lake.ErrBusy. The run stops when ctx is done.
func (w *Workspace) Start(ctx context.Context, options RunOptions) (*Running, error) {
	days, err := options.finish()
	if err != nil {
		return nil, err
	}
	began, now := time.Now(), w.Lake.Now().UTC().Truncate(time.Microsecond)
	// The Workspace may have been open for long. A mistake in tarn.yml is for the run to report.
	current := &Workspace{Project: w.Project, Lake: w.Lake, Engine: w.Engine}
	if p, err := project.LoadConfig(w.Project.Dir); err == nil {
		if current.Project = p; p.Lake != w.Project.Lake || p.DeletionVectors != w.Project.DeletionVectors {
			return nil, errors.New("lake or deletion_vectors has changed in tarn.yml; start Tarn again for that")
		}
	}
	// Even a run that fails at once has a notice to send.
	if unset := current.Project.File.Unset(project.ForNotifying); unset != nil && !options.DryRun {
		return nil, unset.Err()
	}
	unlock, err := release.Lock(ctx, w.Lake)
	if errors.Is(err, lake.ErrBusy) {
		if other, ok := w.readMarker(); ok {
			err = fmt.Errorf("%w (run %s, in process %d)", err, other.ID, other.Process)
		}
	}
	if err != nil {
		return nil, err
	}
	r := &run{Workspace: current, options: options, days: days, report: ops.Run{
		ID: now.Format(ops.IDTimeLayout) + uuid.NewString()[:6], Trigger: options.Trigger, Status: ops.Running,
		DryRun: options.DryRun, StartedAt: now, Tasks: []ops.Task{}, Checks: []quality.Result{},
	}}
	r.log = options.Logger.With("run", r.report.ID)
	r.running = &Running{began: began, done: make(chan struct{}), live: r.report}
	ctx, r.running.cancel = context.WithCancel(ctx)
	w.active.Store(r.running)
	go func() {
		defer close(r.running.done)
		defer r.running.cancel()
		err := r.execute(ctx)
		r.running.update(func(live *ops.Run) { *live, r.running.err = r.report, err })
		w.active.Store(nil)
		unlock()
	}()
	return r.running, nil
}

// ID is the run's.
func (r *Running) ID() string { return r.Report().ID }

// Report says how the run stands now.
func (r *Running) Report() ops.Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := r.live
	if report.Tasks = slices.Clone(report.Tasks); report.Status == ops.Running {
		report.DurationMs = time.Since(r.began).Milliseconds()
	}
	return report
}

// Cancel stops the run, which then records that it failed.
func (r *Running) Cancel() { r.cancel() }

// Wait returns the run's report when it has ended. What went wrong on the way is in there. An error means that no task
// began: project.Diagnostics, an *OptionError, or a fault.
func (r *Running) Wait() (ops.Run, error) {
	<-r.done
	return r.Report(), r.err
}

func (r *Running) update(change func(live *ops.Run)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.live)
}

// Active returns the run that was started through this Workspace and has not ended, or nil.
func (w *Workspace) Active() *Running { return w.active.Load() }

// Runs returns up to limit runs, newest first, without their tasks and checks. An active one is among them.
func (w *Workspace) Runs(ctx context.Context, limit int) ([]ops.Run, error) {
	active := w.Active()
	runs, err := ops.Runs(ctx, w.Lake, limit)
	if active == nil || err != nil || len(runs) > 0 && runs[0].ID == active.ID() {
		return runs, err
	}
	live := active.Report()
	live.Tasks, live.Checks = []ops.Task{}, []quality.Result{}
	return slices.Insert(runs, 0, live)[:min(len(runs)+1, max(limit, 0))], nil
}

// FindRun returns a run with its tasks and checks, or ops.ErrNoRun.
func (w *Workspace) FindRun(ctx context.Context, id string) (ops.Run, error) {
	if active := w.Active(); active != nil && active.ID() == id {
		return active.Report(), nil
	}
	return ops.FindRun(ctx, w.Lake, id)
}

// A marker is a file that says which run is under way. One that is found by the holder of the lock was left by a run
// that could not record its own end.
type marker struct {
	ID        string    `json:"id"`
	Trigger   string    `json:"trigger"`
	StartedAt time.Time `json:"startedAt"`
	Process   int       `json:"process"`
}

const markerFile = "running.json"

func (w *Workspace) readMarker() (m marker, ok bool) {
	ok = w.readCache(markerFile, &m)
	return m, ok
}

// The files in the cache folder are hints: without them a run does more work, or records less.
func (w *Workspace) cachePath(name string) string { return filepath.Join(w.Project.CacheDir(), name) }

func (w *Workspace) readCache(name string, into any) bool {
	content, err := os.ReadFile(w.cachePath(name))
	encoded, _, _ := bytes.Cut(content, []byte("\n"))
	return err == nil && bytes.Equal(content, withChecksum(encoded)) && json.Unmarshal(encoded, into) == nil
}

func (w *Workspace) writeCache(name string, value any) {
	if content, err := json.Marshal(value); err == nil {
		w.writeCacheFile(name, withChecksum(content))
	}
}

// withChecksum adds a line to one of JSON, which would parse as well with a digit changed.
func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.ChecksumIEEE(line))
}

func (w *Workspace) writeCacheFile(name string, content []byte) {
	if os.MkdirAll(w.Project.CacheDir(), 0o700) == nil {
		// A file system flushes a file that is truncated and written again, and spares a new one.
		w.removeCache(name)
		_ = os.WriteFile(w.cachePath(name), content, 0o600)
	}
}

func (w *Workspace) removeCache(name string) { _ = os.Remove(w.cachePath(name)) }
