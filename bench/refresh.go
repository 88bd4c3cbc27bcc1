package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// benchRefresh asks whether a refresh is ever slower than `run --full`, for changes of every size.
func benchRefresh(b *bench, w *workload) error {
	for _, events := range []int{10_000, b.events() / 10} {
		f, err := b.newFixture(w, fmt.Sprint(events), events)
		if err != nil {
			return err
		}
		if err := f.compareWithFull(withCommas(events) + " events"); err != nil {
			return err
		}
	}
	return nil
}

// benchRefreshModels is benchRefresh for 500 small models.
func benchRefreshModels(b *bench) error {
	f, err := b.newLargeProject("project", 10_000)
	if err != nil {
		return err
	}
	return f.compareWithFull("500 models")
}

// compareWithFull takes scattered batches of several sizes, each into a copy of the lake as it was first built. So every
// refresh is the first after a build, and pays for its indexes.
func (f *fixture) compareWithFull(what string) error {
	if _, err := f.tarnRun(nil).run(); err != nil {
		return err
	}
	built := f.project + "-built"
	if err := copyState(f.project, built); err != nil {
		return err
	}
	restore := func() error { return copyState(built, f.project) }
	full := candidate{name: "run --full", prepare: restore, run: process(f.tarn(f.project, "run", "--full"))}
	refresh := f.tarnRun(restore)
	refresh.target = atMost(1.1, 1)
	landed := 0
	for _, perThousand := range []int{1, 100, 500} {
		events := f.events * perThousand / 1000
		if err := f.deliver(scattered, events-landed); err != nil {
			return err
		}
		landed = events
		if err := f.compare(fmt.Sprintf("%s, %g%% more", what, float64(perThousand)/10), full, refresh); err != nil {
			return err
		}
	}
	return nil
}

// copyState replaces a project's lake and caches with those of another folder.
func copyState(from, to string) error {
	for _, name := range []string{"lake", ".tarn"} {
		if err := os.RemoveAll(filepath.Join(to, name)); err != nil {
			return err
		}
		if err := os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name))); err != nil {
			return err
		}
	}
	return nil
}
