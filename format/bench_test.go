package format_test

import (
	"strconv"
	"strings"
	"testing"
)

func BenchmarkOpenSmallTable(b *testing.B) {
	dir := b.TempDir()
	table := open(dir)
	for id := range int64(15) {
		tx := add(b, latest(b, table).Begin("WRITE"), id)
		tx.SetDomain("progress", tx.NewFileName(nil))
		commit(b, tx)
	}
	for b.Loop() {
		latest(b, open(dir))
	}
}

func BenchmarkSmallCommit(b *testing.B) {
	table := open(b.TempDir())
	s := appendIDs(b, table, 1)
	for b.Loop() {
		tx := s.Begin("WRITE")
		tx.SetAppVersion("app", s.Version())
		s = commit(b, tx)
	}
}

func BenchmarkOpenTableOfManyDomains(b *testing.B) {
	dir := b.TempDir()
	tx := appendIDs(b, open(dir), 1).Begin("WRITE")
	for i := range 10_000 {
		tx.SetDomain(strconv.Itoa(i), strings.Repeat("x", 300))
	}
	check(b, commit(b, tx).Table().Checkpoint(b.Context()))
	for b.Loop() {
		latest(b, open(dir))
	}
}
