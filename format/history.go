package format

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const engineName = "Tarn"

// commitInfo is what we write in a commitInfo action, and what we look for in those of others.
type commitInfo struct {
	Checksum          uint32         `json:"tarnChecksum"`        // first, so that finding it needs no parsing
	Table             string         `json:"tarnTable,omitempty"` // in a lake, the ID of the table it was made for
	Timestamp         int64          `json:"timestamp"`
	InCommitTimestamp int64          `json:"inCommitTimestamp,omitempty"`
	Operation         string         `json:"operation"`
	Parameters        map[string]any `json:"operationParameters"`
	Metrics           map[string]any `json:"operationMetrics,omitempty"`
	ReadVersion       *int64         `json:"readVersion,omitempty"`
	IsBlindAppend     bool           `json:"isBlindAppend"`
	EngineInfo        string         `json:"engineInfo"`
	TxnID             string         `json:"txnId"` // makes a commit's bytes unlike any other's
}

// info returns as much of the commit's commitInfo as has the expected shape: it may hold any JSON.
func (c commit) info() commitInfo {
	var info commitInfo
	if i := slices.IndexFunc(c.actions, func(a Action) bool { return a.CommitInfo != nil }); i >= 0 {
		decoder := json.NewDecoder(bytes.NewReader(c.actions[i].CommitInfo))
		decoder.UseNumber()
		_ = decoder.Decode(&info)
	}
	return info
}

// Commit is an entry of a table's history.
type Commit struct {
	Version int64 `json:"version"`
	// Time is what the commit itself records, which copying a table does not change; failing that, its file's time.
	Time         time.Time      `json:"timestamp"`
	Operation    string         `json:"operation"`
	Parameters   map[string]any `json:"parameters,omitempty"`
	Metrics      map[string]any `json:"metrics,omitempty"`
	Engine       string         `json:"engine,omitempty"`
	FilesAdded   int            `json:"filesAdded"`
	FilesRemoved int            `json:"filesRemoved"`
}

// History returns up to limit of the commits that the log still holds, newest first. A limit of 0 means all.
func (t *Table) History(ctx context.Context, limit int) ([]Commit, error) {
	var history []Commit
	err := t.walkHistory(ctx, func(c Commit) bool {
		history = append(history, c)
		return len(history) != limit
	})
	return history, err
}

// AsOf returns the newest version that was committed at or before when, or ErrNoVersion.
func (t *Table) AsOf(ctx context.Context, when time.Time) (*Snapshot, error) {
	var reached *Commit
	err := t.walkHistory(ctx, func(c Commit) bool {
		reached = &c
		return c.Time.After(when)
	})
	switch {
	case err != nil:
		return nil, err
	case reached == nil:
		return nil, fmt.Errorf("%s: %w: the table has no commits", t, ErrNoVersion)
	case reached.Time.After(when):
		return nil, fmt.Errorf("%s: %w as of %s: the oldest, %d, is of %s", t, ErrNoVersion,
			when.UTC().Format(time.RFC3339Nano), reached.Version, reached.Time.Format(time.RFC3339Nano))
	}
	return t.At(ctx, reached.Version)
}

// walkHistory visits commits, newest first, until visit returns false.
func (t *Table) walkHistory(ctx context.Context, visit func(Commit) bool) error {
	log, err := t.listLog(ctx)
	if err != nil {
		return err
	}
	for _, version := range slices.Backward(log.commits) {
		entry, err := t.describeCommit(ctx, version)
		if err != nil || !visit(entry) {
			return err
		}
	}
	return nil
}

func (t *Table) describeCommit(ctx context.Context, version int64) (Commit, error) {
	c, err := t.readCommit(ctx, version)
	if err != nil {
		return Commit{}, err
	}
	info := c.info()
	entry := Commit{
		Version: version, Operation: info.Operation, Parameters: info.Parameters, Metrics: info.Metrics,
		Engine: info.EngineInfo,
	}
	switch {
	case info.InCommitTimestamp != 0:
		entry.Time = time.UnixMilli(info.InCommitTimestamp).UTC()
	case info.Timestamp != 0:
		entry.Time = time.UnixMilli(info.Timestamp).UTC()
	default:
		file, err := t.store.Stat(ctx, commitName(version))
		if err != nil {
			return Commit{}, err
		}
		entry.Time = file.ModTime.Truncate(time.Millisecond).UTC()
	}
	for _, action := range c.actions {
		if action.Add != nil {
			entry.FilesAdded++
		} else if action.Remove != nil {
			entry.FilesRemoved++
		}
	}
	return entry, nil
}
