package serve

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
)

// Each cached file ends with a seal: a hash of its name and of all that comes before, which DuckDB does not read.
// DuckDB's own checksums find damage only in the blocks that a query reads, and pass a sound file under a wrong name.
const sealSize = 8

// errDamaged means that rows may have come from a cached file that has changed since it was made.
var errDamaged = errors.New("a cached table is damaged")

func sealOf(name string, content io.ReaderAt, size int64) (uint64, error) {
	hash := xxh3.New()
	_, _ = hash.WriteString(name) // a hash cannot fail
	_, err := io.CopyBuffer(hash, io.NewSectionReader(content, 0, size), make([]byte, 256<<10))
	return hash.Sum64(), err
}

// seal finishes the draft of the file with a name, and returns its state.
func seal(draft, name string) (fs.FileInfo, error) {
	content, err := os.OpenFile(draft, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	sum, err := sealOf(name, content, info.Size())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(binary.Write(content, binary.BigEndian, sum), content.Chmod(0o400)); err != nil {
		return nil, err
	}
	return content.Stat()
}

// A handle is a cached file that is open. It stays with what a sandbox has attached, whatever becomes of the name.
type handle struct {
	*file
	content *os.File
	sound   atomic.Pointer[fs.FileInfo] // its state when it was last known to be so
}

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// seals remembers the state in which each file matched its seal, so that it is read again only when that has changed.
type seals struct {
	mu    sync.Mutex
	sound map[string]fs.FileInfo // by name
}

// match reports whether a file is as it was made. If thorough, it does not trust the file's size and time.
func (s *seals) match(h *handle, thorough bool) bool {
	info, err := h.content.Stat()
	if last := h.sound.Load(); err == nil && last != nil && unchanged(*last, info) && !thorough {
		return true
	}
	s.mu.Lock()
	info, err = h.content.Stat() // again, as touch may have been under way
	known := err == nil && unchanged(s.sound[h.name], info)
	s.mu.Unlock()
	if err != nil || (thorough || !known) && !h.matchesSeal(info.Size()-sealSize) {
		h.sound.Store(nil)
		s.note(h.name, nil)
		return false
	}
	h.sound.Store(&info)
	if !known {
		s.note(h.name, info)
	}
	return true
}

func (h *handle) matchesSeal(size int64) bool {
	var written [sealSize]byte
	if _, err := h.content.ReadAt(written[:], size); err != nil {
		return false
	}
	sum, err := sealOf(h.name, h.content, size)
	return err == nil && sum == binary.BigEndian.Uint64(written[:])
}

// note records the state in which a file is sound, or with nil forgets it.
func (s *seals) note(name string, info fs.FileInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if info == nil {
		delete(s.sound, name)
	} else {
		s.sound[name] = info
	}
}

// touch marks a sound file as just used, which is no change to it.
func (s *seals) touch(h *handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, err := h.content.Stat()
	if err != nil || !unchanged(s.sound[h.name], before) || os.Chtimes(h.content.Name(), time.Time{}, time.Now()) != nil {
		return
	}
	if after, err := h.content.Stat(); err == nil {
		s.sound[h.name] = after
	}
}
