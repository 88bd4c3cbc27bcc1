package rowstore_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"tarn/warehouse/rowstore"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// number is of any width, and sometimes the least or the greatest.
func number(random *rand.Rand, bits int) int64 {
	if bits == 64 && random.IntN(10) == 0 {
		return []int64{math.MinInt64, math.MaxInt64}[random.IntN(2)]
	}
	return int64(random.Uint64()>>(64-bits)) - 3
}

func writeIndex(t *testing.T, path string, keys []int64) {
	rows := make([]uint32, len(keys))
	for i := range rows {
		rows[i] = uint32(i)
	}
	check(t, rowstore.WriteIndex(path, slices.Clone(keys), rows))
}

func TestAnIndexFindsExactlyTheRowsOfItsKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "index")
	for bits := range 65 {
		random := rand.New(rand.NewPCG(uint64(bits), 0))
		keys := make([]int64, []int{0, 1, 256, 257, 3000}[random.IntN(5)])
		sought := map[int64]bool{number(random, bits): true}
		for i := range keys {
			keys[i] = number(random, bits)
			sought[keys[i]] = sought[keys[i]] || random.IntN(50) == 0
		}
		var want []uint32
		var ascending []int64
		for row, key := range keys {
			if sought[key] {
				want = append(want, uint32(row))
			}
		}
		for key, wanted := range sought {
			if wanted {
				ascending = append(ascending, key)
			}
		}
		slices.Sort(ascending)
		writeIndex(t, path, keys)
		if got, err := rowstore.Find(path, ascending, len(keys)); err != nil || !slices.Equal(got, want) {
			t.Errorf("keys of %d bits: found %v, %v; want %v", bits, got, err, want)
		}
		if got, _ := rowstore.Find(path, ascending, len(want)/2); len(want) > 0 && len(got) <= len(want)/2 {
			t.Errorf("keys of %d bits: %d of %d rows look like all of them", bits, len(got), len(want))
		}
	}
}

func noRows() []rowstore.Column { return []rowstore.Column{{}, {HasBytes: true}, {HasBytes: true}} }

// addRow gives the same row for the same seed and number.
func addRow(columns []rowstore.Column, seed int, row uint32) {
	random := rand.New(rand.NewPCG(uint64(seed), uint64(row)))
	for i := range columns {
		switch {
		case random.IntN(seed%4+1) == 0 && seed%5 > 0:
			columns[i].AddNull()
		case i == 0:
			columns[i].AddNumber(number(random, seed))
		case i == 1:
			columns[i].AddBytes(fmt.Append(nil, random.IntN(seed*10+1)))
		case random.IntN(3) == 0:
			id := fmt.Sprintf("%08x-abcd-0000-0000-%012x", random.Uint32(), row)
			columns[i].AddBytes([]byte([]string{id, id, strings.ToUpper(id), strings.Replace(id, "-", "_", 1)}[random.IntN(4)]))
		default:
			columns[i].AddBytes([]byte(strings.Repeat("é", random.IntN(seed*3+1))))
		}
	}
}

func writeCopy(path string, seed int, rows uint32, limit int64) error {
	columns, next := noRows(), uint32(0)
	return rowstore.WriteCopy(path, columns, limit, func() (bool, error) {
		for end := min(next+45, rows); next < end; next++ {
			addRow(columns, seed, next)
		}
		return next < rows, nil
	})
}

func TestACopyGivesBackItsRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy")
	for seed := range 65 {
		random, rows := rand.New(rand.NewPCG(uint64(seed), 1)), []uint32{1, 64, 65, 2000}[seed/4%4]
		check(t, writeCopy(path, seed, rows, math.MaxInt64))
		var sought []uint32
		got, want := noRows(), noRows()
		for row := range rows {
			if row == rows-1 || random.IntN(seed%7*10+1) == 0 {
				sought = append(sought, row)
				addRow(want, seed, row)
			}
		}
		if err := rowstore.Fetch(path, sought, got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: fetched %v, %v; want %v", seed, got, err, want)
		}
	}
	if err := writeCopy(path, 9, 2000, 1000); !errors.Is(err, rowstore.ErrTooLarge) {
		t.Errorf("a copy past its limit: %v", err)
	}
}

func TestADamagedFileIsNotBelievedOrKept(t *testing.T) {
	const rows = 3000
	keys, all := make([]int64, rows), make([]uint32, rows)
	for i := range keys {
		keys[i], all[i] = int64(i), uint32(i)
	}
	path, other := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	for kind, file := range map[string]struct {
		write func(path string)
		read  func() error
	}{
		"index": {
			func(path string) { writeIndex(t, path, keys) },
			func() error { _, err := rowstore.Find(path, keys, rows); return err },
		},
		"copy": {
			func(path string) { check(t, writeCopy(path, 9, rows, math.MaxInt64)) },
			func() error { return rowstore.Fetch(path, all, noRows()) },
		},
	} {
		file.write(other)
		for name, damage := range map[string]func([]byte) []byte{
			"emptied":           func([]byte) []byte { return nil },
			"cut short":         func(b []byte) []byte { return b[:len(b)/2] },
			"zeroed":            func(b []byte) []byte { return make([]byte, len(b)) },
			"a value changed":   func(b []byte) []byte { b[len(b)/2]++; return b },
			"an offset changed": func(b []byte) []byte { b[len(b)-40]++; return b },
			"the count changed": func(b []byte) []byte { b[len(b)-8]--; return b },
			"another file":      func([]byte) []byte { b, _ := os.ReadFile(other); return b },
		} {
			file.write(path)
			check(t, file.read())
			content, err := os.ReadFile(path)
			check(t, errors.Join(err, os.WriteFile(path, damage(content), 0o600)))
			if err := file.read(); !errors.Is(err, rowstore.ErrDamaged) {
				t.Errorf("%s, %s: %v", kind, name, err)
			}
			if _, err := os.Stat(path); err == nil {
				t.Errorf("%s, %s: it was kept", kind, name)
			}
		}
	}
}
