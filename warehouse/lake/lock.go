package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tarn/format/storage"
)

// ErrBusy means that another run, in this process or another, holds the lake's lock.
var ErrBusy = errors.New("another run is using this lake; try again when it has finished")

// Lock makes the caller the only one who may change the project's tables, or fails at once with ErrBusy. Readers take
// no lock.
//
// Writers take it through release.Lock, which also finishes an interrupted release.
func (l *Lake) Lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = l.store.Lock(ctx)
	if errors.Is(err, storage.ErrLocked) { // the store may add by whom
		return nil, fmt.Errorf("%w%s", ErrBusy, strings.TrimPrefix(err.Error(), storage.ErrLocked.Error()))
	} else if err != nil {
		return nil, fmt.Errorf("lock the lake: %w", err)
	}
	if err := l.markFormat(ctx); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
