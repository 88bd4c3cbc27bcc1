package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/lineage"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/catalog"
	"tarn/warehouse/spark"
	"tarn/warehouse/sqltree"
)

// A Table is one that a project defines: one of a source's three, or a model.
type Table struct {
	Name   string
	Layer  catalog.Layer
	Source *project.Source
	Model  *project.Model
	Inputs []string
	// OnSpark says that Spark computes the model, or the source's mode.
	OnSpark bool

	tree       sqltree.Node // of a model; nil if it has a mistake
	sparkQuery *spark.Query // in place of the tree, if it is in Spark's dialect
	Reads      Reads        // of either

	// The rest is known only in a Manifest.

	Schema format.Schema // nil while it depends on data that has yet to land
	Key    []string
	// KeyProven says that the key is unique by the form of the query or the mode, whatever the data.
	KeyProven bool
	PII       []string // the columns that hold personal data, or derive from it
	Checks    []*quality.Check

	query       *sqltree.Query // a model's tree resolved; nil if unresolved says why not
	unresolved  error
	sparkInputs map[string]format.Schema
	sparkTrace  *sqltree.Query // a query with the lineage of the one in Spark's dialect; nil if unresolved says why not
}

// Reads says what a model's rows depend on besides its inputs.
type Reads struct {
	Clock, Random, MaskKey bool
	TimeOfDay              bool // it reads more of the clock than the date
}

// LostCommitsCheck is the name of a bronze table's check that it has all the commits that it once had.
func (t *Table) LostCommitsCheck() string { return t.Source.BronzeTable() + ".lost_commits" }

// Position is where a node of a model's parse tree was written, as FILE:LINE:COLUMN.
func (t *Table) Position(node sqltree.Node) string {
	at := placeOf(t.Model.File, node).Errorf("")
	return fmt.Sprintf("%s:%d:%d", at.File, at.Line, at.Column)
}

// CheckedTables returns the tables that one of t's checks is about. When it fails, any of them may be at fault.
func (t *Table) CheckedTables(check string) []string {
	tables := []string{t.Name} // all that a check of its deliveries reads
	if at := slices.IndexFunc(t.Checks, func(c *quality.Check) bool { return c.Name == check }); at >= 0 {
		tables = slices.Clone(t.Checks[at].Reads)
	}
	if t.Source != nil { // the rows that fail are in bronze too
		tables = append(tables, t.Source.BronzeTable())
	}
	return tables
}

func (t *Table) forChecks() quality.Table {
	return quality.Table{
		Name: t.Name, Layer: t.Layer, Schema: t.Schema, Key: t.Key, KeyProven: t.KeyProven,
		PII: t.PII, Exposed: t.exposedFields(),
	}
}

// declaredChecks returns those in the table's file.
func (t *Table) declaredChecks() (*project.File, []project.Check) {
	switch {
	case t.Model != nil:
		return t.Model.File, t.Model.Checks
	case t.Layer == catalog.Silver:
		return t.Source.File, t.Source.Checks
	}
	return nil, nil
}

// mayRead reports whether a model, or a check of the table, names another table. It needs no compiling.
func (t *Table) mayRead(name string) bool {
	file, checks := t.declaredChecks()
	return t.Model != nil && slices.Contains(t.Inputs, name) ||
		len(checks) > 0 && strings.Contains(sqltree.Fold(file.Text), name)
}

// resolved is a model's query as Tarn follows it, or nil if it cannot.
func (t *Table) resolved() *sqltree.Query {
	return cmp.Or(t.query, t.sparkTrace)
}

func (t *Table) columns() (columns []lineage.Column) {
	for _, name := range t.Schema.Names() {
		columns = append(columns, lineage.Column{Table: t.Name, Name: name})
	}
	return columns
}
