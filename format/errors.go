package format

import (
	"errors"
	"fmt"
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
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; restore it from a copy of the table", e.File, e.Err)
}

func (e *CorruptError) Unwrap() error { return e.Err }

func (t *Table) corrupt(name string, err error) error {
	return &CorruptError{File: t.store.Location(name), Err: err}
}
