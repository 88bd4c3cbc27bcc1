package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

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
	if unlock, err = l.Lock(ctx); err != nil {
		return nil, err
	}
	_, newest, err := readHead(ctx, l)
	if err == nil {
		_, err = finish(ctx, l, newest)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// Publish makes the draft the next release. The caller holds the Lock, and hands over the staged transactions: after
// an error the release may exist, so they must not be discarded. If it is known to, it is returned beside the error.
func Publish(ctx context.Context, l *lake.Lake, draft Draft) (Release, error) {
	return publish(ctx, l, Release{RunID: draft.RunID}, draft)
}

func publish(ctx context.Context, l *lake.Lake, release Release, draft Draft) (Release, error) {
	next := head{Release: release}
	log, previous, err := readHead(ctx, l)
	if err == nil {
		if _, held := log.Domain(holdDomain); held && release.Restores == 0 {
			err = errors.New("publishing is held by a rollback")
		}
	}
	if err == nil {
		next.Commits, err = prepare(ctx, draft.Staged)
	}
	if err != nil {
		for _, tx := range draft.Staged {
			tx.Discard(ctx)
		}
		return Release{}, err
	}
	next.Number, next.Time, next.Tables = previous.Number+1, l.Now().UTC().Truncate(time.Microsecond), map[string]int64{}
	maps.Copy(next.Tables, draft.Kept)
	for name, commit := range next.Commits {
		next.Tables[name] = commit.Version
	}
	// From here on, stopping would only leave doubt, or work for the next run.
	ctx = context.WithoutCancel(ctx)
	if err := commitHead(ctx, log, next); err != nil {
		if now, readErr := Latest(ctx, l); readErr != nil || !now.is(next.Release) {
			return Release{}, fmt.Errorf("publish release %d: %w", next.Number, err)
		}
	}
	return finish(ctx, l, next)
}

// is tells a release from a rival of the same number.
func (r Release) is(other Release) bool {
	return r.Number == other.Number && r.RunID == other.RunID && r.Time.Equal(other.Time)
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

// encode returns the head's tables as its row has them, and all of it as the log does.
func (h head) encode() (tables, domain string, err error) {
	encodedTables, err := json.Marshal(h.Tables)
	if err != nil {
		return "", "", err
	}
	encodedHead, err := json.Marshal(h)
	return string(encodedTables), string(encodedHead), err
}

func commitHead(ctx context.Context, log *format.Snapshot, next head) error {
	tables, domain, err := next.encode()
	if err != nil {
		return err
	}
	tx := log.Begin("RELEASE")
	defer tx.Discard(ctx)
	row := record{
		Number: next.Number, Time: next.Time, RunID: next.RunID, Tables: tables,
		Restores: next.Restores, By: next.By, Reason: next.Reason,
	}
	if err := lake.AppendRecords(ctx, tx, []record{row}); err != nil {
		return err
	}
	tx.SetDomain(headDomain, domain)
	if next.Restores > 0 {
		hold, err := json.Marshal(Hold{Restored: next.Restores, Since: next.Time, By: next.By, Reason: next.Reason})
		if err != nil {
			return err
		}
		tx.SetDomain(holdDomain, string(hold))
	}
	_, err = tx.Commit(ctx)
	return err
}

// RollForward makes those table commits of the newest release that are missing. It needs no lock. The error is
// format.ErrConflict if another writer has taken the version of one, which the next Lock mends.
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
			if err := l.Table(lake.Gold, name).CommitPrepared(ctx, commit); err != nil {
				return fmt.Errorf("finish release %d in %s: %w", release.Number, name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
