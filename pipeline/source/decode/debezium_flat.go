package decode

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Debezium's unwrap transform, ExtractNewRecordState, puts the row in place of the event, and adds the parts of the
// envelope that it is asked for: op as __op, source.lsn as __lsn or __source_lsn. __deleted marks a rewritten delete.
const (
	flatOp, flatDeleted, flatSent = "__op", "__deleted", "__ts_ms"
	flatPrefix, flatSourcePrefix  = "__", "__source_"
)

// unmarkedKey is put in the source of an event without __deleted, so that bronze shows that its feed drops deletes.
const unmarkedKey = "without_deletes"

// isAdded tells the transform's fields from the row's, which may start as they do, like Mongoose's __v.
func isAdded(key []byte) bool {
	name, prefixed := bytes.CutPrefix(key, []byte(flatPrefix))
	switch string(name) {
	case "op", "deleted", "ts_ms", "ts_us", "ts_ns", "version", "txId", "xmin", "row", "thread", "query":
		return prefixed
	}
	return prefixed && (bytes.HasPrefix(key, []byte(flatSourcePrefix)) || new(Origin).part(name) != nil)
}

// flatEvent takes such events and CloudEvents apart again, reusing its memory.
type flatEvent struct {
	row, source tree
	text        []byte
}

// envelope returns the parts of a flattened event.
func (f *flatEvent) envelope(event tree) (e envelope) {
	f.row, f.source = append(f.row[:0], event[0]), append(f.source[:0], member{kind: '{'})
	var deleted []byte
	for child := range event.children() {
		switch key := child[0].key; {
		case !isAdded(key):
			f.row = append(f.row, child...)
		case string(key) == flatOp:
			e.op = child.text()
		case string(key) == flatDeleted:
			deleted = child.text()
		case string(key) == flatSent:
			e.sent = child.text()
		default:
			key = bytes.TrimPrefix(bytes.TrimPrefix(key, []byte(flatSourcePrefix)), []byte(flatPrefix))
			f.source = append(f.source, member{key: key, value: child[0].value, kind: child[0].kind})
		}
	}
	if string(deleted) == "true" {
		e.op = []byte("d")
	} else if e.op == nil && deleted != nil {
		e.op = []byte("u") // or an insert, which is applied in the same way
	}
	if deleted == nil {
		f.source = append(f.source, member{key: []byte(unmarkedKey), value: []byte("true"), kind: 't'})
	}
	e.after = f.row
	if len(f.source) > 1 {
		f.source[0].value = f.sourceText()
		e.source = f.source
	}
	return e
}

// sourceText writes the source as the JSON that it was in the envelope.
func (f *flatEvent) sourceText() []byte {
	text := f.text[:0]
	text = append(text, '{')
	for _, m := range f.source[1:] {
		text, _ = jsontext.AppendQuote(text, m.key) // it fails only for text that is not UTF-8, which has been refused
		text = append(text, ':')
		if m.kind == '"' {
			text, _ = jsontext.AppendQuote(text, m.value)
		} else {
			text = append(text, m.value...)
		}
		text = append(text, ',')
	}
	text[len(text)-1] = '}'
	f.text = text
	return text
}
