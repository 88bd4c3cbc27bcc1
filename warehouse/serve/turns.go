package serve

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrBusy means that the queue is full, or that a query's turn did not come within the timeout.
var ErrBusy = errors.New("the server is running as many queries as it may; try again shortly")

// spareTurns are beyond the limit, for a caller that has no turn. Work under way cannot be asked to give its turn back,
// so without one, a caller would either be kept from using them all, or could keep everyone else waiting.
const spareTurns = 1

// Turns shares out the right to do something among callers. One that is alone can use every turn and the whole queue.
// When there are several:
//
//   - A turn that comes free goes to the caller that has fewest, and among equals to each in rotation.
//   - A caller that has none may take the spare.
//   - When the queue is full, the caller with the most in it loses its last place to one with fewer.
type Turns struct {
	limit, places int
	timeout       time.Duration

	mu             sync.Mutex
	callers        map[string]*claims // those that hold a turn or wait for one
	taken, waiting int
	clock          int64 // counts arrivals, and turns given back
}

// claims are one caller's.
type claims struct {
	taken   int
	waiting []chan error // oldest first; each is sent nil when its turn comes, or ErrBusy
	since   int64        // when it arrived, or last gave a turn back
}

// NewTurns returns limit turns, for which so many may wait, each for up to timeout.
func NewTurns(limit, places int, timeout time.Duration) *Turns {
	return &Turns{limit: limit, places: places, timeout: timeout, callers: map[string]*claims{}}
}

// Take waits for a turn, which the caller must give back. It fails with ErrBusy, or with the cause of ctx.
func (t *Turns) Take(ctx context.Context, caller string) (giveBack func(), err error) {
	own, verdict := t.join(caller)
	if len(verdict) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, t.timeout, ErrBusy)
		defer cancel()
	}
	select {
	case err = <-verdict:
	case <-ctx.Done():
		t.withdraw(own, verdict, context.Cause(ctx))
		err = <-verdict
	}
	if err != nil {
		return nil, err
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.clock++
		t.taken--
		own.taken, own.since = own.taken-1, t.clock
		t.settle()
	}, nil
}

func (t *Turns) join(caller string) (*claims, chan error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.callers[caller]
	if own == nil {
		t.clock++
		own = &claims{since: t.clock}
		t.callers[caller] = own
	}
	verdict := make(chan error, 1)
	own.waiting = append(own.waiting, verdict)
	t.waiting++
	t.settle()
	if t.waiting > t.places {
		greediest := own
		for _, other := range t.callers {
			if cmp.Or(len(other.waiting)-len(greediest.waiting), other.taken-greediest.taken) > 0 {
				greediest = other
			}
		}
		t.decide(greediest, len(greediest.waiting)-1, ErrBusy)
		t.settle()
	}
	return own, verdict
}

// withdraw leaves the queue, unless there is a verdict already.
func (t *Turns) withdraw(own *claims, verdict chan error, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(own.waiting, verdict); at >= 0 {
		t.decide(own, at, why)
		t.settle()
	}
}

func (t *Turns) decide(c *claims, at int, verdict error) {
	c.waiting[at] <- verdict
	c.waiting = slices.Delete(c.waiting, at, at+1)
	t.waiting--
}

// settle gives out the turns that are free, and forgets the callers that have left.
func (t *Turns) settle() {
	for {
		var next *claims
		for name, c := range t.callers {
			switch {
			case len(c.waiting) == 0 && c.taken == 0:
				delete(t.callers, name)
			case len(c.waiting) == 0:
			case next == nil || cmp.Or(cmp.Compare(c.taken, next.taken), cmp.Compare(c.since, next.since)) < 0:
				next = c
			}
		}
		if next == nil || t.taken >= t.limit+spareTurns || t.taken >= t.limit && next.taken > 0 {
			return
		}
		t.taken++
		next.taken++
		t.decide(next, 0, nil)
	}
}

func (t *Turns) counts() (taken, waiting int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.taken, t.waiting
}
