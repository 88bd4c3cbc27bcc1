package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tarn/format"
	"tarn/pipeline/compile"
	"tarn/pipeline/delivery"
	"tarn/pipeline/ops"
	"tarn/pipeline/pii"
	"tarn/pipeline/project"
	"tarn/pipeline/run"
	"tarn/pipeline/source/bronze"
	"tarn/pipeline/source/silver"
	"tarn/warehouse/cache"
	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/metricspec"
	"tarn/warehouse/query"
	"tarn/warehouse/serve"
)

// StartQueryService starts the service through which every door reads rows. background is the context of work that several
// requests wait for.
func (w *Workspace) StartQueryService(background context.Context, log *slog.Logger) *query.Service {
	var mu sync.Mutex
	var last *Definitions
	var described *query.Project
	current := func() *query.Project {
		mu.Lock()
		defer mu.Unlock()
		if d := w.Definitions(); d != last {
			if len(d.Mistakes) > 0 {
				log.Warn("the project's files have mistakes; `tarn check` lists them")
			}
			last, described = d, w.queryProject(background, d)
		}
		return described
	}
	limits := w.Project.Limits.ServingLimits
	var loaders enginePool // apart from those of runs, as loading a release changes an engine's settings
	return query.Start(query.Options{
		Options: serve.Options{
			Lake: w.Lake, Dir: w.Project.CacheDir().Path(cache.Serve), TimeZone: w.Project.Timezone, Log: log,
			OpenScope: func(ctx context.Context) (*engine.Scope, func(), error) {
				return loaders.openScope(ctx, w.Project, time.Time{}, true)
			},
			Limits: serve.Limits{
				Memory: int64(limits.QueryMemory), Threads: limits.QueryThreads,
				Concurrency: limits.Concurrency, Queue: limits.Queue,
				Timeout: time.Duration(limits.QueryTimeout), DownloadTimeout: time.Duration(limits.DownloadTimeout),
				ResultSize: int64(limits.ResultSize), DownloadSize: int64(limits.DownloadSize),
				CacheSize: int64(limits.CacheSize),
			},
		},
		OpenEngine: func(ctx context.Context) (*engine.Engine, error) {
			return engine.Open(ctx, engineSettingsOf(w.Project).options())
		},
		MaxRows: limits.MaxRows, RequestRate: limits.RequestRate, Project: current, Translate: publicError,
	})
}

// baseRules say who may read what, as far as that is known without compiling. They open no table below gold. origins is
// as in compile.ClosedColumns.
func baseRules(ctx context.Context, p *project.Project, policy *pii.Policy, origins func() *compile.Origins) *query.Rules {
	rules := &query.Rules{
		RecordsSince: policy.RecordsSince(),
		Grants: map[query.Role][]catalog.Layer{
			query.Reader: layersNamed(p.Grants.Reader), query.Operator: layersNamed(p.Grants.Operator),
		},
	}
	if !policy.Empty() {
		rules.Closed = func(r catalog.Release, name string, table *format.Snapshot) []string {
			return compile.ClosedColumns(ctx, policy, origins, r, name, table)
		}
	}
	for name, figures := range compile.OpsFigures {
		nullWhere := ops.Redactor{Since: rules.RecordsSince}.Conditions(name)
		rules.Ops = append(rules.Ops, query.Table{Name: name, Layer: catalog.Ops, Columns: figures, NullWhere: nullWhere})
	}
	return rules
}

// compiledRules adds what takes a manifest without mistakes.
func (w *Workspace) compiledRules(ctx context.Context, policy *pii.Policy, checked *compile.Checked) (*query.Rules, error) {
	m := checked.Manifest
	rules := baseRules(ctx, m.Project, policy, func() *compile.Origins { return checked.Origins })
	deliveries := delivery.Service{Project: m.Project, Lake: w.Lake, WithSession: w.WithSession}
	rules.SourceRows = func(ctx context.Context, r query.SourceRowsRequest) (query.SourceRows, error) {
		e, err := deliveries.Sample(ctx, m, delivery.SampleRequest{
			Source: r.Source, Kind: delivery.RowKind(r.Kind), Delivery: r.Delivery, Check: r.Check,
		})
		return query.SourceRows{Columns: e.Columns, Rows: e.Rows, Further: e.Further, Total: e.Total, Withheld: e.Withheld}, err
	}
	if len(m.Project.Grants.Reader)+len(m.Project.Grants.Operator) == 0 {
		return rules, nil
	}
	shareable, err := m.ShareableColumns(ctx, w.Lake)
	if err != nil {
		return nil, err
	}
	for _, t := range m.Tables {
		if t.Layer != catalog.Gold {
			columns := shareable[t.Name]
			rules.Tables = append(rules.Tables, query.Table{
				Name: t.Name, Layer: t.Layer, Columns: columns, NullWhere: compile.Misplaced(t, columns),
			})
		}
	}
	return rules, nil
}

func layersNamed(names []string) (layers []catalog.Layer) {
	for _, name := range names {
		layers = append(layers, catalog.Layer(name))
	}
	return layers
}

// queryProject describes some definitions to the query service.
func (w *Workspace) queryProject(background context.Context, d *Definitions) *query.Project {
	p := d.Project
	return &query.Project{
		Version: strconv.Itoa(d.version), Digest: d.Digest(),
		Name: p.Name, Description: p.Description, RevokedTokens: p.RevokedTokens, Redact: p.Redact,
		Tables: tableDocs(p), Metrics: w.metricDefinitions(p, d.Mistakes),
		Rules: func() (*query.Rules, error) {
			privacy, err := w.privacy(background, d)
			if err != nil {
				return nil, err
			}
			return privacy.rules, nil
		},
		CompiledRules: func() (*query.Rules, error) {
			compiled := w.compiled(background, d)
			return compiled.rules, compiled.Err
		},
		CheckPanels: func(
			dashboard string, schemaOf func(string) format.Schema, layer *query.MetricLayer,
		) ([]query.PanelCheck, error) {
			return w.checkPanels(background, d.Files, dashboard, schemaOf, layer)
		},
		DiffReleases: w.DiffReleases,
		QuarantineCauses: func(ctx context.Context) ([]query.QuarantineCause, error) {
			return quarantineCauses(ctx, w.Lake, p)
		},
		IsSuspect: func(ctx context.Context, source string, delivery int64) (bool, error) {
			overview, err := w.History().Overview(ctx)
			return err == nil && overview.Suspects(source, delivery), err
		},
	}
}

func (w *Workspace) checkPanels(
	ctx context.Context, files compile.Files, name string, schemaOf func(string) format.Schema, layer *query.MetricLayer,
) ([]query.PanelCheck, error) {
	p := files.Project
	at := slices.IndexFunc(p.Dashboards, func(d *project.Dashboard) bool { return d.Name == name })
	if at < 0 {
		return nil, nil
	}
	dashboard, found := p.Dashboards[at], make([]query.PanelCheck, len(p.Dashboards[at].Panels))
	gold := layer.Release.Names()
	for _, model := range p.Models { // one that awaits its first run is no mistake
		if model.Layer == catalog.Gold && !slices.Contains(gold, model.Name) {
			gold = append(gold, model.Name)
		}
	}
	tables := compile.MetricTables(gold, schemaOf)
	check := func(s *engine.Session) error {
		for index, panel := range compile.CheckPanels(ctx, s, files, dashboard, tables, layer.Layer, layer.Problems) {
			found[index] = query.PanelCheck{Mistakes: QueryDiagnostics(panel.Mistakes), SQL: panel.SQL}
		}
		return ctx.Err()
	}
	if slices.ContainsFunc(dashboard.Panels, func(panel project.Panel) bool { return panel.SQL != "" }) {
		return found, w.WithSession(ctx, check)
	}
	return found, check(nil)
}

func (w *Workspace) metricDefinitions(p *project.Project, mistakes project.Diagnostics) query.MetricDefinitions {
	return query.MetricDefinitions{
		Models: p.MetricModels(), Unreadable: QueryDiagnostics(mistakes.Under("metrics")), WeekStart: p.WeekStart,
		Today: w.Today, Tables: compile.MetricTables, FailureHint: p.FailedMetrics,
		Locate: func(problems []metricspec.Problem) []query.Diagnostic {
			return QueryDiagnostics(p.MetricMistakes(problems))
		},
		Behind: func(name string, problems []metricspec.Problem) []query.Diagnostic {
			return QueryDiagnostics(p.MistakesBehind(name, problems))
		},
	}
}

func tableDocs(p *project.Project) map[string]query.TableDoc {
	docs := map[string]query.TableDoc{}
	for _, model := range p.Models {
		doc := query.TableDoc{Description: model.Description, Key: model.Key, Time: model.Time, Columns: map[string]string{}}
		for _, column := range model.Columns {
			doc.Columns[strings.ToLower(column.Name)] = column.Description
		}
		docs[model.Name] = doc
	}
	for _, source := range p.Sources {
		doc := query.TableDoc{Description: source.Description, Columns: map[string]string{}}
		for _, column := range source.Columns {
			doc.Columns[strings.ToLower(column.Name)] = column.Description
		}
		docs[source.SilverTable()] = doc
	}
	return docs
}

func quarantineCauses(ctx context.Context, lake *catalog.Catalog, p *project.Project) (all []query.QuarantineCause, _ error) {
	for _, source := range p.Sources {
		events, err := lake.Table(catalog.Silver, source.EventsTable()).Latest(ctx)
		if err != nil {
			return nil, err
		}
		causes, err := silver.QuarantineCauses(events)
		if err != nil {
			return nil, err
		}
		for cause, rows := range causes {
			all = append(all, query.QuarantineCause{Source: source.Name, Cause: cause, Rows: rows})
		}
	}
	return all, nil
}

// QueryDiagnostics gives mistakes the form in which the query service shows them.
func QueryDiagnostics(mistakes project.Diagnostics) (converted []query.Diagnostic) {
	for _, d := range mistakes {
		converted = append(converted, query.Diagnostic{
			File: d.File, Line: d.Line, Column: d.Column, Length: d.Length, Message: d.Message, Hint: d.Hint, Excerpt: d.Excerpt,
		})
	}
	return converted
}

// publicError returns what a caller may be told of one of the pipeline's errors, or nil if nothing.
func publicError(err error) *query.Error {
	if mistake, ok := errors.AsType[*run.OptionError](err); ok {
		return query.BadRequest.Errorf("%v", mistake)
	}
	if mistake, ok := errors.AsType[*delivery.RequestError](err); ok {
		return query.BadRequest.Errorf("%v", mistake)
	}
	if mistake, ok := errors.AsType[*delivery.NotFoundError](err); ok {
		return query.NotFound.Errorf("%v", mistake)
	}
	if mistakes, ok := errors.AsType[project.Diagnostics](err); ok {
		invalid := query.ProjectInvalid.Errorf("the project's files have mistakes").WithHint("`tarn check` lists them")
		invalid.Diagnostics = QueryDiagnostics(mistakes)
		return invalid
	}
	switch {
	case errors.Is(err, ops.ErrNoRun), errors.Is(err, run.ErrNotUnderWay):
		return query.NotFound.Errorf("%v", err)
	case errors.Is(err, bronze.ErrCountsTwice):
		return query.CountsTwice.Errorf("%v", err)
	}
	return nil
}
