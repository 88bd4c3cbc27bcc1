package rowstore

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/google/uuid"
)

// A copy has a block for every few rows, so that one read gives every column of a row. In a block, each column is:
//
//   - a bit for each row that is NULL, as a varint;
//   - a packed number for each row. For bytes, that is their code;
//   - for bytes, the size of what the codes leave to be stored, and then that.
//
// The header has the number of rows, and each column's dictionary.
const mostBlockRows = 64

// blockRowsOf keeps a block to a few kilobytes. Fewer rows would make the start of each column a large part of it.
func blockRowsOf(columns []Column) int {
	const wide = 24
	if len(columns) > wide {
		return mostBlockRows / 2
	}
	return mostBlockRows
}

// ErrTooLarge says that a copy was given up, as it outgrew its limit.
var ErrTooLarge = errors.New("the copy would be too large")

// WriteCopy makes a copy of at most limit bytes. It calls next to add rows to the columns, until that reports the end.
func WriteCopy(path string, columns []Column, limit int64, next func() (more bool, err error)) error {
	return writeBlocks(path, func(w *blockWriter) error {
		dictionaries, blockRows := make([]dictionary, len(columns)), blockRowsOf(columns)
		var block []byte
		var rows int
		for more := true; more; {
			var err error
			if more, err = next(); err != nil {
				return err
			} else if w.size > limit {
				return ErrTooLarge
			}
			ready := columns[0].Len()
			if more {
				ready -= ready % blockRows
			}
			for first := 0; first < ready; first += blockRows {
				block = block[:0]
				for i := range columns {
					block = appendColumn(block, &columns[i], &dictionaries[i], first, min(blockRows, ready-first))
				}
				w.add(block)
			}
			for i := range columns {
				columns[i].drop(ready)
			}
			rows += ready
		}
		header := binary.AppendUvarint(nil, uint64(rows))
		for _, d := range dictionaries {
			header = append(append(header, byte(len(d.codes))), d.entries...)
		}
		w.add(header)
		return nil
	})
}

func appendColumn(block []byte, c *Column, d *dictionary, first, rows int) []byte {
	var buffer [mostBlockRows]int64
	var nulls uint64
	var size int64
	numbers, isNull := buffer[:rows], c.Nulls[first:first+rows]
	copy(numbers, c.Numbers[first:])
	for i := range numbers {
		if isNull[i] {
			nulls |= 1 << i
		} else if c.HasBytes {
			numbers[i] = d.code(c.BytesAt(first + i))
			size += storedSize(numbers[i])
		}
	}
	if nulls != 0 {
		// A NULL gets a number that widens nothing, and takes no bytes.
		filler := numbers[max(slices.Index(isNull, false), 0)]
		if c.HasBytes {
			filler = firstEntry
		}
		for i := range numbers {
			if isNull[i] {
				numbers[i] = filler
			}
		}
	}
	block = appendPacked(binary.AppendUvarint(block, nulls), numbers)
	if !c.HasBytes {
		return block
	}
	block = binary.AppendUvarint(block, uint64(size))
	for i, code := range numbers {
		if code == uuidCode {
			id, _ := parseUUID(c.BytesAt(first + i))
			block = append(block, id[:]...)
		} else if code > 0 {
			block = append(block, c.BytesAt(first+i)...)
		}
	}
	return block
}

// Fetch adds some rows of a copy, by their ascending numbers, to columns like those that it was written from. After an
// error, the columns may have any of them.
func Fetch(path string, rows []uint32, columns []Column) error {
	return readBlocks(path, func(r *blockReader) error {
		total, n := binary.Uvarint(r.header)
		if len(rows) > 0 && uint64(rows[len(rows)-1]) >= total {
			return ErrDamaged
		}
		dictionaries := readDictionaries(r.header[n:], len(columns))
		blockRows := blockRowsOf(columns)
		var wanted []int // within a block
		for len(rows) > 0 {
			number := int(rows[0]) / blockRows
			for wanted = wanted[:0]; len(rows) > 0 && int(rows[0])/blockRows == number; rows = rows[1:] {
				wanted = append(wanted, int(rows[0])%blockRows)
			}
			block, err := r.block(number)
			if err != nil {
				return err
			}
			held := min(blockRows, int(total)-number*blockRows)
			for i := range columns {
				block = fetchColumn(&columns[i], dictionaries[i], block, held, wanted)
			}
		}
		return nil
	})
}

// fetchColumn adds some rows of the column that starts a part of a block of held rows, and returns the rest.
func fetchColumn(c *Column, dictionary [][]byte, block []byte, held int, rows []int) []byte {
	nulls, n := binary.Uvarint(block)
	numbers, block := cutPacked(block[n:], held)
	var bytes []byte
	if c.HasBytes {
		size, n := binary.Uvarint(block)
		bytes, block = block[n:n+int(size)], block[n+int(size):]
	}
	passed := 0 // the rows whose bytes have been cut from bytes
	for _, i := range rows {
		switch number := numbers.at(i); {
		case nulls>>i&1 != 0:
			c.AddNull()
		case !c.HasBytes:
			c.AddNumber(number)
		case number <= firstEntry:
			c.AddBytes(dictionary[firstEntry-number])
		default:
			for ; passed < i; passed++ {
				bytes = bytes[storedSize(numbers.at(passed)):]
			}
			if number == uuidCode {
				c.AddBytes([]byte(uuid.UUID(bytes).String()))
			} else {
				c.AddBytes(bytes[:number])
			}
		}
	}
	return block
}
