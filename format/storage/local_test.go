package storage_test

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"sync"
	"testing"

	"tarn/format/storage"
)

func TestPutIfAbsentHasOneWinner(t *testing.T) {
	store := storage.Local(t.TempDir()).Sub("new/folder")
	errs := make([]error, 16)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = store.PutIfAbsent(t.Context(), "log/0", []byte(strconv.Itoa(i))) })
	}
	group.Wait()
	data, err := storage.ReadAll(t.Context(), store, "log/0")
	if err != nil {
		t.Fatal(err)
	}
	for i, err := range errs {
		if won := strconv.Itoa(i) == string(data); won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
			t.Errorf("writer %d got %v, and the file holds %s", i, err, data)
		}
	}
	if entries, err := store.List(t.Context(), "log", ""); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v: %v", entries, err)
	}
}

func TestListPutAndDelete(t *testing.T) {
	ctx, store := t.Context(), storage.Local(t.TempDir())
	for _, name := range []string{"d", "a", "c/inner", "b", "d"} {
		if err := store.Put(ctx, name, []byte(name)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(store.Delete(ctx, "b"), store.Delete(ctx, "b")); err != nil {
		t.Fatal(err)
	}
	if got, err := store.List(ctx, "", "c"); !slices.Equal(got, []storage.Entry{{Name: "c", IsDir: true}}) {
		t.Errorf("listed %v: %v", got, err)
	}
	if got, err := store.List(ctx, "absent", ""); len(got) != 0 || err != nil {
		t.Errorf("listed %v in a missing folder: %v", got, err)
	}
	if _, err := store.Open(ctx, "b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a deleted file: %v", err)
	}
	if store.Sub("c").Delete(ctx, "../a") == nil || store.Sub("c").Put(ctx, store.Location("a"), nil) == nil {
		t.Error("a store changed a file outside its root")
	}
}
