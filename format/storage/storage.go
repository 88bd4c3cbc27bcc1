// Package storage is the seam between tables and the place that keeps their files. It offers put-if-absent, on which
// commits rest, and no rename, which object stores lack.
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// Store is a tree of files. Names are relative to its root and use forward slashes; the methods that only read also
// take an absolute name, as a log may hold. A missing file is an error that matches fs.ErrNotExist. A Store is safe
// for concurrent use.
type Store interface {
	Open(ctx context.Context, name string) (File, error)
	Stat(ctx context.Context, name string) (Info, error)
	// List returns the files and folders directly in dir whose names sort after the given one, in order. The root is
	// "", and a missing folder is empty.
	List(ctx context.Context, dir, after string) ([]Entry, error)

	// PutIfAbsent publishes all of data or none, durably before it returns nil. If name is taken, it changes nothing
	// and the error matches fs.ErrExist. After any other error the file may or may not be there.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Put is PutIfAbsent, but replaces what is there.
	Put(ctx context.Context, name string, data []byte) error
	// Delete removes a file or an empty folder. One that is already gone is no error.
	Delete(ctx context.Context, name string) error

	// LocalPath is where an engine reads name.
	LocalPath(ctx context.Context, name string) (string, error)
	// StagePath is where an engine writes name; its folder exists. The file can be read through the Store at once,
	// but may be lost in a crash until Persist has returned.
	StagePath(name string) (string, error)
	// Persist makes staged files durable.
	Persist(ctx context.Context, names ...string) error

	// Sub is the store rooted at dir.
	Sub(dir string) Store
	// Location is name as a person would look for it, for messages.
	Location(name string) string
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Entry is one item of a listing. It has no size or time, which would cost a call each on a local disk.
type Entry struct {
	Name  string // within its folder
	IsDir bool
}

// Info describes a file.
type Info struct {
	Size    int64
	ModTime time.Time
}

// ReadAll returns the whole of a file.
func ReadAll(ctx context.Context, store Store, name string) ([]byte, error) {
	file, err := store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, file.Size())
	if n, err := file.ReadAt(data, 0); err != nil && (n < len(data) || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	return data, nil
}
