package hashindex_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tarn/warehouse/hashindex"
)

func TestADamagedIndexFindsNothingAndIsNotKept(t *testing.T) {
	const rows = 5000
	random, hashes := rand.New(rand.NewPCG(1, 2)), make([]uint64, rows)
	for i := range hashes {
		hashes[i] = random.Uint64()
	}
	path, other := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	reversed := slices.Clone(hashes)
	slices.Reverse(reversed)
	if err := hashindex.Write(other, reversed); err != nil {
		t.Fatal(err)
	}
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":       func([]byte) []byte { return nil },
		"cut short":     func(b []byte) []byte { return b[:len(b)/2] },
		"zeroed":        func(b []byte) []byte { return make([]byte, len(b)) },
		"changed":       func(b []byte) []byte { b[len(b)/2]++; return b },
		"moved":         func(b []byte) []byte { copy(b, b[12:24]); return b },
		"another index": func([]byte) []byte { b, _ := os.ReadFile(other); return b },
	} {
		if err := hashindex.Write(path, hashes); err != nil {
			t.Fatal(err)
		}
		open, err := hashindex.Open(path, rows)
		if err != nil || open.Find(hashes).GetCardinality() != rows {
			t.Fatalf("a sound index: %v", err)
		}
		content, err := os.ReadFile(path)
		if err := errors.Join(err, os.WriteFile(path, damage(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		if later, err := hashindex.Open(path, rows); err == nil && (later == nil || later.Find(hashes) != nil) {
			t.Errorf("%s: it was believed", name)
		}
		if open.Find(hashes) != nil {
			t.Errorf("%s while open: it was believed", name)
		}
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s: it was kept", name)
		}
		open.Close()
	}
}
