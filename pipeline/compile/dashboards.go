package compile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/lineage"
	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/guard"
	"tarn/warehouse/metrics"
	"tarn/warehouse/metricspec"
	"tarn/warehouse/sqltree"
)

// A dashboardChecker checks each panel against the metrics and tables that it shows, and notes which columns it uses.
type dashboardChecker struct {
	project   *project.Project
	tables    metrics.Tables
	metrics   *metrics.Layer
	panelUses map[*project.Panel]lineage.Uses
	queries   map[*project.Panel]string // what a panel runs in place of its own SQL
}

func newDashboardChecker(p *project.Project, tables metrics.Tables, layer *metrics.Layer) dashboardChecker {
	return dashboardChecker{
		project: p, tables: tables, metrics: layer,
		panelUses: map[*project.Panel]lineage.Uses{}, queries: map[*project.Panel]string{},
	}
}

// A PanelCheck is what was found in one panel.
type PanelCheck struct {
	Mistakes project.Diagnostics
	SQL      string // to run in place of the panel's own, or ""
}

// CheckPanels finds in a dashboard what Check does, by each panel's index, but against tables that exist already. So it
// compiles no model. It needs the session only if a panel has SQL. problems are those of the layer.
func CheckPanels(
	ctx context.Context, s *engine.Session, files Files, d *project.Dashboard,
	tables metrics.Tables, layer *metrics.Layer, problems []metricspec.Problem,
) []PanelCheck {
	c, found := newDashboardChecker(files.Project, tables, layer), make([]PanelCheck, len(d.Panels))
	// The panel's own request then fails, and says what is wrong with the definition.
	lacksDefinition := func(panel project.Panel) bool {
		_, err := layer.Plan(metrics.RequestFor(panel.Selection()))
		mistake, ok := errors.AsType[*metrics.RequestError](err)
		return ok && mistake.Undefined != "" &&
			len(files.Project.MistakesBehind(mistake.Undefined, problems))+len(files.Mistakes.Under("metrics")) > 0
	}
	for i, panel := range d.Panels {
		if panel.SQL != "" {
			found[i].Mistakes = c.checkQueryPanel(ctx, s, d, i)
			found[i].SQL = c.queries[&d.Panels[i]]
		} else if len(panel.Metrics) > 0 && !lacksDefinition(panel) {
			found[i].Mistakes = c.checkMetricPanel(d, i)
		}
	}
	return found
}

// check takes the mistakes that the rest of the project has.
func (c dashboardChecker) check(ctx context.Context, s *engine.Session, others project.Diagnostics) (mistakes project.Diagnostics) {
	// A metric that is missing may be one whose table has no columns yet, or whose file has a mistake.
	described, defined := c.metrics.Describe(), 0
	for _, model := range c.project.Metrics {
		defined += len(model.Metrics)
	}
	complete := len(described) == defined && len(others.Under("metrics")) == 0
	for _, d := range c.project.Dashboards {
		for i := range d.Panels {
			if d.Panels[i].SQL != "" {
				mistakes = append(mistakes, c.checkQueryPanel(ctx, s, d, i)...)
			} else if complete && len(d.Panels[i].Metrics) > 0 {
				mistakes = append(mistakes, c.checkMetricPanel(d, i)...)
			}
		}
		if complete {
			mistakes = append(mistakes, checkDashboardFilters(d, described)...)
		}
	}
	return mistakes
}

func checkDashboardFilters(d *project.Dashboard, described []metrics.Description) (mistakes project.Diagnostics) {
	offered := map[string]bool{}
	for _, m := range described {
		if slices.ContainsFunc(d.Panels, func(p project.Panel) bool { return hasName(p.Metrics, m.Name) }) {
			for _, dimension := range m.Dimensions {
				offered[dimension.Name] = true
			}
		}
	}
	valid := slices.Sorted(maps.Keys(offered))
	for i, name := range d.Filters {
		if !hasName(valid, name) {
			mistakes = append(mistakes, d.File.At("filters", i).
				Errorf("no metric on this dashboard has the dimension %q", name).Suggest(name, valid))
		}
	}
	return mistakes
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func (c dashboardChecker) checkMetricPanel(d *project.Dashboard, index int) project.Diagnostics {
	panel := &d.Panels[index]
	request := metrics.RequestFor(panel.Selection())
	plan, err := c.metrics.Plan(request)
	if mistake, ok := errors.AsType[*metrics.RequestError](err); ok {
		place := placeInPanel(d, index, mistake.Typed)
		return project.Diagnostics{place.Errorf("%s", mistake.Message).Suggest(mistake.Typed, mistake.Valid)}
	}
	uses, filtered := lineage.Uses{}, slices.Clone(d.Filters)
	for _, filter := range request.Filters {
		filtered = append(filtered, filter.Dimension)
	}
	for _, model := range c.project.Metrics {
		column := func(name string) lineage.Column { return lineage.Column{Table: "metrics/" + model.Name, Name: name} }
		for _, m := range model.Metrics {
			if hasName(panel.Metrics, m.Name) {
				uses[column(m.Name)] = lineage.Value
			}
		}
		for _, dimension := range model.Dimensions {
			switch {
			case !slices.Contains(plan.Tables, model.Table):
			case hasName(panel.By, dimension.Name):
				uses[column(dimension.Name)] = lineage.Value
			case hasName(filtered, dimension.Name):
				uses[column(dimension.Name)] = lineage.Filter
			}
		}
	}
	c.panelUses[panel] = uses
	return nil
}

// placeInPanel is where a panel names something or, failing that, the panel's type.
func placeInPanel(d *project.Dashboard, index int, name string) project.Place {
	panel := d.Panels[index]
	if _, ok := panel.Where[name]; ok {
		return d.File.KeyAt("panels", index, "where", name)
	} else if _, ok := panel.WhereNot[name]; ok {
		return d.File.KeyAt("panels", index, "where_not", name)
	} else if at := slices.Index(panel.By, name); at >= 0 {
		return d.File.At("panels", index, "by", at)
	} else if name != "" && name == panel.Metric {
		return d.File.At("panels", index, "metric")
	} else if at := slices.Index(panel.Metrics, name); at >= 0 && panel.Metric == "" {
		return d.File.At("panels", index, "metrics", at)
	}
	return d.File.At("panels", index, "type")
}

func (c dashboardChecker) checkQueryPanel(
	ctx context.Context, s *engine.Session, d *project.Dashboard, index int,
) project.Diagnostics {
	panel, place := &d.Panels[index], d.File.At("panels", index, "sql")
	failed := func(err error) project.Diagnostics { return project.Diagnostics{place.SQLError(panel.SQL, err)} }
	statement, err := guard.Check(ctx, s, panel.SQL)
	if err != nil {
		return failed(err)
	}
	tables, schemas := c.tables, map[string]format.Schema{}
	for _, table := range statement.Tables {
		if !slices.Contains(tables.Readable, table.Name) {
			return project.Diagnostics{place.Errorf("a panel reads gold and ops tables, and %q is not one", table.Name).
				Suggest(table.Name, tables.Readable)}
		}
		schemas[table.Name] = tables.Schema(table.Name)
		if schemas[table.Name] == nil {
			return nil
		}
		view := "create or replace temp view " + duckdb.Ident(table.Name) + " as " + engine.NoRows(schemas[table.Name])
		if err := s.Exec(ctx, view); err != nil {
			return failed(err)
		}
	}
	tree, err := s.Analyzer.Parse(ctx, statement.Query)
	if err != nil {
		return failed(err)
	}
	for _, parameter := range sqltree.Find(isParameter, tree) {
		if name := parameter.Text("identifier"); !hasName([]string{"from", "to"}, name) {
			return project.Diagnostics{place.Errorf("a panel has no parameter $%s", name).WithHint("it may use $from and $to")}
		}
	}
	prepared, err := s.Prepare(ctx, statement.Query)
	if err != nil {
		return failed(err)
	}
	prepared.Close()
	// DuckDB has accepted it; nil only means that it cannot be traced.
	query, _ := s.Analyzer.Resolve(ctx, withSampleDays(tree), schemas)
	if query != nil && len(query.Names) < panel.LeastColumns() {
		return project.Diagnostics{place.Errorf("this type of panel needs %d columns", panel.LeastColumns()).
			WithHint("select the labels first, and then the numbers")}
	}
	c.panelUses[panel] = usesOfQuery(query, schemas)
	c.queries[panel], err = withDaysByTheClock(ctx, s, tree)
	if err != nil {
		return failed(err)
	}
	var mistakes project.Diagnostics
	for _, lost := range lostLastDays(ctx, s, tree, query) {
		mistakes = append(mistakes, place.Within(panel.SQL, lost.span().Offset, lost.span().Length).
			Errorf("$to is a date, so a timestamp is compared with its midnight and the last day is lost").
			WithHint("write %s", lost.corrected(ctx, s)))
	}
	return mistakes
}

// usesOfQuery merges the traces of a query's columns. One that is nil is taken to use all that it could.
func usesOfQuery(query *sqltree.Query, schemas map[string]format.Schema) lineage.Uses {
	if query != nil {
		return lineage.Follow(query).Merge()
	}
	uses := lineage.Uses{}
	for table, schema := range schemas {
		for _, name := range schema.Names() {
			uses[lineage.Column{Table: table, Name: name}] = lineage.Value
		}
	}
	return uses
}
