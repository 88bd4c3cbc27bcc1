package parquet

import "iter"

// TextColumn holds a column of nullable text in the layout that Parquet pages want, so that a tokeniser can fill it
// without allocating and an encoder can take it without copying. Rows that were never set are NULL.
type TextColumn struct {
	data    []byte  // the values, end to end
	lengths []int32 // of each value
	levels  []byte  // 1 for each row that has a value, 0 for NULL; rows past its end are NULL too
}

// Set gives row a value. Rows must be set in ascending order, each at most once.
func (c *TextColumn) Set(row int, value []byte) {
	if len(c.levels) < row {
		c.pad(row)
	}
	c.levels = append(c.levels, 1)
	c.lengths = append(c.lengths, int32(len(value)))
	c.data = append(c.data, value...)
}

func (c *TextColumn) pad(rows int) {
	c.levels = append(c.levels, make([]byte, rows-len(c.levels))...)
}

// Reset empties the column and keeps its memory.
func (c *TextColumn) Reset() {
	c.data, c.lengths, c.levels = c.data[:0], c.lengths[:0], c.levels[:0]
}

// TextOffset is a point in a TextColumn. The zero value is its start.
type TextOffset struct{ data, values, rows int }

// End returns the point after the last value.
func (c *TextColumn) End() TextOffset {
	return TextOffset{len(c.data), len(c.lengths), len(c.levels)}
}

// Bytes returns the values after from, end to end.
func (c *TextColumn) Bytes(from TextOffset) []byte { return c.data[from.data:] }

// Values yields each row after from that is not NULL, and its value, which is valid until the column changes.
func (c *TextColumn) Values(from TextOffset) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		start, next := from.data, from.values
		for row := from.rows; row < len(c.levels); row++ {
			if c.levels[row] == 0 {
				continue
			}
			end := start + int(c.lengths[next])
			if !yield(row, c.data[start:end]) {
				return
			}
			start, next = end, next+1
		}
	}
}
