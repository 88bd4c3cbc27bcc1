package lake

import (
	"errors"
	"fmt"

	"github.com/gofrs/flock"
)

// ErrBusy means that another run, in this process or another, holds the lake's lock.
var ErrBusy = errors.New("another run is using this lake; try again when it has finished")

// Lock makes the caller the only one who may change the project's tables, or fails at once with ErrBusy. Readers take
// no lock. The operating system frees it when its process ends, however that happens.
//
// Writers take it through release.Lock, which also finishes an interrupted release.
func (l *Lake) Lock() (unlock func(), err error) {
	path, err := l.store.StagePath(".lock")
	if err != nil {
		return nil, fmt.Errorf("lock the lake: %w", err)
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the lake: %w", err)
	} else if !locked {
		return nil, ErrBusy
	}
	return func() { _ = lock.Close() }, nil
}
