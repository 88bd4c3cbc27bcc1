package project

import (
	"fmt"
	"strings"
)

// A File is one of a project's files. It remembers where each YAML key and value was written, so that a mistake found
// long after loading can still be pointed at.
type File struct {
	Path string // relative to the project, with forward slashes
	Text string

	keys, values map[string]Place // by pathKey
	environment  *environment
	unset        map[Purpose]Diagnostics
}

func newFile(path, text string) *File {
	return &File{
		Path: path, Text: text, keys: map[string]Place{}, values: map[string]Place{}, unset: map[Purpose]Diagnostics{},
	}
}

// Whole is the file as a place.
func (f *File) Whole() Place { return Place{file: f, offset: -1} }

// At returns where the value at a path of keys and list indexes was written, as in At("columns", "amount", "type").
// If it was not written, the place is that of its nearest ancestor.
func (f *File) At(path ...any) Place {
	if place, ok := f.values[pathKey(path)]; ok {
		return place
	}
	return f.KeyAt(path...)
}

// KeyAt is like At, but prefers the last key of the path to its value.
func (f *File) KeyAt(path ...any) Place {
	if place, ok := f.keys[pathKey(path)]; ok {
		return place
	}
	if len(path) == 0 {
		return f.Whole()
	}
	if place, ok := f.values[pathKey(path)]; ok {
		return place
	}
	return f.At(path[:len(path)-1]...)
}

// Has reports whether the file has the last key of path.
func (f *File) Has(path ...any) bool {
	_, ok := f.keys[pathKey(path)]
	return ok
}

func pathKey(path []any) string {
	var key strings.Builder
	for _, step := range path {
		fmt.Fprint(&key, step, "\x00")
	}
	return key.String()
}
