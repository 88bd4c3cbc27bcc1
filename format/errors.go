package format

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
)

var (
	// ErrConflict means that another writer changed what a transaction relied on. Nothing was committed, and the work
	// may be done again on a new snapshot.
	ErrConflict = errors.New("conflict with another writer")
	// ErrNoVersion means that a table does not have, or no longer has, the version asked for.
	ErrNoVersion = errors.New("no such version")
	// ErrUnsupported means that a table relies on a feature of the protocol that this package cannot honour.
	ErrUnsupported = errors.New("unsupported table feature")
)

// CorruptError reports a file of a table that is damaged or missing.
type CorruptError struct {
	File string
	Err  error

	remedy string
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; %s", e.File, e.Err, cmp.Or(e.remedy, "restore it from a copy of the table"))
}

func (e *CorruptError) Unwrap() error { return e.Err }

// IsCorrupt reports whether err is, or wraps, a CorruptError.
func IsCorrupt(err error) bool {
	_, corrupt := errors.AsType[*CorruptError](err)
	return corrupt
}

// Corrupt is the error for one of the table's files that is damaged.
func (t *Table) Corrupt(name string, err error) error {
	return &CorruptError{File: t.store.Location(name), Err: err, remedy: t.options.Remedy}
}

// missingFile is the cause of a CorruptError for a file that is not there. It matches fs.ErrNotExist.
type missingFile struct{}

func (missingFile) Error() string        { return "it is missing, having been vacuumed or lost" }
func (missingFile) Is(target error) bool { return target == fs.ErrNotExist }

// Missing is the error for a file that the table's log names and its folder lacks.
func (t *Table) Missing(name string) error { return t.Corrupt(name, missingFile{}) }
