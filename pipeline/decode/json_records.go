package decode

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/pipeline/spelling"
)

var (
	// usualArrays are the keys under which APIs put their records.
	usualArrays = []string{"data", "records", "items", "results", "rows", "value", "values", "entries"}
	// replyKeys are the folded keys with which a reply describes itself, and which a record would not have.
	replyKeys = strings.Fields(`ok success meta metadata links paging pagination page pages pagesize perpage totalpages
		offset startat skip limit maxresults cursor nextcursor next nextpage nextpagetoken nexttoken nextlink hasmore
		islast totalcount totalresults totalsize totalitems totalrecords resultcount requestid responsemetadata`)
	// countKeys are those too if they hold the length of its array. An order has a total as well.
	countKeys = []string{"total", "count", "size"}
)

// document is what the first object of a JSON text shows of where its records are.
type document struct {
	// The paths of its arrays of objects; of those with a usual name; and of those with an expected key.
	arrays, usual, matching []string
	keys                    int
	isExpected, hasID       bool
	isReply                 bool
	alone                   bool // no other object follows it, as in JSON Lines
	counts, lengths         []int64
}

// FindRecords returns the path of the array of records that the first object of a text wraps, as an API's reply does.
// It returns "" if that object is itself a record. expected is as in Options.
func FindRecords(head []byte, expected map[string]bool) (string, error) {
	d := readDocument(bytes.NewBuffer(head), expected)
	counted := slices.ContainsFunc(d.counts, func(count int64) bool { return slices.Contains(d.lengths, count) })
	candidates := d.usual
	switch {
	case d.isExpected:
		return "", nil
	case len(expected) > 0:
		candidates = d.matching
	case d.hasID:
		return "", nil
	case len(d.usual) == 0 && (d.keys == len(d.arrays) || d.alone && (d.isReply || counted)):
		candidates = d.arrays
	}
	if len(candidates) > 1 {
		return "", severalArrays(candidates)
	}
	return strings.Join(candidates, ""), nil
}

func severalArrays(paths []string) error {
	return needsOneOf("records", paths, "it has several arrays of records: set records to one of %s",
		strings.Join(paths, ", "))
}

// Arrays returns the paths of all the arrays of objects in a JSON file that is a single object, however long it is. It is
// an error if there are several, and nothing shows which has the records or that the object is one.
func (d *Decoder) Arrays(content io.Reader, encoding string) ([]string, error) {
	text, err := d.text(content, encoding)
	if err != nil {
		return nil, err
	}
	found := readDocument(text, nil)
	if !found.alone {
		return nil, nil
	} else if len(found.arrays) > 1 && len(found.usual) != 1 && !found.hasID {
		return nil, severalArrays(found.arrays)
	}
	return found.arrays, nil
}

// readDocument stops at the first mistake: the text may end anywhere, and the reading itself reports mistakes.
func readDocument(text io.Reader, expected map[string]bool) (d document) {
	tokens := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true))
	if token, err := tokens.ReadToken(); err != nil || token.Kind() != '{' {
		return d
	}
	for name := ""; !d.isExpected; {
		token, err := tokens.ReadToken()
		if err != nil || tokens.StackDepth() == 0 {
			d.alone = err != nil || tokens.PeekKind() != '{'
			break
		}
		_, position := tokens.StackIndex(tokens.StackDepth())
		switch top := tokens.StackDepth() == 1; {
		case token.Kind() == '[':
			d.readArray(tokens, expected)
		case top && position%2 == 1:
			name = spelling.Fold(token.String())
			d.keys++
			d.isExpected = expected[name]
			d.isReply = d.isReply || slices.Contains(replyKeys, name)
			d.hasID = d.hasID || strings.HasSuffix(name, "id") && name != "requestid"
		case top && token.Kind() == '0' && slices.Contains(countKeys, name):
			d.counts = append(d.counts, int64(atoi([]byte(token.String()))))
		}
	}
	return d
}

// readArray reads to the end of the array that has just opened.
func (d *document) readArray(tokens *jsontext.Decoder, expected map[string]bool) {
	keys := slices.Collect(tokens.StackPointer().Tokens())
	path, usual := strings.Join(keys, "."), slices.Contains(usualArrays, strings.ToLower(keys[len(keys)-1]))
	next := tokens.PeekKind()
	ofRecords := next == '{' || next == ']' && usual
	if ofRecords {
		d.arrays = append(d.arrays, path)
		if usual {
			d.usual = append(d.usual, path)
		}
		if next == ']' || firstHasAny(tokens, expected) {
			d.matching = append(d.matching, path)
		}
	}
	for tokens.PeekKind() != ']' {
		if tokens.SkipValue() != nil {
			return
		}
	}
	if _, length := tokens.StackIndex(tokens.StackDepth()); ofRecords {
		d.lengths = append(d.lengths, length)
	}
	_, _ = tokens.ReadToken() // it has been peeked at
}

// firstHasAny reads the object that comes next, and reports whether it has an expected key.
func firstHasAny(tokens *jsontext.Decoder, expected map[string]bool) bool {
	text, err := tokens.ReadValue()
	if err != nil {
		return false
	}
	object, _ := new(scanner).scan(text)
	for child := range object.children() {
		if expected[spelling.Fold(string(child[0].key))] {
			return true
		}
	}
	return false
}
