package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"tarn/format"
	"tarn/warehouse/catalog"
	"tarn/warehouse/engine"
	"tarn/warehouse/metrics"
	"tarn/warehouse/metricspec"
	"tarn/warehouse/serve"
)

// A MetricLayer is a project's metrics as far as one release can answer them.
type MetricLayer struct {
	*metrics.Layer
	Release  catalog.Release
	Problems []metricspec.Problem // why others are missing

	definitions *MetricDefinitions
}

// compileLayer compiles metrics against a release, for the service and for the lake's owner alike. A table whose schema
// is nil costs only its own metrics.
func compileLayer(
	ctx context.Context, s *engine.Session, definitions *MetricDefinitions, gold catalog.Release,
	schemaOf func(table string) (format.Schema, error),
) (*MetricLayer, error) {
	var failure error
	tables := definitions.Tables(gold.Names(), func(name string) format.Schema {
		schema, err := schemaOf(name)
		failure = cmp.Or(failure, err)
		return schema
	})
	layer, problems := metrics.Compile(ctx, s, definitions.Models, tables, definitions.WeekStart)
	if err := cmp.Or(failure, ctx.Err()); err != nil {
		return nil, err
	}
	return &MetricLayer{Layer: layer, Release: gold, Problems: problems, definitions: definitions}, nil
}

const maxLayers = 4

// A layerCache compiles each layer once, however many requests wait for it.
type layerCache struct {
	recent *lru.Cache[layerKey, func() (*MetricLayer, error)]
}

type layerKey struct {
	project, view string
	withClosed    bool
}

func newLayerCache() *layerCache {
	recent, _ := lru.New[layerKey, func() (*MetricLayer, error)](maxLayers) // fails only for a size below 1
	return &layerCache{recent}
}

func (lc *layerCache) get(key layerKey, compile func() (*MetricLayer, error)) (*MetricLayer, error) {
	once, ok := lc.recent.Get(key)
	if !ok {
		once = sync.OnceValues(compile)
		lc.recent.Add(key, once)
	}
	layer, err := once()
	if err != nil {
		lc.recent.Remove(key)
	}
	return layer, err
}

// schemaIn is nil for a table that a view cannot read.
func schemaIn(ctx context.Context, view *serve.View, name string, withClosed bool) (format.Schema, error) {
	table, err := view.Table(ctx, name)
	if catalog.IsUnreadable(err) || errors.Is(err, serve.ErrNoTable) {
		return nil, nil
	} else if withClosed {
		return slices.Concat(table.Schema, table.Closed), err
	}
	return table.Schema, err
}

// layerOf compiles apart from any request, as others may be waiting for it. A layer withClosed columns only serves to
// tell why a plan fails: the view cannot run its SQL.
func (s *Service) layerOf(p *Project, view *serve.View, withClosed bool) (*MetricLayer, error) {
	schemaOf := func(name string) (format.Schema, error) { return schemaIn(s.background, view, name, withClosed) }
	return s.layers.get(layerKey{p.Version, view.ID(), withClosed}, func() (*MetricLayer, error) {
		scope, closeScope, err := s.options.OpenScope(s.background)
		if err != nil {
			return nil, err
		}
		defer closeScope()
		session, err := scope.Session(s.background)
		if err != nil {
			return nil, err
		}
		return compileLayer(s.background, session, &p.Metrics, view.Release, schemaOf)
	})
}
