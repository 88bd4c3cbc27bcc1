package serve

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"os"

	"github.com/zeebo/xxh3"
)

// A cached file is DuckDB's own bytes, then a note, and then its checksum. The note is a Go value, followed by its size
// and its hash. It has a hash of its own because it is read again when the file as a whole is not.
const noteTailSize = 16

func appendNote(temporary string, note any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(note); err != nil {
		return err
	}
	tail := binary.BigEndian.AppendUint64(nil, uint64(encoded.Len()))
	encoded.Write(binary.BigEndian.AppendUint64(tail, xxh3.Hash(encoded.Bytes())))
	content, err := os.OpenFile(temporary, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = encoded.WriteTo(content)
	return errors.Join(err, content.Close())
}

// A trailer is what the end of a cached file says.
type trailer struct {
	noteAt, noteSize   int64
	noteHash, checksum uint64
}

func (h *handle) trailer() (trailer, error) {
	info, err := h.content.Stat()
	if err != nil {
		return trailer{}, err
	}
	var end [noteTailSize + checksumSize]byte
	at := info.Size() - int64(len(end))
	if _, err := h.content.ReadAt(end[:], at); err != nil {
		return trailer{}, err
	}
	size := binary.BigEndian.Uint64(end[:])
	if size > uint64(at) {
		return trailer{}, errDamaged
	}
	return trailer{
		noteAt: at - int64(size), noteSize: int64(size),
		noteHash: binary.BigEndian.Uint64(end[8:]), checksum: binary.BigEndian.Uint64(end[noteTailSize:]),
	}, nil
}

func (h *handle) readNote(note any) error {
	end, err := h.trailer()
	if err != nil {
		return err
	}
	encoded := make([]byte, end.noteSize)
	if _, err := h.content.ReadAt(encoded, end.noteAt); err != nil {
		return err
	} else if xxh3.Hash(encoded) != end.noteHash {
		return errDamaged
	}
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(note)
}
