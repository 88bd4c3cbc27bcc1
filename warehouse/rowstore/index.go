package rowstore

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// An index is the keys of a column in order, each with its row's number, in pages. Its header has the last key of each.
const pageEntries = 256

// MaxRows is the most that a data file may have.
const MaxRows = math.MaxInt32

// WriteIndex makes an index, given the keys of some rows and the numbers of those. It may reorder both.
func WriteIndex(path string, keys []int64, rows []uint32) error {
	keys, rows = sortByKey(keys, rows)
	return writeBlocks(path, func(w *blockWriter) error {
		var block []byte
		var lastKeys, numbers []int64
		for first := 0; first < len(keys); first += pageEntries {
			end := min(first+pageEntries, len(keys))
			numbers = numbers[:0]
			for _, row := range rows[first:end] {
				numbers = append(numbers, int64(row))
			}
			block = appendPacked(appendPacked(block[:0], keys[first:end]), numbers)
			w.add(block)
			lastKeys = append(lastKeys, keys[end-1])
		}
		header := binary.AppendUvarint(nil, uint64(len(keys)))
		if len(keys) > 0 {
			header = appendPacked(header, lastKeys)
		}
		w.add(header)
		return nil
	})
}

// sortByKey is a radix sort, which is several times quicker here than comparing.
func sortByKey(keys []int64, rows []uint32) ([]int64, []uint32) {
	if slices.IsSorted(keys) {
		return keys, rows
	}
	const digitBits = 11
	least := slices.Min(keys)
	width := bits.Len64(uint64(slices.Max(keys) - least))
	nextKeys, nextRows := make([]int64, len(keys)), make([]uint32, len(rows))
	for shift := 0; shift < width; shift += digitBits {
		digit := func(key int64) uint64 { return uint64(key-least) >> shift % (1 << digitBits) }
		var starts [1 << digitBits]int
		for _, key := range keys {
			starts[digit(key)]++
		}
		total := 0
		for i, count := range starts {
			starts[i], total = total, total+count
		}
		for i, key := range keys {
			at := &starts[digit(key)]
			nextKeys[*at], nextRows[*at] = key, rows[i]
			*at++
		}
		keys, nextKeys, rows, nextRows = nextKeys, keys, nextRows, rows
	}
	return keys, rows
}

// Find returns, in order, the numbers of the rows that have any of some distinct, ascending keys. It gives up if it
// finds more than limit, and then returns more than that many.
func Find(path string, keys []int64, limit int) (rows []uint32, err error) {
	err = readBlocks(path, func(r *blockReader) error {
		entries, n := binary.Uvarint(r.header)
		if entries == 0 {
			return nil
		}
		pages := r.count - 1
		lastKeys, _ := cutPacked(r.header[n:], pages)
		for page := 0; len(keys) > 0 && len(rows) <= limit; page++ {
			if page = lastKeys.search(page, pages, keys[0]); page == pages {
				break
			}
			block, err := r.block(page)
			if err != nil {
				return err
			}
			rows, keys = findInPage(rows, keys, block, min(pageEntries, int(entries)-page*pageEntries))
		}
		return nil
	})
	slices.Sort(rows)
	return rows, err
}

// findInPage adds a page's rows that have any of the keys, and returns the keys that a later page may have.
func findInPage(rows []uint32, keys []int64, page []byte, entries int) ([]uint32, []int64) {
	stored, rest := cutPacked(page, entries)
	numbers, _ := cutPacked(rest, entries)
	for at := 0; len(keys) > 0; keys = keys[1:] {
		for at = stored.search(at, entries, keys[0]); at < entries && stored.at(at) == keys[0]; at++ {
			rows = append(rows, uint32(numbers.at(at)))
		}
		if at == entries {
			break
		}
	}
	return rows, keys
}
