package pipeline

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/lineage"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
	"tarn/warehouse/metrics"
	"tarn/warehouse/sqltree"
)

// MetricTables is what metrics may read: the given gold tables, and the figures of Tarn's own.
func MetricTables(gold []string, schemaOf func(table string) format.Schema) metrics.Tables {
	return metrics.Tables{
		Joinable: gold, Readable: slices.Concat(gold, slices.Sorted(maps.Keys(OpsFigures))),
		Schema: func(name string) format.Schema {
			if figures, own := OpsFigures[name]; own {
				private := func(f format.Field) bool { return !slices.Contains(figures, f.Name) }
				return slices.DeleteFunc(ops.Schemas()[name], private)
			}
			return schemaOf(name)
		},
	}
}

// compileMetrics checks the files under metrics/ against gold, and has the gold gate prove each join many-to-one.
func (g *Graph) compileMetrics(ctx context.Context, s *engine.Session) project.Diagnostics {
	var gold []string
	for _, t := range g.Tables {
		if t.Layer == lake.Gold {
			gold = append(gold, t.Name)
		}
	}
	tables := MetricTables(gold, func(name string) format.Schema { return g.Table(name).Schema })
	layer, problems := metrics.Compile(ctx, s, g.Project.MetricModels(), tables, g.Project.WeekStart)
	g.metrics = layer
	for _, key := range layer.Keys() {
		g.requireUnique(g.Table(key.Table), "join_on_"+sqltree.Fold(strings.Join(key.Columns, "_")), key.Columns,
			"metrics join to it on these columns, and would count a row once for each match: "+
				"make them unique in the model, or join on a key")
	}
	return g.Project.MetricMistakes(problems)
}

// traceMetrics adds each file under metrics/ as the table metrics/NAME, which no other table can be called.
func (g *Graph) traceMetrics(traced *lineage.Graph) {
	readings := g.metrics.Readings()
	for _, model := range g.Project.Metrics {
		var names []string
		var trace lineage.Trace
		for _, reading := range readings {
			if reading.Model != model.Name {
				continue
			}
			uses := lineage.Uses{}
			for _, table := range reading.Tables {
				uses[lineage.RowsOf(table)] = lineage.Filter
			}
			for _, column := range reading.Steering {
				uses[lineage.Column(column)] = lineage.Filter
			}
			for _, column := range reading.Columns {
				uses[lineage.Column(column)] = lineage.Value
			}
			names, trace.Columns = append(names, reading.Name), append(trace.Columns, uses)
		}
		traced.Add("metrics", "metrics/"+model.Name, names, nil, trace)
	}
}
