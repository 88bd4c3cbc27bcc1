package rowstore

import "github.com/google/uuid"

// The code of a value of bytes is its length, if it is stored as it is. A UUID's text is stored as the UUID, in less than
// half the room. An entry of the column's dictionary is not stored again, and has a code from firstEntry down.
const (
	uuidCode   = -1
	firstEntry = -2

	dictionaryEntries = 255
	longestEntry      = 200
)

// storedSize is how many bytes a block has for a value with a code.
func storedSize(code int64) int64 {
	if code == uuidCode {
		return int64(len(uuid.UUID{}))
	}
	return max(code, 0)
}

// parseUUID accepts only the text that UUID.String gives.
func parseUUID(value []byte) (id uuid.UUID, ok bool) {
	const length = 36
	if len(value) != length {
		return id, false
	}
	for _, character := range value {
		if 'A' <= character && character <= 'F' {
			return id, false
		}
	}
	id, err := uuid.ParseBytes(value)
	return id, err == nil
}

func plainCode(value []byte) int64 {
	if _, ok := parseUUID(value); ok {
		return uuidCode
	}
	return int64(len(value))
}

// A dictionary has the first short values that a column was seen to have.
type dictionary struct {
	codes   map[string]int64
	entries []byte // each after its length
	misses  int    // less the hits
}

// hopeless is how many more values than not must be missing from a dictionary for it to be asked no more.
const hopeless = 4096

func (d *dictionary) code(value []byte) int64 {
	if d.misses > hopeless || len(value) > longestEntry {
		return plainCode(value)
	}
	code, found := d.codes[string(value)]
	switch {
	case found:
		d.misses--
	case len(d.codes) < dictionaryEntries:
		if d.codes == nil {
			d.codes = map[string]int64{}
		}
		code = int64(firstEntry - len(d.codes))
		d.codes[string(value)], d.entries = code, append(append(d.entries, byte(len(value))), value...)
	default:
		d.misses++
		code = plainCode(value)
	}
	return code
}

func readDictionaries(from []byte, columns int) [][][]byte {
	dictionaries := make([][][]byte, columns)
	for i := range dictionaries {
		dictionaries[i], from = make([][]byte, from[0]), from[1:]
		for j := range dictionaries[i] {
			end := 1 + int(from[0])
			dictionaries[i][j], from = from[1:end], from[end:]
		}
	}
	return dictionaries
}
