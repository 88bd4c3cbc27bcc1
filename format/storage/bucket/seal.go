package bucket

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// A seal says what a cached copy was like when it was made. Neither Parquet nor JSON would show a changed byte.
type seal struct {
	Size, Modified int64
	Hash           uint64 // of the copy's name and content
}

// A copy larger than alwaysHashed is read whole only if its size or time has changed. A small batch reads little of a
// large file, and would otherwise cost as much as its tables hold.
const alwaysHashed = 1 << 20

func (c *cache) sealPath(id string) string { return filepath.Join(c.dir(), "seals", id) }

func sealOf(id, path string, info fs.FileInfo) (seal, error) {
	file, err := os.Open(path)
	if err != nil {
		return seal{}, err
	}
	defer file.Close()
	hash := xxh3.New()
	_, _ = hash.WriteString(id) // a hash cannot fail
	_, err = io.Copy(hash, file)
	return seal{info.Size(), info.ModTime().UnixNano(), hash.Sum64()}, err
}

func (c *cache) writeSeal(id string, s seal) error {
	content, err := binary.Append(nil, binary.BigEndian, s)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.sealPath(id)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(c.sealPath(id), content, 0o600)
}

// isSound reports whether the copy at path is as its seal says.
func (c *cache) isSound(id, path string, info fs.FileInfo) bool {
	var written seal
	content, _ := os.ReadFile(c.sealPath(id)) // one that is missing does not decode
	if _, err := binary.Decode(content, binary.BigEndian, &written); err != nil || written.Size != info.Size() {
		return false
	}
	if written.Size > alwaysHashed && written.Modified == info.ModTime().UnixNano() {
		return true
	}
	present, err := sealOf(id, path, info)
	if err != nil || present.Hash != written.Hash {
		return false
	}
	if present != written { // the cache has been copied
		_ = c.writeSeal(id, present) // or else it is hashed again next time
	}
	return true
}
