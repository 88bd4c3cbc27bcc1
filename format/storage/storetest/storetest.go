// Package storetest breaks a store on purpose, to test what is built on it.
package storetest

import (
	"context"
	"errors"
	"path"
	"sync"

	"tarn/format/storage"
)

// ErrInjected is the error of an operation that a Faulty store fails.
var ErrInjected = errors.New("injected storage failure")

// Fault is the way in which an operation fails.
type Fault int

// The kinds of Fault.
const (
	// Refused fails one operation, which has no effect.
	Refused Fault = iota
	// Unacknowledged fails one operation after it has taken effect, as a timeout may.
	Unacknowledged
	// Crashed fails the operation and all that follow, as if the process had died there.
	Crashed
)

// Faults lists every kind of Fault.
var Faults = []Fault{Refused, Unacknowledged, Crashed}

// Faulty is a store that fails one chosen operation, and knows which files a power cut would lose.
type Faulty struct {
	storage.Store
	dir string // within the root
	*plan
}

// plan is shared by a Faulty and its Subs.
type plan struct {
	root  storage.Store
	fault Fault

	mu        sync.Mutex
	remaining int // operations before the one that fails; negative after it
	unsynced  map[string]bool
}

// FailAt returns a view of store whose nth operation, counting from 0, fails.
func FailAt(store storage.Store, n int, fault Fault) *Faulty {
	return &Faulty{Store: store, plan: &plan{root: store, fault: fault, remaining: n, unsynced: map[string]bool{}}}
}

// Fired reports whether the chosen operation was reached.
func (f *Faulty) Fired() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.remaining < 0
}

// CutPower deletes the files that were staged and never persisted.
func (f *Faulty) CutPower(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name := range f.unsynced {
		if err := f.root.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (f *Faulty) do(operation func() error) error {
	f.mu.Lock()
	chosen, past := f.remaining == 0, f.remaining < 0
	f.remaining--
	f.mu.Unlock()
	switch {
	case chosen && f.fault == Unacknowledged:
		_ = operation()
		return ErrInjected
	case chosen, past && f.fault == Crashed:
		return ErrInjected
	}
	return operation()
}

func get[T any](f *Faulty, operation func() (T, error)) (result T, err error) {
	if err = f.do(func() error { return nil }); err != nil {
		return result, err
	}
	return operation()
}

// Open implements storage.Store.
func (f *Faulty) Open(ctx context.Context, name string) (storage.File, error) {
	return get(f, func() (storage.File, error) { return f.Store.Open(ctx, name) })
}

// Stat implements storage.Store.
func (f *Faulty) Stat(ctx context.Context, name string) (storage.Info, error) {
	return get(f, func() (storage.Info, error) { return f.Store.Stat(ctx, name) })
}

// List implements storage.Store.
func (f *Faulty) List(ctx context.Context, dir, prefix string) ([]storage.Entry, error) {
	return get(f, func() ([]storage.Entry, error) { return f.Store.List(ctx, dir, prefix) })
}

// Fetch implements storage.Store.
func (f *Faulty) Fetch(ctx context.Context, names ...string) ([]string, func(), error) {
	if err := f.do(func() error { return nil }); err != nil {
		return nil, nil, err
	}
	return f.Store.Fetch(ctx, names...)
}

// PutIfAbsent implements storage.Store.
func (f *Faulty) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return f.do(func() error { return f.Store.PutIfAbsent(ctx, name, data) })
}

// Put implements storage.Store.
func (f *Faulty) Put(ctx context.Context, name string, data []byte) error {
	return f.do(func() error { return f.Store.Put(ctx, name, data) })
}

// Delete implements storage.Store.
func (f *Faulty) Delete(ctx context.Context, name string) error {
	return f.do(func() error { return f.Store.Delete(ctx, name) })
}

// StagePath implements storage.Store.
func (f *Faulty) StagePath(name string) (string, error) {
	return get(f, func() (string, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.unsynced[path.Join(f.dir, name)] = true
		return f.Store.StagePath(name)
	})
}

// Persist implements storage.Store.
func (f *Faulty) Persist(ctx context.Context, names ...string) error {
	return f.do(func() error {
		if err := f.Store.Persist(ctx, names...); err != nil {
			return err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, name := range names {
			delete(f.unsynced, path.Join(f.dir, name))
		}
		return nil
	})
}

// Sub implements storage.Store.
func (f *Faulty) Sub(dir string) storage.Store {
	return &Faulty{Store: f.Store.Sub(dir), dir: path.Join(f.dir, dir), plan: f.plan}
}
