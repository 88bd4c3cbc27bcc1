package serve

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	temporarySuffix = ".tmp"
	abandonedAfter  = 24 * time.Hour // a temporary file may be another server's
	maxSpareFiles   = 200
)

// A folder has the cached files. Each appears there whole and never changes, and one that has changed is deleted.
type folder struct {
	dir      string
	log      *slog.Logger
	verifier verifier
}

func (d *folder) path(name string) string { return filepath.Join(d.dir, name) }

func (d *folder) temporaryPath() string { return d.path(uuid.NewString() + temporarySuffix) }

func removeTemporary(path string) {
	os.Remove(path)
	os.Remove(path + ".wal")
}

// open returns a file that is there and intact, or else nil. thorough is as in verifier.match.
func (d *folder) open(name string, thorough bool) *handle {
	content, err := os.Open(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		h := &handle{name: name, content: content}
		if d.verifier.match(h, thorough) {
			d.verifier.touch(h)
			return h
		}
		content.Close()
	}
	d.log.Warn("a cached table is damaged, and is made again", "file", d.path(name))
	_ = os.RemoveAll(d.path(name)) // if this fails, so does making it
	return nil
}

// finish gives a temporary file its note, its checksum and its name.
func (d *folder) finish(temporary, name string, note any) error {
	if err := appendNote(temporary, note); err != nil {
		return err
	}
	info, err := appendChecksum(temporary, name)
	if err != nil {
		return err
	}
	d.verifier.record(name, info)
	return os.Rename(temporary, d.path(name))
}

// copy writes DuckDB's part of a file, sharing blocks on file systems that can. It reads the file whole, since the
// copy's own checksum would vouch for any damage.
func (d *folder) copy(source *handle, to string) error {
	end, err := source.trailer()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source.content, end.noteAt)
	if err == nil && !d.verifier.match(source, true) {
		err = errDamaged
	}
	return errors.Join(err, target.Close())
}

// canLink reports whether the file system has hard links, without which a sandbox cannot attach an overlay.
func (d *folder) canLink(h *handle) bool {
	link := d.temporaryPath()
	defer os.Remove(link)
	return os.Link(h.content.Name(), link) == nil
}

// list returns the files whose names keep accepts, the one that was used last first.
func (d *folder) list(keep func(name string) bool) (files []fs.FileInfo) {
	entries, _ := os.ReadDir(d.dir) // what cannot be listed is as good as not there
	for _, entry := range entries {
		if !keep(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}

// trim deletes the files that were used longest ago, but for inUse, until the rest have at most limit bytes.
// What cannot be deleted now is tried again next time.
func (d *folder) trim(inUse map[string]bool, limit int64) {
	var size, count int64
	for _, info := range d.list(func(name string) bool { return !inUse[name] }) {
		if strings.Contains(info.Name(), temporarySuffix) {
			if time.Since(info.ModTime()) > abandonedAfter {
				_ = os.RemoveAll(d.path(info.Name()))
			}
			continue
		}
		size += info.Size()
		count++
		if size > limit || count > maxSpareFiles {
			d.verifier.record(info.Name(), nil)
			os.Remove(d.path(info.Name()))
		}
	}
}
