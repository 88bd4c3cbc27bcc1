package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"tarn/format"
	"tarn/warehouse/rowstore"
)

// indexedFrom is how many rows a file must have for scanning it to cost more than a lookup.
const indexedFrom = 50_000

// rowCacheVersion changes with the layout or the keys of the cached files.
const rowCacheVersion = 1

// A rowCache is the folder of large data files' indexes and copies. Each is made when it is first needed. Data files
// never change, so none can go out of date.
type rowCache struct {
	dir     string // there are none if it is empty
	minRows int64
	making  singleflight.Group // by path
}

func (c *rowCache) isLarge(file format.File) bool {
	return file.NumRecords() >= c.minRows
}

// covers reports whether a file can have an index and a copy.
func (c *rowCache) covers(file format.File) bool {
	return c.dir != "" && c.isLarge(file) && file.NumRecords() <= rowstore.MaxRows
}

// cachedName starts the name of everything that is cached of a data file.
func cachedName(snapshot *format.Snapshot, file format.File) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, rowCacheVersion, " ", contentID(snapshot, file))))
}

// path is where the index or the copy of some columns of a data file is.
func (c *rowCache) path(snapshot *format.Snapshot, file format.File, columns format.Schema, kind string) string {
	return filepath.Join(c.dir, cachedName(snapshot, file)+"-"+columnsDigest(columns)+"."+kind)
}

// read calls use, and again after write if the file was missing or damaged. It reports whether use succeeded. A scan
// does without a cached file whatever is wrong, and reports any fault of the data file itself.
func (c *rowCache) read(path string, use, write func() error) bool {
	err := use()
	if write != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, rowstore.ErrDamaged)) {
		_, err, _ = c.making.Do(path, func() (any, error) {
			if _, err := os.Stat(path); err == nil { // another session has just made it
				return nil, nil
			}
			return nil, write()
		})
		if err == nil {
			err = use()
		}
	}
	return err == nil
}

const unusedLife = 35 * 24 * time.Hour // outlasts the gap between monthly runs

// leastRoom is what the cache may take however small the tables are.
const leastRoom = 64 << 20

// PruneRowCache removes from an Options.IndexDir all that is not of a file of some tables, and what has long been unused.
// If the rest takes more room than those tables, as few more go as will do, and are not made again.
func PruneRowCache(dir string, tables []*format.Snapshot) {
	live := map[string]bool{}
	var room, taken int64
	for _, table := range tables {
		for _, file := range table.Files() {
			if name := cachedName(table, file); !live[name] {
				live[name], room = true, room+file.Size
			}
		}
	}
	var kept []fs.FileInfo
	entries, _ := os.ReadDir(dir) // whatever is left only takes room
	for _, entry := range entries {
		name, rest, _ := strings.Cut(entry.Name(), "-")
		isUnfinished := strings.Contains(rest, "-")
		if info, err := entry.Info(); err != nil || !live[name] || isUnfinished || time.Since(info.ModTime()) > unusedLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		} else {
			kept, taken = append(kept, info), taken+info.Size()
		}
	}
	slices.SortFunc(kept, func(a, b fs.FileInfo) int { return cmp.Compare(a.Size(), b.Size()) })
	for excess := taken - max(room, leastRoom); excess > 0; {
		at := slices.IndexFunc(kept, func(info fs.FileInfo) bool { return info.Size() >= excess })
		if at < 0 {
			at = len(kept) - 1
		}
		_ = rowstore.Decline(filepath.Join(dir, kept[at].Name()))
		excess -= kept[at].Size()
		kept = slices.Delete(kept, at, at+1)
	}
}
