package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/pipeline/dag"
	"tarn/pipeline/lineage"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/pipeline/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
	"tarn/warehouse/metrics"
	"tarn/warehouse/sqltree"
)

// A Graph is a project's tables and how they follow from each other.
type Graph struct {
	Project *project.Project
	Tables  []*Table // each after its inputs

	byName  map[string]*Table
	sources map[*project.Source]compiledSource
	taint   lineage.Taint
	metrics *metrics.Layer // a run may lack it
	hints   *Workspace     // whose cache may spare a run some compiling; nil outside a run

	panelUses map[*project.Panel]lineage.Uses // filled by Check, and not by a run
}

type compiledSource struct {
	outlook bronze.Outlook
	shape   silver.Shape
}

// A Table is one that a project defines: one of a source's three, or a model.
type Table struct {
	Name   string
	Layer  lake.Layer
	Source *project.Source
	Model  *project.Model
	Inputs []string

	// The rest is known once the graph is compiled. Schema stays nil while it depends on data that has yet to land.
	Schema format.Schema
	Key    []string
	// KeyProven: the key is unique by the form of the query or the mode, whatever the data.
	KeyProven bool
	PII       []string // the columns that hold personal data, or derive from it
	checks    []*quality.Check

	// Of a model:
	tree       sqltree.Node   // nil if it has a mistake
	query      *sqltree.Query // the tree resolved; nil if unresolved says why not
	unresolved error
}

// Table returns the table of that name, or nil.
func (g *Graph) Table(name string) *Table { return g.byName[sqltree.Fold(name)] }

// loadGraph reads the project and its models' parse trees. Mistakes come back beside the graph, which leaves out only
// what they make unknowable, so that compiling can find more.
func (w *Workspace) loadGraph(ctx context.Context, s *engine.Session) (*Graph, project.Diagnostics, error) {
	p, err := project.Load(w.Project.Dir)
	mistakes, located := errors.AsType[project.Diagnostics](err)
	if p == nil || err != nil && !located {
		return nil, nil, err
	}
	g := &Graph{
		Project: p, byName: map[string]*Table{}, sources: map[*project.Source]compiledSource{}, taint: lineage.Taint{},
	}
	var names []string
	add := func(t *Table) {
		g.byName[t.Name], names = t, append(names, t.Name)
	}
	for _, source := range p.Sources {
		bronze := []string{source.BronzeTable()}
		add(&Table{Name: source.BronzeTable(), Layer: lake.Bronze, Source: source})
		add(&Table{Name: source.SilverTable(), Layer: lake.Silver, Source: source, Inputs: bronze})
		add(&Table{Name: source.QuarantineTable(), Layer: lake.Quarantine, Source: source, Inputs: bronze})
	}
	for _, model := range p.Models {
		add(&Table{Name: model.Name, Layer: model.Layer, Model: model})
	}
	for _, name := range names {
		if t := g.byName[name]; t.Model != nil {
			mistakes = append(mistakes, g.parseModel(ctx, s, t)...)
		}
	}
	mistakes = append(mistakes, g.order(names)...)
	return g, mistakes, ctx.Err()
}

func (g *Graph) parseModel(ctx context.Context, s *engine.Session, t *Table) (mistakes project.Diagnostics) {
	file := t.Model.File
	tree, err := s.Parse(ctx, file.Text)
	if err != nil {
		mistake := file.Whole().SQLError(file.Text, err)
		if strings.Contains(mistake.Excerpt, "{{") || strings.Contains(mistake.Excerpt, "{%") {
			mistake = mistake.WithHint("a model has no templating: for ref() or source(), write the table's name")
		}
		return project.Diagnostics{mistake}
	}
	for _, parameter := range sqltree.Find(func(n sqltree.Node) bool { return n.Class() == "PARAMETER" }, tree) {
		mistakes = append(mistakes, placeOf(file, parameter).Errorf("a model takes no parameters").
			WithHint("write the value"))
	}
	if len(sqltree.Find(sqltree.IsWrite, tree)) > 0 {
		return project.Diagnostics{
			file.Whole().Errorf("a model is a SELECT, and this one holds a statement that writes"),
		}
	}
	for _, outside := range sqltree.Find(sqltree.ReadsOutside, tree) {
		mistakes = append(mistakes, placeOf(file, outside).Errorf("a model reads only the project's tables").
			WithHint("make a file a source with `tarn add`; "+
				"range, generate_series, unnest, json_each and json_tree are fine"))
	}
	for _, reference := range sqltree.Tables(tree) {
		name, place := sqltree.TableName(reference), placeOf(file, reference)
		switch input := g.Table(name); {
		case input == nil && g.Table("silver_"+name) != nil:
			mistakes = append(mistakes, place.Errorf("%s is a source, not a table", name).
				WithHint("did you mean %q?", "silver_"+sqltree.Fold(name)))
		case input == nil:
			mistakes = append(mistakes, place.Errorf("the project has no table %q", name).
				Suggest(name, slices.Sorted(maps.Keys(g.byName))))
		case input.Layer == lake.Gold && t.Layer != lake.Gold:
			mistakes = append(mistakes, place.Errorf("a silver model cannot read %s, which is gold", input.Name).
				WithHint("gold is built after silver has passed its checks: move one of the two models"))
		case !slices.Contains(t.Inputs, input.Name):
			t.Inputs = append(t.Inputs, input.Name)
		}
	}
	if len(mistakes) == 0 {
		t.tree = tree
	}
	return mistakes
}

// placeOf is where a node of a model's parse tree was written.
func placeOf(file *project.File, node sqltree.Node) project.Place {
	if span, ok := node.Span(); ok {
		return file.Whole().Narrow(span.Offset, span.Length)
	}
	return file.Whole()
}

// order fills g.Tables. It reports each cycle, and leaves out the model that closes it.
func (g *Graph) order(names []string) (mistakes project.Diagnostics) {
	needs := dag.Graph{}
	for name, t := range g.byName {
		needs[name] = t.Inputs
	}
	for {
		ordered, err := needs.Order(names)
		cycle, found := errors.AsType[dag.CycleError](err)
		if !found {
			for _, name := range ordered {
				g.Tables = append(g.Tables, g.byName[name])
			}
			return mistakes
		}
		t := g.byName[cycle[0]]
		place := t.Model.File.Whole()
		for _, reference := range sqltree.Tables(t.tree) {
			if strings.EqualFold(sqltree.TableName(reference), cycle[1]) {
				place = placeOf(t.Model.File, reference)
			}
		}
		mistakes = append(mistakes, place.Errorf("models read each other in a cycle: %v", cycle))
		t.tree, needs[t.Name] = nil, nil
	}
}
