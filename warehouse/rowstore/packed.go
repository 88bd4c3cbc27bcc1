package rowstore

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// packed is a list of numbers, each stored as its distance from the least, in as few bits as the greatest needs.
// Any one of them can be read without the others.
type packed struct {
	least int64
	width uint
	bits  []byte
}

// A number is read with one load of eight bytes, which may reach past the list's end. A wider one than widestUnaligned
// might not lie within those.
const (
	spareBytes      = 8
	widestUnaligned = 56
)

func appendPacked(to []byte, numbers []int64) []byte {
	least, greatest := slices.Min(numbers), slices.Max(numbers)
	width := uint(bits.Len64(uint64(greatest - least)))
	if width > widestUnaligned {
		width = 64
	}
	to = append(binary.AppendVarint(to, least), byte(width))
	if width == 0 {
		return to
	}
	end := len(to) + packedSize(len(numbers), width)
	var word uint64
	var used uint
	for _, number := range numbers {
		distance := uint64(number - least)
		word |= distance << used
		if used += width; used >= 64 {
			to, used = binary.LittleEndian.AppendUint64(to, word), used-64
			word = distance >> (width - used)
		}
	}
	return binary.LittleEndian.AppendUint64(to, word)[:end]
}

func packedSize(count int, width uint) int { return (count*int(width) + 7) / 8 }

// cutPacked returns the list of so many numbers that starts a part of a block, and what follows it.
func cutPacked(from []byte, count int) (list packed, rest []byte) {
	least, n := binary.Varint(from)
	width := uint(from[n])
	from, size := from[n+1:], packedSize(count, width)
	return packed{least, width, from[:size+spareBytes]}, from[size:]
}

func (p packed) at(i int) int64 {
	bit := uint(i) * p.width
	return p.least + int64(binary.LittleEndian.Uint64(p.bits[bit/8:])>>(bit%8)&(1<<p.width-1))
}

// search returns the first of count ascending numbers, from the given one on, that is not below a number.
func (p packed) search(from, count int, number int64) int {
	for from < count {
		if middle := (from + count) / 2; p.at(middle) < number {
			from = middle + 1
		} else {
			count = middle
		}
	}
	return from
}
