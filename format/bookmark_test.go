package format_test

import (
	"errors"
	"os"
	"testing"

	"tarn/format"
)

func TestRevisitFindsOnlyVersionsThatLedHere(t *testing.T) {
	dir := t.TempDir()
	table := open(dir)
	first, lost, lostToo := appendIDs(t, table, 1), appendIDs(t, table, 2), appendIDs(t, table, 3)
	check(t, errors.Join(os.Remove(logFile(dir, 2, ".json")), os.Remove(logFile(dir, 1, ".json"))))
	second := appendIDs(t, table, 4)
	numbered := format.Bookmark{ID: first.ID(), Version: 0}
	for name, c := range map[string]struct {
		bookmark format.Bookmark
		rows     []int64
		err      error
	}{
		"itself":              {second.Bookmark(), []int64{1, 4}, nil},
		"an earlier version":  {first.Bookmark(), []int64{1}, nil},
		"only a number":       {numbered, []int64{1}, nil},
		"a number used again": {lost.Bookmark(), nil, format.ErrRewound},
		"a number to come":    {lostToo.Bookmark(), nil, format.ErrRewound},
		"another table":       {appendIDs(t, open(t.TempDir()), 1).Bookmark(), nil, format.ErrReplaced},
	} {
		found, err := second.Revisit(t.Context(), c.bookmark)
		if !errors.Is(err, c.err) {
			t.Errorf("%s: got the error %v, want %v", name, err, c.err)
		} else if err == nil {
			wantRows(t, found, c.rows...)
		}
	}
	if _, err := appendIDs(t, table, 5).Revisit(t.Context(), lost.Bookmark()); !errors.Is(err, format.ErrRewound) {
		t.Errorf("got the error %v for a number that the log has passed, want ErrRewound", err)
	}
}

func TestDiffOfALostCommitIgnoresTheCompactionsOfTheOtherHistory(t *testing.T) {
	dir := t.TempDir()
	table := open(dir)
	appendIDs(t, table, 1)
	lost := appendIDs(t, table, 2)
	check(t, os.Remove(logFile(dir, 1, ".json")))
	tx := appendIDs(t, table, 3).Begin("OPTIMIZE")
	check(t, compact(t.Context(), tx, tx.Base().Files()))
	checkDiff(t, lost, commit(t, tx))
}
