package release

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/format"
	"tarn/warehouse/lake"
)

// concurrentCommits overlaps the waits for the disk.
const concurrentCommits = 16

// A Draft is a release that is yet to be published.
type Draft struct {
	RunID  string
	Kept   map[string]int64               // tables that stay at a committed version
	Staged map[string]*format.Transaction // tables that change
}

// Lock makes the caller the lake's only writer, and finishes any release that the last one left half done.
func Lock(ctx context.Context, l *lake.Lake) (unlock func(), err error) {
	if unlock, err = l.Lock(); err != nil {
		return nil, err
	}
	if err := RollForward(ctx, l); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Publish makes the draft the next release. The caller holds the Lock, and hands over the staged transactions: after
// an error the release may exist, so they must not be discarded.
func Publish(ctx context.Context, l *lake.Lake, draft Draft) (Release, error) {
	log, previous, err := readHead(ctx, l)
	if err != nil {
		return Release{}, err
	}
	next := head{Release: Release{Number: previous.Number + 1, Time: l.Now().UTC(), RunID: draft.RunID}}
	if next.Commits, err = prepare(ctx, draft.Staged); err != nil {
		return Release{}, err
	}
	next.Tables = map[string]int64{}
	for name, version := range draft.Kept {
		next.Tables[name] = version
	}
	for name, commit := range next.Commits {
		next.Tables[name] = commit.Version
	}
	if err := commitHead(ctx, log, next); err != nil {
		return Release{}, fmt.Errorf("publish release %d: %w", next.Number, err)
	}
	// The release exists now, so stopping would only leave work for the next run.
	return next.Release, commitTables(context.WithoutCancel(ctx), l, next)
}

func prepare(ctx context.Context, staged map[string]*format.Transaction) (map[string]format.Prepared, error) {
	commits := map[string]format.Prepared{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(concurrentCommits)
	for name, tx := range staged {
		group.Go(func() error {
			commit, err := tx.Prepare(ctx)
			if err != nil {
				return fmt.Errorf("prepare %s: %w", name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			commits[name] = commit
			return nil
		})
	}
	return commits, group.Wait()
}

func commitHead(ctx context.Context, log *format.Snapshot, next head) error {
	tables, err := json.Marshal(next.Tables)
	if err != nil {
		return err
	}
	domain, err := json.Marshal(next)
	if err != nil {
		return err
	}
	tx := log.Begin("RELEASE")
	defer tx.Discard(ctx)
	row := record{Number: next.Number, Time: next.Time, RunID: next.RunID, Tables: string(tables)}
	if err := lake.AppendRecords(ctx, tx, []record{row}); err != nil {
		return err
	}
	tx.SetDomain(headDomain, string(domain))
	_, err = tx.Commit(ctx)
	return err
}

// RollForward makes those table commits of the newest release that are missing. It needs no lock.
func RollForward(ctx context.Context, l *lake.Lake) error {
	_, newest, err := readHead(ctx, l)
	if err != nil {
		return err
	}
	return commitTables(ctx, l, newest)
}

func commitTables(ctx context.Context, l *lake.Lake, release head) error {
	var group errgroup.Group
	group.SetLimit(concurrentCommits)
	for name, commit := range release.Commits {
		group.Go(func() error {
			table := l.Table(lake.Gold, name)
			latest, err := table.Latest(ctx)
			// Past the release's version, its commit may have been cleaned out of the log.
			if err == nil && latest.Version() <= commit.Version {
				err = table.CommitPrepared(ctx, commit)
			}
			if err != nil {
				return fmt.Errorf("finish release %d in %s: %w", release.Number, name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
