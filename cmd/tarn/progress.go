package main

import (
	"os"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"tarn/pipeline/ops"
)

// progress shows the tasks that are running, a line each, and leaves nothing behind. Off a terminal it shows nothing.
type progress struct {
	display *mpb.Progress
	mu      sync.Mutex
	running map[string]*mpb.Bar
}

func startProgress() *progress {
	p := &progress{running: map[string]*mpb.Bar{}}
	if isTerminal(os.Stderr) {
		p.display = mpb.New(mpb.WithOutput(os.Stderr))
	}
	return p
}

func (p *progress) observe(task ops.Task) {
	if p.display == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if line, shown := p.running[task.Name]; shown {
		line.Abort(true)
		delete(p.running, task.Name)
	}
	if task.Status == ops.Running {
		p.running[task.Name] = p.display.AddSpinner(0, mpb.BarWidth(1), mpb.BarFillerTrim(),
			mpb.AppendDecorators(decor.Name(" "+task.Name+" "), decor.Elapsed(decor.ET_STYLE_GO)))
	}
}

func (p *progress) stop() {
	if p.display != nil {
		for _, line := range p.running {
			line.Abort(true)
		}
		p.display.Wait()
	}
}
