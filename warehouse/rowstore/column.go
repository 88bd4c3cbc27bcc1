package rowstore

// A Column is the values of one column in some rows: numbers, or strings of bytes.
type Column struct {
	HasBytes bool
	Nulls    []bool
	Numbers  []int64 // for bytes, where each row's end in Bytes
	Bytes    []byte
}

// Len is the number of rows.
func (c *Column) Len() int { return len(c.Nulls) }

// AddNumber adds a row.
func (c *Column) AddNumber(number int64) {
	c.Nulls, c.Numbers = append(c.Nulls, false), append(c.Numbers, number)
}

// AddBytes adds a row.
func (c *Column) AddBytes(value []byte) {
	c.Bytes = append(c.Bytes, value...)
	c.AddNumber(int64(len(c.Bytes)))
}

// AddNull adds a row.
func (c *Column) AddNull() {
	c.Nulls, c.Numbers = append(c.Nulls, true), append(c.Numbers, int64(len(c.Bytes)))
}

// Start returns where a row's bytes start in Bytes.
func (c *Column) Start(row int) int {
	if row == 0 {
		return 0
	}
	return int(c.Numbers[row-1])
}

// BytesAt returns a row's bytes.
func (c *Column) BytesAt(row int) []byte { return c.Bytes[c.Start(row):c.Numbers[row]] }

// Truncate keeps only the first rows.
func (c *Column) Truncate(rows int) {
	if c.HasBytes {
		c.Bytes = c.Bytes[:c.Start(rows)]
	}
	c.Nulls, c.Numbers = c.Nulls[:rows], c.Numbers[:rows]
}

// drop removes the first rows.
func (c *Column) drop(rows int) {
	if c.HasBytes {
		start := c.Start(rows)
		c.Bytes = append(c.Bytes[:0], c.Bytes[start:]...)
		for i := rows; i < c.Len(); i++ {
			c.Numbers[i] -= int64(start)
		}
	}
	c.Nulls, c.Numbers = append(c.Nulls[:0], c.Nulls[rows:]...), append(c.Numbers[:0], c.Numbers[rows:]...)
}
