package serve

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrBusy means that the queue is full, or that a query's turn did not come within the timeout.
var ErrBusy = errors.New("the server is running as many queries as it may; try again shortly")

// A queue gives queries their turns, first come first served. Downloads go at their client's pace, so they may take
// only half of the turns.
type queue struct {
	running, downloading chan struct{}
	waiting              atomic.Int64
	limits               Limits
}

func newQueue(limits Limits) *queue {
	return &queue{
		running:     make(chan struct{}, limits.Concurrency),
		downloading: make(chan struct{}, max(1, limits.Concurrency/2)),
		limits:      limits,
	}
}

func (q *queue) enter(ctx context.Context, download bool) (leave func(), err error) {
	if !download {
		return q.take(ctx, q.running)
	}
	stopDownloading, err := q.take(ctx, q.downloading)
	if err != nil {
		return nil, err
	}
	stopRunning, err := q.take(ctx, q.running)
	if err != nil {
		stopDownloading()
		return nil, err
	}
	return func() { stopRunning(); stopDownloading() }, nil
}

func (q *queue) take(ctx context.Context, turns chan struct{}) (giveBack func(), err error) {
	giveBack = func() { <-turns }
	select {
	case turns <- struct{}{}:
		return giveBack, nil
	default:
	}
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > int64(q.limits.Queue) {
		return nil, ErrBusy
	}
	select {
	case turns <- struct{}{}:
		return giveBack, nil
	case <-time.After(q.limits.Timeout):
		return nil, ErrBusy
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
