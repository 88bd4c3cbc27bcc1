package compile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"tarn/internal/dag"
	"tarn/pipeline/pii"
	"tarn/pipeline/project"
	"tarn/pipeline/quality"
	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// Parsed is a project whose tables are known, with what each reads, but not their columns. That is enough for a run to
// start ingesting. It leaves out only what its mistakes make unknowable, so that compiling can find more.
type Parsed struct {
	Graph
	Project  *project.Project
	Policy   *pii.Policy
	Mistakes project.Diagnostics

	compiler Compiler
}

// Parse reads the parse trees of a project's models. remembered is what runs have seen of its pii marks. From then on
// the session uses memo.
func (c Compiler) Parse(
	ctx context.Context, s *engine.Session, files Files, memo *engine.Memo, remembered pii.MarkHistory,
) (*Parsed, error) {
	if len(files.Project.Redactions()) > 0 {
		memo.Private = func(text string) bool { return files.Project.Redact(text) != text }
	}
	s.Analyzer.UseMemo(memo)
	policy, err := c.Policy(ctx, files, remembered, func() (*engine.Session, error) { return s, nil })
	if err != nil {
		return nil, err
	}
	p := &Parsed{Graph: Graph{byName: map[string]*Table{}}, Project: files.Project, Policy: policy, compiler: c}
	var names, texts []string
	models := dag.Graph{}
	for _, t := range c.declaredTables(files.Project) {
		p.byName[t.Name] = t
		names = append(names, t.Name)
		_, checks := t.declaredChecks()
		texts = append(texts, quality.Texts(checks)...)
		if t.Model != nil {
			models[t.Name] = nil
			texts = append(texts, t.Model.File.Text)
		}
	}
	parseAhead(ctx, s, texts)
	inModels, err := p.inParallel(ctx, s, models, func(s *engine.Session, name string) error {
		return p.parseModel(ctx, s, p.byName[name]).Err()
	})
	if err != nil {
		return nil, err
	}
	cycles := p.order(names)
	p.Mistakes = slices.Concat(files.Mistakes, inModels, cycles)
	return p, nil
}

func (c Compiler) declaredTables(p *project.Project) (tables []*Table) {
	onSpark := func(named string) bool { return cmp.Or(c.Engine, named) == project.Spark }
	for _, source := range p.Sources {
		raw := []string{source.BronzeTable()}
		tables = append(tables,
			&Table{Name: source.BronzeTable(), Layer: catalog.Bronze, Source: source},
			&Table{Name: source.SilverTable(), Layer: catalog.Silver, Source: source, Inputs: raw, OnSpark: onSpark(source.Engine)},
			&Table{Name: source.QuarantineTable(), Layer: catalog.Quarantine, Source: source, Inputs: raw})
	}
	for _, model := range p.Models {
		tables = append(tables, &Table{Name: model.Name, Layer: model.Layer, Model: model, OnSpark: onSpark(model.Engine)})
	}
	return tables
}

// parseAhead has DuckDB parse texts many at a time, which is quicker, and leaves the trees in the session's memo.
func parseAhead(ctx context.Context, s *engine.Session, texts []string) {
	var all sync.WaitGroup
	for part := range slices.Chunk(texts, max(tablesPerSession, 1+len(texts)/runtime.GOMAXPROCS(0))) {
		all.Go(func() { s.Analyzer.ParseAhead(ctx, part) })
	}
	all.Wait()
}

func (p *Parsed) parseModel(ctx context.Context, s *engine.Session, t *Table) (mistakes project.Diagnostics) {
	if t.OnSpark {
		return p.parseOnSpark(t)
	}
	file := t.Model.File
	tree, err := s.Analyzer.Parse(ctx, file.Text)
	if err != nil {
		mistake := file.Whole().SQLError(file.Text, err)
		if strings.Contains(mistake.Excerpt, "{{") || strings.Contains(mistake.Excerpt, "{%") {
			mistake = mistake.WithHint("a model has no templating: for ref() or source(), write the table's name")
		}
		return project.Diagnostics{mistake}
	}
	writes := false
	sqltree.Walk(tree, func(n sqltree.Node) bool {
		if n.Class() == "PARAMETER" {
			mistakes = append(mistakes, placeOf(file, n).Errorf("a model takes no parameters").
				WithHint("write the value"))
		} else if sqltree.ReadsOutside(n) {
			mistakes = append(mistakes, placeOf(file, n).Errorf("a model reads only the project's tables").
				WithHint("make a file a source with `tarn add`; "+
					"range, generate_series, unnest, json_each and json_tree are fine"))
		}
		writes = writes || sqltree.IsWrite(n)
		t.Reads.Clock = t.Reads.Clock || sqltree.ReadsClock(n)
		t.Reads.TimeOfDay = t.Reads.TimeOfDay || sqltree.ReadsTimeOfDay(n)
		t.Reads.Random = t.Reads.Random || sqltree.IsRandom(n)
		t.Reads.MaskKey = t.Reads.MaskKey || sqltree.FunctionName(n) == "mask"
		return true
	})
	if writes {
		return project.Diagnostics{
			file.Whole().Errorf("a model is a SELECT, and this one holds a statement that writes"),
		}
	}
	for _, reference := range sqltree.Tables(tree) {
		mistakes = append(mistakes, p.addInput(t, sqltree.TableName(reference), placeOf(file, reference))...)
	}
	if len(mistakes) == 0 {
		t.tree = tree
	}
	return mistakes
}

// addInput notes that a model reads the table that it names at place.
func (p *Parsed) addInput(t *Table, name string, place project.Place) project.Diagnostics {
	switch input := p.Table(name); {
	case input == nil && p.Table("silver_"+name) != nil:
		return project.Diagnostics{place.Errorf("%s is a source, not a table", name).
			WithHint("did you mean %q?", "silver_"+sqltree.Fold(name))}
	case input == nil:
		return project.Diagnostics{place.Errorf("the project has no table %q", name).
			Suggest(name, slices.Sorted(maps.Keys(p.byName)))}
	case input.Layer == catalog.Gold && t.Layer != catalog.Gold:
		return project.Diagnostics{place.Errorf("a silver model cannot read %s, which is gold", input.Name).
			WithHint("gold is built after silver has passed its checks: move one of the two models")}
	case !slices.Contains(t.Inputs, input.Name):
		t.Inputs = append(t.Inputs, input.Name)
	}
	return nil
}

// placeOf is where a node of a model's parse tree was written.
func placeOf(file *project.File, node sqltree.Node) project.Place {
	if span, ok := node.Span(); ok {
		return file.Whole().Narrow(span.Offset, span.Length)
	}
	return file.Whole()
}

// order fills in Tables. It reports each cycle, and leaves out the model that closes it.
func (p *Parsed) order(names []string) (mistakes project.Diagnostics) {
	needs := dag.Graph{}
	for name, t := range p.byName {
		needs[name] = t.Inputs
	}
	for {
		ordered, err := needs.Order(names)
		cycle, found := errors.AsType[dag.CycleError](err)
		if !found {
			for _, name := range ordered {
				p.Tables = append(p.Tables, p.byName[name])
			}
			return mistakes
		}
		t := p.byName[cycle[0]]
		place := t.Model.File.Whole()
		for _, reference := range sqltree.Tables(t.tree) {
			if strings.EqualFold(sqltree.TableName(reference), cycle[1]) {
				place = placeOf(t.Model.File, reference)
			}
		}
		mistakes = append(mistakes, place.Errorf("models read each other in a cycle: %v", cycle))
		t.tree, t.sparkQuery, needs[t.Name] = nil, nil, nil
	}
}
