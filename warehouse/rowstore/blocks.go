// Package rowstore owns two kinds of file that make a few rows of a large data file quick to read: an index, which
// finds the rows that have a key, and a copy, which gives the values of a row by its number.
//
// Parquet can do neither: one row costs a whole row group of each column. The files here are only caches. They are not
// synced, each part is checked as it is read, and one that is damaged is removed.
package rowstore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A file is a series of blocks, each followed by its checksum; then where each block starts, and the last one ends;
// then their number. The last block is the header, which says how to read the others.
//
// Blocks are read with a system call each. Mapping the file is no quicker for reads that are far apart, and would
// make the process grow with the file.
const (
	offsetSize    = 8
	offsetsWindow = 512 // how many offsets are read at once
)

// ErrDamaged says that a file did not have what was written. It has been removed.
var ErrDamaged = errors.New("the cached file is damaged")

// ErrDeclined says that Decline was called for a path.
var ErrDeclined = errors.New("there is to be no such cached file")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the file's name and the block's number too, or an intact block of another place would pass.
func checksum(name uint32, number int, block []byte) uint32 {
	return crc32.Update(name+uint32(number), castagnoli, block)
}

// hashOfName is far from zero, so that no block has the checksum of a page that never reached the disk.
func hashOfName(path string) uint32 {
	return crc32.Checksum([]byte(filepath.Base(path)), castagnoli)>>2 | 1<<31
}

type blockWriter struct {
	out     *bufio.Writer // keeps the first error
	name    uint32
	offsets []byte
	size    int64
}

// writeBlocks makes a file of the blocks that fill adds. It never changes a file that another process has open.
func writeBlocks(path string, fill func(*blockWriter) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	w := &blockWriter{out: bufio.NewWriterSize(file, 1<<20), name: hashOfName(path)}
	if err = fill(w); err == nil {
		err = w.finish()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (w *blockWriter) count() int { return len(w.offsets) / offsetSize }

// add may write to the spare capacity of block.
func (w *blockWriter) add(block []byte) {
	block = binary.LittleEndian.AppendUint32(block, checksum(w.name, w.count(), block))
	w.offsets = binary.LittleEndian.AppendUint64(w.offsets, uint64(w.size))
	_, _ = w.out.Write(block)
	w.size += int64(len(block))
}

func (w *blockWriter) finish() error {
	end := binary.LittleEndian.AppendUint64(w.offsets, uint64(w.size))
	_, _ = w.out.Write(binary.LittleEndian.AppendUint64(end, uint64(w.count())))
	return w.out.Flush()
}

// Decline leaves a note that a file would not pay, so that no later process finds that out again.
func Decline(path string) error {
	return writeBlocks(path, func(w *blockWriter) error {
		w.add(nil)
		return nil
	})
}

// A blockReader is quickest if it is asked for blocks in order. It is not safe for concurrent use.
type blockReader struct {
	file      *os.File
	name      uint32
	count     int
	offsetsAt int64
	header    []byte

	window      []byte // some of the offsets
	windowStart int
	buffer      []byte
}

// readBlocks opens a file for read, and removes it if that finds it damaged.
func readBlocks(path string, read func(*blockReader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	r := &blockReader{file: file, name: hashOfName(path)}
	if err = r.readHeader(); err == nil {
		err = read(r)
	}
	file.Close()
	if errors.Is(err, ErrDamaged) {
		_ = os.Remove(path) // else it is found to be damaged again
	}
	return err
}

func (r *blockReader) readHeader() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	if time.Since(info.ModTime()) > 24*time.Hour {
		_ = os.Chtimes(r.file.Name(), time.Time{}, time.Now()) // only to show that it is in use
	}
	var last [offsetSize]byte
	if _, err := r.file.ReadAt(last[:], info.Size()-offsetSize); err != nil {
		return ErrDamaged
	}
	count := binary.LittleEndian.Uint64(last[:])
	if count == 0 || count > uint64(info.Size()/offsetSize) {
		return ErrDamaged
	}
	r.count, r.offsetsAt = int(count), info.Size()-int64(count+2)*offsetSize
	if r.header, err = r.block(r.count - 1); err == nil && len(r.header) == 0 {
		return ErrDeclined
	}
	r.buffer = nil // the header keeps it
	return err
}

// block returns a block, which is valid until the next call. There are spareBytes more within its capacity.
func (r *blockReader) block(number int) ([]byte, error) {
	if number >= r.count {
		return nil, ErrDamaged
	}
	at := (number - r.windowStart) * offsetSize
	if at < 0 || at+2*offsetSize > len(r.window) {
		size := (min(offsetsWindow, r.count-number) + 1) * offsetSize
		r.window, r.windowStart, at = slices.Grow(r.window[:0], size)[:size], number, 0
		if _, err := r.file.ReadAt(r.window, r.offsetsAt+int64(number)*offsetSize); err != nil {
			return nil, ErrDamaged
		}
	}
	start, end := binary.LittleEndian.Uint64(r.window[at:]), binary.LittleEndian.Uint64(r.window[at+offsetSize:])
	if start > end || end > uint64(r.offsetsAt) || end-start < crc32.Size {
		return nil, ErrDamaged
	}
	size := int(end - start)
	r.buffer = slices.Grow(r.buffer[:0], size+spareBytes)[:size]
	block, sum := r.buffer[:size-crc32.Size], r.buffer[size-crc32.Size:]
	if _, err := r.file.ReadAt(r.buffer, int64(start)); err != nil ||
		checksum(r.name, number, block) != binary.LittleEndian.Uint32(sum) {
		return nil, ErrDamaged
	}
	return block, nil
}
