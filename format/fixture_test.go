package format_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	parquetgo "github.com/parquet-go/parquet-go"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/format/storage"
)

// The tests' tables have one column of numbers. The functions here play the engine's part.

type record struct {
	ID int64 `parquet:"id"`
}

func column(name string, kind format.Kind) format.Field {
	return format.Field{Name: name, Type: format.Type{Kind: kind}, Nullable: true}
}

var idSchema = format.Schema{column("id", format.Long)}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t failer, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func open(dir string) *format.Table {
	return format.NewTable(storage.Local(dir), parquet.Format{}, format.Options{})
}

// clock is a time that tests move.
type clock struct{ now time.Time }

func (c *clock) open(dir string) *format.Table {
	return format.NewTable(storage.Local(dir), parquet.Format{}, format.Options{Now: func() time.Time { return c.now }})
}

func latest(t failer, table *format.Table) *format.Snapshot {
	t.Helper()
	s, err := table.Latest(t.Context())
	check(t, err)
	return s
}

func commit(t failer, tx *format.Transaction) *format.Snapshot {
	t.Helper()
	s, err := tx.Commit(t.Context())
	check(t, err)
	return s
}

// stage writes a data file for tx, and gives a new table its schema.
func stage(ctx context.Context, tx *format.Transaction, ids ...int64) (format.File, error) {
	if tx.Schema() == nil {
		if err := tx.SetSchema(idSchema, nil); err != nil {
			return format.File{}, err
		}
	}
	table, name := tx.Base().Table(), tx.NewFileName(nil)
	path, err := table.Store().StagePath(name)
	if err != nil {
		return format.File{}, err
	}
	records := make([]record, len(ids))
	for i, id := range ids {
		records[i].ID = id
	}
	if err := parquetgo.WriteFile(path, records); err != nil {
		return format.File{}, err
	}
	return tx.DescribeFile(ctx, name, nil)
}

func add(t failer, tx *format.Transaction, ids ...int64) *format.Transaction {
	t.Helper()
	file, err := stage(t.Context(), tx, ids...)
	check(t, err)
	tx.AddFile(file)
	return tx
}

func appendIDs(t failer, table *format.Table, ids ...int64) *format.Snapshot {
	t.Helper()
	return commit(t, add(t, latest(t, table).Begin("WRITE"), ids...))
}

func deleteAt(t failer, tx *format.Transaction, file int, positions ...uint64) *format.Transaction {
	t.Helper()
	check(t, tx.DeleteRows(t.Context(), tx.Base().Files()[file], roaring64.BitmapOf(positions...)))
	return tx
}

// readPart returns some rows of a file, with their positions.
func readPart(ctx context.Context, s *format.Snapshot, part format.FileRows) (ids []int64, at []uint64, err error) {
	data, err := storage.ReadAll(ctx, s.Table().Store(), part.File.Name())
	if err != nil {
		return nil, nil, err
	}
	records, err := parquetgo.Read[record](bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, nil, err
	}
	deleted, err := s.DeletedRows(ctx, part.File)
	for i, r := range records {
		if row := uint64(i); part.Rows != nil && part.Rows.Contains(row) ||
			part.Rows == nil && (deleted == nil || !deleted.Contains(row)) {
			ids, at = append(ids, r.ID), append(at, row)
		}
	}
	return ids, at, err
}

func readFiles(ctx context.Context, s *format.Snapshot, files []format.File) ([]int64, error) {
	var all []int64
	for _, file := range files {
		ids, _, err := readPart(ctx, s, format.FileRows{File: file})
		if err != nil {
			return nil, err
		}
		all = append(all, ids...)
	}
	return all, nil
}

func rows(t failer, s *format.Snapshot) []int64 {
	t.Helper()
	ids, err := readFiles(t.Context(), s, s.Files())
	check(t, err)
	return ids
}

func wantRows(t failer, s *format.Snapshot, want ...int64) {
	t.Helper()
	if got := rows(t, s); !slices.Equal(got, want) || s.NumRows() != int64(len(want)) {
		t.Fatalf("version %d has the rows %v and counts %d, want %v", s.Version(), got, s.NumRows(), want)
	}
}

// compact merges files into one.
func compact(ctx context.Context, tx *format.Transaction, files []format.File) error {
	ids, err := readFiles(ctx, tx.Base(), files)
	if err != nil {
		return err
	}
	merged, err := stage(ctx, tx, ids...)
	if err == nil {
		tx.Rearrange(files, merged)
	}
	return err
}

func logFile(dir string, version int, suffix string) string {
	return filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d%s", version, suffix))
}

// writeCommit puts a commit in a log as another writer might.
func writeCommit(t failer, dir string, version int, lines ...string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Join(dir, "_delta_log"), 0o777))
	check(t, os.WriteFile(logFile(dir, version, ".json"), []byte(strings.Join(lines, "\n")), 0o666))
}

func copyTable(t testing.TB, dir string) string {
	t.Helper()
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func upTo(n int64) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
	}
	return ids
}
