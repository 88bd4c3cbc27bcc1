package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/format"
)

// concurrentCommits overlaps the waits for the disk.
const concurrentCommits = 16

// A Draft is a release that is yet to be published.
type Draft struct {
	RunID     string
	Carried   []string                       // tables that stay as the release before has them
	Committed map[string]*format.Snapshot    // tables at a version that is in their logs
	Staged    map[string]*format.Transaction // tables that change
}

// Lock makes the caller the lake's only writer, and finishes any release that the last one left half done.
func (c *Catalog) Lock(ctx context.Context) (unlock func(), err error) {
	if unlock, err = c.LockUnfinished(ctx); err != nil {
		return nil, err
	}
	if err := c.FinishRelease(ctx); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// FinishRelease makes those table commits of the newest release that are missing. The caller holds the lake's lock.
// A table that is lost or damaged is left for a run to build again.
func (c *Catalog) FinishRelease(ctx context.Context) error {
	_, newest, err := c.readHead(ctx)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(concurrentCommits)
	missing := map[string]format.Prepared{}
	for name, commit := range newest.Commits {
		group.Go(func() error {
			made, err := isMade(ctx, c.Table(Gold, name), commit)
			if err == nil && !made {
				_, err = newest.Snapshot(ctx, c, name)
			}
			if made || IsUnreadable(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			missing[name] = commit
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	newest.Commits = missing
	_, err = c.finish(ctx, newest)
	return err
}

func isMade(ctx context.Context, table *format.Table, commit format.Prepared) (bool, error) {
	latest, err := table.Latest(ctx)
	if err != nil || latest.Version() < commit.Version {
		return false, err
	}
	displaced, err := table.Displaced(ctx, commit)
	return err == nil && !displaced, err
}

// Publish makes the draft the next release. The caller holds the Lock, and hands over the staged transactions: after
// an error the release may exist, so they must not be discarded. If it is known to, it is returned beside the error.
func (c *Catalog) Publish(ctx context.Context, draft Draft) (Release, error) {
	return c.publish(ctx, Release{RunID: draft.RunID}, draft)
}

func (c *Catalog) publish(ctx context.Context, release Release, draft Draft) (Release, error) {
	next := head{Release: release}
	log, previous, err := c.readHead(ctx)
	if err == nil && holdRecord.Exists(log) && release.Restores == 0 {
		err = errors.New("publishing is held by a rollback")
	}
	next.Tables, next.Fingerprints = map[string]int64{}, map[string]string{}
	for _, name := range draft.Carried {
		next.Tables[name] = previous.Tables[name]
		if fingerprint, ok := previous.Fingerprints[name]; ok {
			next.Fingerprints[name] = fingerprint
		}
	}
	for name, snapshot := range draft.Committed {
		next.Tables[name], next.Fingerprints[name] = snapshot.Version(), snapshot.Fingerprint()
	}
	if err == nil {
		err = next.prepare(ctx, draft.Staged)
	}
	if err != nil {
		for _, tx := range draft.Staged {
			tx.Discard(ctx)
		}
		return Release{}, err
	}
	next.Number, next.Time = previous.Number+1, c.Now().UTC().Truncate(time.Microsecond)
	// From here on, stopping would only leave an unknown outcome, or work for the next run.
	ctx = context.WithoutCancel(ctx)
	if err := commitHead(ctx, log, next); err != nil {
		if now, readErr := c.LatestRelease(ctx); readErr != nil || !now.is(next.Release) {
			return Release{}, fmt.Errorf("publish release %d: %w", next.Number, err)
		}
	}
	c.published.announce()
	return c.finish(ctx, next)
}

// is tells a release from a rival of the same number.
func (r Release) is(other Release) bool {
	return r.Number == other.Number && r.RunID == other.RunID && r.Time.Equal(other.Time)
}

// prepare makes staged transactions the head's commits, and their outcomes its versions.
func (h *head) prepare(ctx context.Context, staged map[string]*format.Transaction) error {
	h.Commits = map[string]format.Prepared{}
	h.commits, h.fingerprints = h.Commits, h.Fingerprints
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(concurrentCommits)
	for name, tx := range staged {
		group.Go(func() error {
			commit, err := tx.Prepare(ctx)
			var made *format.Snapshot
			if err == nil {
				made, err = tx.Base().Table().AsPrepared(ctx, commit)
			}
			if err != nil {
				return fmt.Errorf("prepare %s: %w", name, err)
			}
			fingerprint := made.Fingerprint()
			mu.Lock()
			defer mu.Unlock()
			h.Commits[name], h.Tables[name], h.Fingerprints[name] = commit, commit.Version, fingerprint
			return nil
		})
	}
	return group.Wait()
}

// row returns the head as a row of ReleasesTable.
func (h head) row() releaseRow {
	tables, _ := json.Marshal(h.Tables) // plain maps, which cannot fail
	fingerprints, _ := json.Marshal(h.Fingerprints)
	return releaseRow{
		Number: h.Number, Time: h.Time, RunID: h.RunID, Tables: string(tables), Fingerprints: string(fingerprints),
		Restores: h.Restores, By: h.By, Reason: h.Reason,
	}
}

func commitHead(ctx context.Context, log *format.Snapshot, next head) error {
	tx := log.Begin("RELEASE")
	defer tx.Discard(ctx)
	if err := AppendRows(ctx, tx, []releaseRow{next.row()}); err != nil {
		return err
	}
	if err := releaseRecord.Stage(tx, next); err != nil {
		return err
	}
	if next.Restores > 0 {
		hold := Hold{Restored: next.Restores, Since: next.Time, By: next.By, Reason: next.Reason}
		if err := holdRecord.Stage(tx, hold); err != nil {
			return err
		}
	}
	_, err := tx.Commit(ctx)
	return err
}

func (c *Catalog) commitTables(ctx context.Context, release head) error {
	var group errgroup.Group
	group.SetLimit(concurrentCommits)
	for name, commit := range release.Commits {
		group.Go(func() error {
			if err := c.Table(Gold, name).CommitPrepared(ctx, commit); err != nil {
				return fmt.Errorf("finish release %d in %s: %w", release.Number, name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
