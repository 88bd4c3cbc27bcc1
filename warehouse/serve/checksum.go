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

// Each cached file ends with a checksum: a hash of its name and of all that comes before, which DuckDB does not read.
// DuckDB's own checksums find damage only in the blocks that a query reads, and pass an intact file under a wrong name.
const checksumSize = 8

// errDamaged means that rows may have come from a cached file that has changed since it was made.
var errDamaged = errors.New("a cached table is damaged")

func checksumOf(name string, content io.ReaderAt, size int64) (uint64, error) {
	hash := xxh3.New()
	_, _ = hash.WriteString(name) // a hash cannot fail
	_, err := io.CopyBuffer(hash, io.NewSectionReader(content, 0, size), make([]byte, 256<<10))
	return hash.Sum64(), err
}

// appendChecksum finishes a temporary file that is to have a name, and returns its state.
func appendChecksum(temporary, name string) (fs.FileInfo, error) {
	content, err := os.OpenFile(temporary, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	sum, err := checksumOf(name, content, info.Size())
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
	name     string
	content  *os.File
	verified atomic.Pointer[fs.FileInfo] // its state when it last matched its checksum
}

// isNamed reports whether the name still stands for this very file.
func (h *handle) isNamed() bool {
	held, err := h.content.Stat()
	named, namedErr := os.Stat(h.content.Name())
	return err == nil && namedErr == nil && os.SameFile(held, named)
}

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// A verifier remembers the state in which each file matched its checksum, so that it is read again only when that has changed.
type verifier struct {
	mu       sync.Mutex
	verified map[string]fs.FileInfo // by name
}

// match reports whether a file is as it was made. If thorough, it does not trust the file's size and time.
func (v *verifier) match(h *handle, thorough bool) bool {
	info, err := h.content.Stat()
	if last := h.verified.Load(); err == nil && last != nil && unchanged(*last, info) && !thorough {
		return true
	}
	v.mu.Lock()
	info, err = h.content.Stat() // again, as touch may have been under way
	known := err == nil && unchanged(v.verified[h.name], info)
	v.mu.Unlock()
	if err != nil || (thorough || !known) && !h.matchesChecksum(info.Size()-checksumSize) {
		h.verified.Store(nil)
		v.record(h.name, nil)
		return false
	}
	h.verified.Store(&info)
	if !known {
		v.record(h.name, info)
	}
	return true
}

func (h *handle) matchesChecksum(size int64) bool {
	var written [checksumSize]byte
	if _, err := h.content.ReadAt(written[:], size); err != nil {
		return false
	}
	sum, err := checksumOf(h.name, h.content, size)
	return err == nil && sum == binary.BigEndian.Uint64(written[:])
}

// record notes the state in which a file is intact, or with nil forgets it.
func (v *verifier) record(name string, info fs.FileInfo) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if info == nil {
		delete(v.verified, name)
	} else {
		v.verified[name] = info
	}
}

// touch marks an intact file as just used, which is no change to it.
func (v *verifier) touch(h *handle) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, err := h.content.Stat()
	if err != nil || !unchanged(v.verified[h.name], before) || os.Chtimes(h.content.Name(), time.Time{}, time.Now()) != nil {
		return
	}
	if after, err := h.content.Stat(); err == nil {
		v.verified[h.name] = after
	}
}
