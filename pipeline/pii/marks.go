// Package pii owns what counts as personal data. It decides that from names in the project's files, never from what
// has been delivered, and applies it to stored tables through the lineage that each version records.
package pii

import (
	"slices"
	"strings"

	"tarn/pipeline/spelling"
)

// Names are some of a source's columns, and the raw fields that they read.
type Names struct {
	Columns []string `json:"columns,omitempty"`
	Fields  []string `json:"fields,omitempty"`
}

// Add adds a column and its fields.
func (n *Names) Add(column string, fields []string) {
	*n = n.with(Names{[]string{strings.ToLower(column)}, fields})
}

// Empty reports whether there is no name.
func (n Names) Empty() bool { return len(n.Columns)+len(n.Fields) == 0 }

func (n Names) with(other Names) Names {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return Names{union(n.Columns, other.Columns), union(n.Fields, other.Fields)}
}

// without leaves out the names that other has too.
func (n Names) without(other Names) Names {
	return Names{
		Columns: slices.DeleteFunc(slices.Clone(n.Columns), other.hasColumn),
		Fields:  slices.DeleteFunc(slices.Clone(n.Fields), other.hasField),
	}
}

func (n Names) hasField(name string) bool {
	return slices.ContainsFunc(n.Fields, func(own string) bool { return spelling.Fold(own) == spelling.Fold(name) })
}

func (n Names) hasColumn(name string) bool { return slices.Contains(n.Columns, strings.ToLower(name)) }

// Touches reports whether a field is one of the fields, however it is spelt, or is inside or around one.
func (n Names) Touches(field string) bool {
	return slices.ContainsFunc(n.Fields, func(own string) bool { return holds(own, field) || holds(field, own) })
}

// covers reports whether a field is one of the fields, or inside one.
func (n Names) covers(field string) bool {
	return slices.ContainsFunc(n.Fields, func(own string) bool { return holds(own, field) })
}

// holds reports whether inner is the field outer, however it is spelt, or a dotted path into it.
func holds(outer, inner string) bool {
	outer = spelling.Fold(outer)
	for i, r := range inner {
		if i > 0 && (r == '.' || r == '[') && spelling.Fold(inner[:i]) == outer {
			return true
		}
	}
	return spelling.Fold(inner) == outer
}

// A Source is what a source's file says of personal data.
type Source struct {
	Marked Names // has `pii: true`
	Plain  Names // is declared, and made from nothing that is marked
	// Cleared is the columns that are declared without a mark, and the fields that they take as they are.
	Cleared Names
	// Mistaken is set if the file has a mistake, so that it may declare more. Unclear is set too if that may be a mark
	// which nobody has seen.
	Mistaken, Unclear bool
}
