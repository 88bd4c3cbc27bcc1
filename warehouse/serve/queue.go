package serve

import "context"

// A queue gives queries their turns. Downloads go at their client's pace, so they may take only half of the turns.
type queue struct{ running, downloading *Turns }

func newQueue(limits Limits) *queue {
	return &queue{
		running:     NewTurns(limits.Concurrency, limits.Queue, limits.Timeout),
		downloading: NewTurns(max(1, limits.Concurrency/2), limits.Queue, limits.Timeout),
	}
}

func (q *queue) enter(ctx context.Context, caller string, download bool) (leave func(), err error) {
	if !download {
		return q.running.Take(ctx, caller)
	}
	stopDownloading, err := q.downloading.Take(ctx, caller)
	if err != nil {
		return nil, err
	}
	stopRunning, err := q.running.Take(ctx, caller)
	if err != nil {
		stopDownloading()
		return nil, err
	}
	return func() { stopRunning(); stopDownloading() }, nil
}

func (q *queue) counts() (running, waiting int) {
	running, waiting = q.running.counts()
	_, downloads := q.downloading.counts()
	return running, waiting + downloads
}
