package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run of the harness.
type bench struct {
	full         bool
	chosenEvents int // 0 leaves it to full
	repeat       int
	binary       string
	baselines    []string // of a pipeline

	name, dir   string // of the case that is running
	comparisons []comparison
}

// size picks a case's scale.
func (b *bench) size(quick, full int) int {
	if b.full {
		return full
	}
	return quick
}

// events is the size of a workload's history.
func (b *bench) events() int { return cmp.Or(b.chosenEvents, b.size(1_000_000, 10_000_000)) }

// shorterHistory is events, for a case that also builds ten times as many.
func (b *bench) shorterHistory() int { return cmp.Or(b.chosenEvents, b.size(200_000, 10_000_000)) }

// A candidate is one way of doing a job.
type candidate struct {
	name    string
	prepare func() error // before each timing, and not timed; may be nil
	run     func() (cost, error)
	target  *target // for its ratio to the first; may be nil
}

// cost is what one timing took. Only Wall is known of work that is not a process of its own.
type cost struct {
	Wall         time.Duration `json:"wallNs"`
	CPU          time.Duration `json:"cpuNs"`
	PeakBytes    int64         `json:"peakBytes"`
	WrittenBytes int64         `json:"writtenBytes"`
}

// process times a command from its start to its exit.
func process(command func() *exec.Cmd) func() (cost, error) {
	return func() (cost, error) {
		// On Linux a child's peak memory starts from its parent's, so the harness gives back what it can and resets its own.
		debug.FreeOSMemory()
		_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
		cmd, start := command(), time.Now()
		if _, err := output(cmd); err != nil {
			return cost{}, err
		}
		state := cmd.ProcessState
		spent := cost{Wall: time.Since(start), CPU: state.UserTime() + state.SystemTime()}
		if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
			spent.PeakBytes, spent.WrittenBytes = usage.Maxrss<<10, usage.Oublock*512
			if runtime.GOOS == "darwin" {
				spent.PeakBytes = usage.Maxrss
			}
		}
		return spent, nil
	}
}

// output runs a command and returns what it printed. A failure carries its output.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%.200s: %w\n%s%s", strings.Join(cmd.Args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// compare times the candidates in turn, so that a noisy moment touches them alike, and reports each one's medians
// beside those of the first.
func (b *bench) compare(operation string, candidates ...candidate) error {
	return b.compareTimes(b.repeat, operation, candidates...)
}

func (b *bench) compareTimes(repeat int, operation string, candidates ...candidate) error {
	results, err := measure(repeat, candidates)
	if err == nil {
		b.record(operation, results...)
	}
	return err
}

func measure(repeat int, candidates []candidate) ([]result, error) {
	costs := make([][]cost, len(candidates))
	for range repeat {
		for i, c := range candidates {
			if c.prepare != nil {
				if err := c.prepare(); err != nil {
					return nil, fmt.Errorf("prepare %s: %w", c.name, err)
				}
			}
			syscall.Sync() // nobody pays for flushing what another wrote
			spent, err := c.run()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			costs[i] = append(costs[i], spent)
		}
	}
	results := make([]result, len(candidates))
	for i, c := range candidates {
		results[i] = result{Name: c.name, cost: medianCost(costs[i]), Target: c.target}
	}
	return results, nil
}

func medianCost(costs []cost) cost {
	return cost{
		Wall:         median(costs, func(c cost) time.Duration { return c.Wall }),
		CPU:          median(costs, func(c cost) time.Duration { return c.CPU }),
		PeakBytes:    median(costs, func(c cost) int64 { return c.PeakBytes }),
		WrittenBytes: median(costs, func(c cost) int64 { return c.WrittenBytes }),
	}
}

func median[T cmp.Ordered](costs []cost, field func(cost) T) T {
	values := make([]T, len(costs))
	for i, c := range costs {
		values[i] = field(c)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
