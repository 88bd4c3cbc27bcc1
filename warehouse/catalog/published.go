package catalog

import (
	"sync"
	"time"
)

// publishing tells a reader in the writer's own process of each release, so that it need not wait for its next poll.
type publishing struct {
	mu   sync.Mutex
	last time.Time
	next chan struct{} // nil until someone waits
}

func (p *publishing) announce() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = time.Now()
	if p.next != nil {
		close(p.next)
		p.next = nil
	}
}

// Published says when, by the real clock, a release was last published through this very Catalog. next is closed
// when another has passed its commit point.
func (c *Catalog) Published() (last time.Time, next <-chan struct{}) {
	p := &c.published
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == nil {
		p.next = make(chan struct{})
	}
	return p.last, p.next
}
