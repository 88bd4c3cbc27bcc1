package silver

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tarn/warehouse/engine"
)

// pathFunction gives the text at a dotted path in JSON, or NULL. DuckDB's own would round numbers to doubles, and match
// keys only as they are spelt.
var pathFunction = engine.Function{
	Parameters: []engine.ValueType{engine.Varchar, engine.Varchar}, Result: engine.Varchar,
	Call: func(c *engine.Call) error {
		var finder pathFinder
		texts, paths := &c.Arguments[0], &c.Arguments[1]
		for row := range c.Rows {
			if texts.IsNull(row) {
				c.SetNull(row)
			} else if text, found := finder.text(texts.Bytes(row), borrow(paths.Bytes(row))); found {
				c.SetText(row, text)
			} else {
				c.SetNull(row)
			}
		}
		return nil
	},
}

type pathFinder struct {
	source bytes.Buffer
	in     jsontext.Decoder
}

func (f *pathFinder) text(json []byte, path string) ([]byte, bool) {
	value, err := f.find(json, path)
	if err != nil {
		value, err = f.find(lenient.ReplaceAllFunc(json, standardized), path)
	}
	if err == nil && value.Kind() == '"' {
		text, err := jsontext.AppendUnquote(nil, value)
		return text, err == nil
	}
	return value, err == nil && value != nil && value.Kind() != 'n'
}

func (f *pathFinder) find(value jsontext.Value, path string) (_ jsontext.Value, err error) {
	for step := range strings.SplitSeq(path, ".") {
		if value, err = f.member(value, step); err != nil || value == nil {
			return nil, err
		}
	}
	return value, nil
}

// member returns an array's item, or an object's value: that of the very key, or else of the first that is spelt like it.
func (f *pathFinder) member(outer jsontext.Value, step string) (found jsontext.Value, err error) {
	f.source = *bytes.NewBuffer(outer)
	f.in.Reset(&f.source, jsontext.AllowDuplicateNames(true))
	opening, err := f.in.ReadToken()
	if err != nil || opening.Kind() != '{' && opening.Kind() != '[' {
		return nil, err
	}
	isObject := opening.Kind() == '{'
	for i := 0; f.in.PeekKind() != '}' && f.in.PeekKind() != ']'; i++ {
		name := strconv.Itoa(i)
		if isObject {
			key, err := f.in.ReadToken()
			if err != nil {
				return nil, err
			}
			name = key.String()
		}
		raw, err := f.in.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(f.in.InputOffset())
		if value := outer[end-len(raw) : end]; name == step {
			return value, nil
		} else if isObject && found == nil && isSpeltLike(name, step) {
			found = value
		}
	}
	return found, nil
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// isSpeltLike reports whether two keys differ only in case and in what separates their words. A record may omit a key,
// so it takes more than it does for headers: _id is not id, nor is discount% discount.
func isSpeltLike(a, b string) bool {
	return a != "" && b != "" && strings.EqualFold(a[:1]+withoutSeparators.Replace(a[1:]), b[:1]+withoutSeparators.Replace(b[1:]))
}
