package decode

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/pipeline/spelling"
)

// objects turns JSON objects into rows. A nested object is kept whole, as JSON, and each value in it also gets a field
// with a dotted name: DuckDB would read it from the JSON more slowly, and round its numbers.
type objects struct {
	*file
	root   key
	nested int // fields so far
}

// key is a key that has been seen at some place in the records.
type key struct {
	name    string
	field   *field
	setIn   int64 // the last record that had it
	inside  map[string]*key
	first   *key // the first key inside it, in the last record that had any
	next    *key // the key after it, in the last record that had one
	logical *logicalType
}

// set gives the current row the members of an object that is at parent.
func (o *objects) set(parent *key, object tree) (fault string, err error) {
	guess := &parent.first // records mostly have the same keys in the same order
	for i := 1; i < len(object); i += 1 + object[i].nested {
		m := &object[i]
		if *guess == nil || (*guess).name != string(m.key) {
			if *guess, err = o.find(parent, m.key); err != nil {
				return "", err
			} else if *guess == nil {
				continue
			}
		}
		k := *guess
		guess = &k.next
		if k.setIn == o.Mark.Records {
			fault = "it has the same key twice"
			continue
		}
		k.setIn = o.Mark.Records
		if m.kind == 'n' {
			continue
		}
		if k.logical != nil {
			k.field.column.Set(o.row, k.logical.render(object[i:i+1+m.nested]))
			continue
		}
		k.field.column.Set(o.row, m.value)
		o.hint(k.field, m)
		if m.nested > 0 {
			o.batch.bytes += len(m.value)
			inner, err := o.set(k, object[i:i+1+m.nested])
			if err != nil {
				return "", err
			} else if inner != "" {
				fault = inner
			}
		}
	}
	return fault, nil
}

// hint notes what a value shows that its text alone would not.
func (o *objects) hint(f *field, m *member) {
	isEvent := o.Found.Format == Debezium
	switch {
	case f.Hints&spelling.SawDecimalPoint != 0:
	case m.kind == 0 && (isEvent || bytes.IndexByte(m.value, '.') >= 0):
		f.Hints |= spelling.SawDecimalPoint // a number of JSON's own, even if it looks like thousands or like base64
	case m.kind == '"' && isEvent && f.Hints&spelling.SawBase64 == 0 && spelling.OnlyBase64(m.value):
		f.Hints |= spelling.SawBase64
	}
}

// find returns a key inside parent, adding its field if it is new. It returns nil if there is no room for a nested one.
func (o *objects) find(parent *key, name []byte) (*key, error) {
	if known := parent.inside[string(name)]; known != nil {
		return known, nil
	}
	k := &key{name: string(name)}
	fieldName, parentName := k.name, ""
	if parent.field != nil {
		if o.nested == maxNestedFields {
			o.Truncated = true
			return nil, nil
		}
		o.nested++
		fieldName, parentName = parent.field.Name+"."+k.name, parent.field.Name
	}
	if parent.inside == nil {
		parent.inside = map[string]*key{}
	}
	parent.inside[k.name] = k
	var err error
	k.field, err = o.addField(fieldName, parentName)
	return k, err
}

// FindRecords returns the path of the array of records that the first object of a text wraps, as an API's reply does.
// It returns "" if that object is itself a record. expected is as in Options.
func FindRecords(head []byte, expected map[string]bool) (string, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(head), []byte{'{'}) {
		return "", nil
	}
	var arrays, matching, usual []string
	keys, hasID := 0, false
	tokens := jsontext.NewDecoder(bytes.NewBuffer(head), jsontext.AllowDuplicateNames(true))
	for {
		token, err := tokens.ReadToken()
		if err != nil || tokens.StackDepth() == 0 {
			break // the head may end anywhere, and the reading itself reports mistakes
		}
		kind, length := tokens.StackIndex(tokens.StackDepth())
		if kind == '{' && length%2 == 1 && tokens.StackDepth() == 1 {
			name := spelling.Fold(token.String())
			if expected[name] {
				return "", nil
			}
			keys, hasID = keys+1, hasID || strings.HasSuffix(name, "id") && name != "requestid"
		}
		if token.Kind() != '[' {
			continue
		}
		path := slices.Collect(tokens.StackPointer().Tokens())
		if next := tokens.PeekKind(); next == '{' || next == ']' && slices.Contains(usualArrays, path[len(path)-1]) {
			arrays = append(arrays, strings.Join(path, "."))
			if slices.Contains(usualArrays, strings.ToLower(path[len(path)-1])) {
				usual = append(usual, arrays[len(arrays)-1])
			}
			if next == ']' || firstHasAny(tokens, expected) {
				matching = append(matching, arrays[len(arrays)-1])
			}
		}
		for depth := tokens.StackDepth(); err == nil && tokens.StackDepth() >= depth; {
			_, err = tokens.ReadToken()
		}
	}
	candidates := usual
	switch {
	case len(expected) > 0:
		candidates = matching
	case hasID:
		return "", nil
	case len(usual) == 0 && keys == len(arrays):
		candidates = arrays
	}
	if len(candidates) > 1 {
		return "", needs("records", "it has several arrays of records: set records to one of %s",
			strings.Join(candidates, ", "))
	}
	return strings.Join(candidates, ""), nil
}

// usualArrays are the keys under which APIs put their records.
var usualArrays = []string{"data", "records", "items", "results", "rows", "value", "values", "entries"}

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
