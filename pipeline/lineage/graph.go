// Package lineage owns where each value comes from: from a file's field, through bronze, silver and gold, to a metric.
// The same trace keeps personal data out of gold.
package lineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A Column is a table's, a file's field, or a metric or dimension of a metrics file.
type Column struct{ Table, Name string }

// RowsOf stands for which rows a table has. Every column of the table depends on it.
func RowsOf(table string) Column { return Column{table, "*"} }

func (c Column) String() string { return c.Table + "." + c.Name }

func compareColumns(a, b Column) int {
	return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name))
}

func (u Uses) sorted() []Column { return slices.SortedFunc(maps.Keys(u), compareColumns) }

// A Node is a column in a graph.
type Node struct {
	ID     string `json:"id"`
	Table  string `json:"table"`
	Column string `json:"column"` // * stands for the table's rows
	Layer  string `json:"layer"`  // file, a layer of the lake, or metrics
	PII    bool   `json:"pii,omitempty"`
	// Use is, in the answer to Upstream or Impact, the strongest way in which it is tied to the column asked about.
	Use Use `json:"use,omitempty"`
}

func (n Node) column() Column { return Column{n.Table, n.Column} }

// An Edge leads from a column to one that depends on it.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	Use  Use    `json:"use"`
}

// A View is a graph, or the part of one that Upstream or Impact found. Its nodes are in the order of their tables.
type View struct {
	Column     string `json:"column,omitempty"` // the one asked about
	Nodes      []Node `json:"nodes"`
	Edges      []Edge `json:"edges"`
	Incomplete bool   `json:"incomplete,omitempty" doc:"A metrics file has a mistake, so metrics and panels may be missing."`
}

// A Graph is a project's lineage. The zero value is empty. It may have cycles: a table's rows can depend on one of its
// own columns, which depends on its rows.
type Graph struct {
	nodes           []Node
	inputs, readers map[Column]Uses
}

// Add adds a table, or a file or metrics file as if it were one. pii names its personal columns.
func (g *Graph) Add(layer, table string, columns, pii []string, trace Trace) {
	if g.inputs == nil {
		g.inputs, g.readers = map[Column]Uses{}, map[Column]Uses{}
	}
	add := func(column Column, inputs Uses) {
		if _, known := g.inputs[column]; known {
			return
		}
		g.inputs[column] = inputs
		g.nodes = append(g.nodes, Node{
			ID: column.String(), Table: table, Column: column.Name, Layer: layer, PII: slices.Contains(pii, column.Name),
		})
		for input, use := range inputs {
			if g.readers[input] == nil {
				g.readers[input] = Uses{}
			}
			g.readers[input][column] = use
		}
	}
	add(RowsOf(table), trace.Rows)
	for i, name := range columns {
		inputs := Uses{RowsOf(table): Filter}
		if trace.Columns != nil {
			maps.Copy(inputs, trace.Columns[i])
		}
		add(Column{table, name}, inputs)
	}
}

// Find returns the column that TABLE.COLUMN names, in any letter case.
func (g *Graph) Find(id string) (Column, bool) {
	for _, matches := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if at := slices.IndexFunc(g.nodes, func(n Node) bool { return matches(n.ID, id) }); at >= 0 {
			return g.nodes[at].column(), true
		}
	}
	return Column{}, false
}

// IDs lists every column as Find takes it.
func (g *Graph) IDs() []string {
	ids := make([]string, len(g.nodes))
	for i, n := range g.nodes {
		ids[i] = n.ID
	}
	return ids
}

// All is the whole graph.
func (g *Graph) All() View { return g.view("", nil) }

// Upstream is a column and all that it depends on.
func (g *Graph) Upstream(column Column) View { return g.view(column.String(), reach(column, g.inputs)) }

// Impact is a column and all that depends on it.
func (g *Graph) Impact(column Column) View { return g.view(column.String(), reach(column, g.readers)) }

// reach finds every column that steps lead to from start, each with the use of the strongest path to it.
func reach(start Column, steps map[Column]Uses) Uses {
	reached := Uses{start: Value}
	for pending := []Column{start}; len(pending) > 0; pending = pending[1:] {
		for next, step := range steps[pending[0]] {
			if reached.note(next, weaker(reached[pending[0]], step)) {
				pending = append(pending, next)
			}
		}
	}
	return reached
}

// view has the nodes that were reached, or all if that is nil.
func (g *Graph) view(column string, reached Uses) View {
	v := View{Column: column, Nodes: []Node{}, Edges: []Edge{}}
	has := func(c Column) bool {
		_, known := g.inputs[c]
		return known && (reached == nil || reached[c] != "")
	}
	for _, n := range g.nodes {
		if !has(n.column()) {
			continue
		}
		n.Use = reached[n.column()]
		v.Nodes = append(v.Nodes, n)
		inputs := g.inputs[n.column()]
		for _, input := range inputs.sorted() {
			if has(input) {
				v.Edges = append(v.Edges, Edge{From: input.String(), To: n.ID, Use: inputs[input]})
			}
		}
	}
	return v
}
