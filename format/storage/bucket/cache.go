package bucket

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// A cache is a folder that any number of processes share:
//
//	files/ID          whole copies of the bucket's files, of which the least recently used are evicted
//	usage             about how many bytes those have
//	work/PROCESS/     one process's own: what it has staged, and a hard link to each file that it is using
//	work/PROCESS.lock held while that process lives; the next to start clears up after one that does not
//	claims/ID         the claim that this machine last made to a lake's lock
//
// An engine reads only the links, so eviction, by whatever process, takes nothing from under it.
type cache struct {
	dir   func() string
	limit int64

	mu    sync.Mutex
	work  string       // empty until it is needed
	alive *flock.Flock // of work
	pins  map[object]*pin
}

// An object is one state of a file in a bucket.
type object struct {
	url string
	tag string // empty if the file has but one state
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

var plainEnd = regexp.MustCompile(`[\w.-]{0,100}$`)

// id ends like the file's name, for the sake of an engine's messages.
func (o object) id() string {
	return digest(o.url+"\x00"+o.tag) + "-" + plainEnd.FindString(path.Base(o.url))
}

type pin struct {
	users   int // guarded by the cache
	filling sync.Mutex
	path    string
}

func newCache(options Cache) *cache {
	return &cache{
		limit: cmp.Or(options.Size, DefaultCacheSize), pins: map[object]*pin{},
		dir: sync.OnceValue(func() string { return writableDir(options.Dir) }),
	}
}

func writableDir(wanted string) string {
	candidates := []string{wanted}
	if home, err := os.UserCacheDir(); err == nil {
		candidates = append(candidates, filepath.Join(home, "tarn", "objects"))
	}
	for _, dir := range candidates {
		if dir == "" || os.MkdirAll(dir, 0o700) != nil {
			continue
		}
		if file, err := os.OpenFile(filepath.Join(dir, usageFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			_ = file.Close()
			dir, _ = filepath.Abs(dir)
			return dir
		}
	}
	return filepath.Join(os.TempDir(), "tarn-objects-"+rand.Text())
}

func (c *cache) path(o object) string { return filepath.Join(c.dir(), "files", o.id()) }

// touch returns where o is if it is cached, and counts that as a use.
func (c *cache) touch(o object) string {
	path := c.path(o)
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case isCutShort(path, info.Size()): // here, or in the bucket, where it may since have been restored
		c.drop(o)
	case time.Since(info.ModTime()) > touchInterval: // DuckDB reads a footer again when a file's time changes
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
	return path
}

// endings has how a whole data file, checkpoint or commit ends.
var endings = map[string][]string{".parquet": {"PAR1"}, ".json": {"}\n", "}"}}

func isCutShort(path string, size int64) bool {
	whole, known := endings[filepath.Ext(path)]
	if !known {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	last := make([]byte, min(size, 4))
	_, _ = file.ReadAt(last, size-int64(len(last)))
	return !slices.ContainsFunc(whole, func(ending string) bool { return strings.HasSuffix(string(last), ending) })
}

const touchInterval = time.Minute

func (c *cache) drop(o object) { _ = os.Remove(c.path(o)) }

// stagedPath is where a file is while it is staged. It is empty if this process has staged nothing.
func (c *cache) stagedPath(url string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.work == "" {
		return ""
	}
	_, rest, _ := strings.Cut(url, "://")
	return filepath.Join(c.work, "staged", filepath.FromSlash(rest))
}

// workDir returns this process's own folder, and makes it again if the cache has been deleted.
func (c *cache) workDir() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive != nil {
		if _, err := os.Stat(c.alive.Path()); err == nil {
			return c.work, nil
		}
		_ = c.alive.Close()
	}
	all := filepath.Join(c.dir(), "work")
	work := filepath.Join(all, rand.Text())
	alive := flock.New(work + ".lock")
	// The lock comes first, so that no one finds the folder without it.
	if err := cmp.Or(os.MkdirAll(all, 0o700), alive.Lock(), os.Mkdir(work, 0o700)); err != nil {
		return "", fmt.Errorf("make the cache of the bucket's files: %w", err)
	}
	c.work, c.alive = work, alive
	sweep(all)
	return work, nil
}

// sweep deletes the folders of processes that have ended.
func sweep(all string) {
	entries, _ := os.ReadDir(all)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		work := filepath.Join(all, entry.Name())
		alive := flock.New(work + ".lock")
		if ended, _ := alive.TryLock(); ended {
			_ = errors.Join(os.RemoveAll(work), alive.Close(), os.Remove(alive.Path()))
		}
	}
}

// pin returns a path at which o stays until release is called. If it is neither staged nor cached, fill writes it.
func (c *cache) pin(o object, fill func(io.WriterAt) error) (path string, release func(), err error) {
	work, err := c.workDir()
	if err != nil {
		return "", nil, err
	}
	c.mu.Lock()
	p := c.pins[o]
	if p == nil {
		p = &pin{}
		c.pins[o] = p
	}
	p.users++
	c.mu.Unlock()
	release = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if p.users--; p.users == 0 {
			delete(c.pins, o)
			_ = os.Remove(p.path)
		}
	})
	p.filling.Lock()
	if filepath.Dir(p.path) != work {
		path := filepath.Join(work, o.id())
		if err = c.link(o, path, fill); err == nil {
			p.path = path
		}
	}
	path = p.path
	if p.filling.Unlock(); err != nil {
		release()
		return "", nil, err
	}
	return path, release, nil
}

func (c *cache) link(o object, path string, fill func(io.WriterAt) error) error {
	_ = os.Remove(path) // Windows keeps a link that was open when it was released
	if os.Link(c.stagedPath(o.url), path) == nil || os.Link(c.touch(o), path) == nil {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	c.admit(o, path)
	return nil
}

// admit adds a whole file to the cache. If that fails, it is downloaded again when it is next needed.
func (c *cache) admit(o object, path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	// A copy that a power cut had left half written would pass for the file.
	info, err := file.Stat()
	if err != nil || info.Size() > c.limit || file.Sync() != nil {
		return
	}
	if target := c.path(o); os.MkdirAll(filepath.Dir(target), 0o700) == nil && os.Link(path, target) == nil {
		c.grow(info.Size())
	}
}
