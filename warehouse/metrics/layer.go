package metrics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/metricspec"
)

// A Layer is the compiled models of a project. It is immutable, and safe for concurrent use.
type Layer struct {
	weekStart time.Weekday
	models    []*model
	metrics   []*metric
}

type model struct {
	*metricspec.Model
	joins      []*join
	time       *expression    // nil without one
	timeColumn *timeColumn    // nil unless dimensions can be known to follow from the time
	zone       *time.Location // in which its time falls on a day; nil unless that is an instant
	dimensions []*dimension
}

type join struct {
	Key
	alias, on string
	parent    *join // nil for the model's table
	reads     []Column
}

// An expression is SQL for one row of a model, with every column qualified.
type expression struct {
	sql      string
	joins    []*join
	reads    []Column
	own      []string    // the columns of the model's table
	joined   [][2]string // the alias and the name of each column that comes through a join
	volatile bool        // it reads the clock
}

type dimension struct {
	*metricspec.Dimension
	expression
	sqlType string
}

type metric struct {
	*metricspec.Metric
	home     *model
	formula  string // SQL in which slot i stands for measures[i]
	measures []measure
	volatile bool
	sqlType  string
	sources
	divides bool // by more than a constant
}

// A measure is an aggregate of a model's rows.
type measure struct {
	model    *model
	call     expression // without its FILTER
	function string
	distinct bool
	counted  string // SQL for the value, in count(distinct …)
	filters  []expression
	timing
}

// timing says which rows count toward a period. By default, those that lie in it.
type timing struct {
	cumulative, overTime string
	per                  string // SQL for a list of columns
}

func (m measure) sql() string {
	if len(m.filters) == 0 {
		return m.call.sql
	}
	return m.call.sql + " filter (where " + m.condition() + ")"
}

func (m measure) condition() string {
	return duckdb.Join(m.filters, " and ", func(filter expression) string { return filter.sql })
}

func (m measure) expressions() []expression { return append([]expression{m.call}, m.filters...) }

// counts reports whether the measure is 0, rather than NULL, where there are no rows.
func (m measure) counts() bool {
	return slices.Contains([]string{"count", "count_star", "count_if", "countif", "approx_count_distinct"}, m.function)
}

func (m measure) sums() bool {
	return slices.Contains([]string{"sum", "fsum", "kahan_sum", "sumkahan"}, m.function)
}

// snapshot reports whether only the rows of one moment count.
func (t timing) snapshot() bool { return t.overTime != "" && t.per == "" }

// carries reports whether rows count in later periods too.
func (t timing) carries() bool { return t.cumulative != "" || t.per != "" }

func (l *Layer) metric(name string) *metric {
	return find(l.metrics, func(m *metric) bool { return strings.EqualFold(m.Name, name) })
}

func (m *model) dimension(name string) *dimension {
	return find(m.dimensions, func(d *dimension) bool { return strings.EqualFold(d.Name, name) })
}

func (m *model) hasNoTime() bool { return m.time == nil }

func (m *metric) hasNoTime() bool { return slices.ContainsFunc(modelsOf(m), (*model).hasNoTime) }

func (m *metric) lacks(dimension string) bool {
	return slices.ContainsFunc(modelsOf(m), func(m *model) bool { return m.dimension(dimension) == nil })
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// addNew appends those of more that items lacks.
func addNew[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

func modelsOf(metrics ...*metric) (models []*model) {
	for _, m := range metrics {
		for _, measure := range m.measures {
			models = addNew(models, measure.model)
		}
	}
	return models
}

// sharedDimensions are those of the first model that all the others have too.
func sharedDimensions(models []*model) []*dimension {
	return slices.DeleteFunc(slices.Clone(models[0].dimensions), func(d *dimension) bool {
		return slices.ContainsFunc(models, func(m *model) bool { return m.dimension(d.Name) == nil })
	})
}

// A Description tells a client what it can ask of a metric.
type Description struct {
	Name        string                 `json:"name"`
	Label       string                 `json:"label"`
	Description string                 `json:"description,omitempty"`
	Model       string                 `json:"model" doc:"The file under metrics/ that defines it."`
	Tables      []string               `json:"tables" doc:"The tables whose rows it aggregates."`
	Kind        string                 `json:"kind" enum:"simple filtered derived cumulative balance"`
	IsTotal     bool                   `json:"isTotal" doc:"Made of sums and counts, and no ratio, so that a chart may stack it."`
	HasBalance  bool                   `json:"hasBalance" doc:"It is a balance, or is derived from one."`
	Expr        string                 `json:"expr"`
	Filter      string                 `json:"filter,omitempty"`
	Format      string                 `json:"format,omitempty" doc:"number, integer, percent or a currency's code."`
	Type        string                 `json:"type"`
	Grains      []string               `json:"grains" doc:"Empty if the metric has no time."`
	Dimensions  []DimensionDescription `json:"dimensions"`
}

// A DimensionDescription is one of a metric's dimensions.
type DimensionDescription struct {
	Name        string `json:"name"`
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
	Type        string `json:"type"`
	IsOfTime    bool   `json:"isOfTime" doc:"It has one value at each moment, as a year does."`
}

// Describe lists the metrics in the order of their definitions.
func (l *Layer) Describe() []Description {
	descriptions := make([]Description, len(l.metrics))
	for i, m := range l.metrics {
		d := Description{
			Name: m.Name, Label: cmp.Or(m.Label, labelOf(m.Name)), Description: m.Description, Model: m.home.Name,
			Kind: m.kind(), Expr: m.Expr, Filter: m.Filter, Format: strings.ToLower(m.Format), Type: m.sqlType,
			IsTotal: m.isTotal(), HasBalance: m.hasBalance(), Grains: Grains, Dimensions: []DimensionDescription{},
		}
		for _, model := range modelsOf(m) {
			d.Tables = addNew(d.Tables, model.Table)
			if model.time == nil {
				d.Grains = []string{}
			}
		}
		for _, shared := range sharedDimensions(modelsOf(m)) {
			label := cmp.Or(shared.Label, labelOf(shared.Name))
			isOfTime := !slices.ContainsFunc(modelsOf(m), func(m *model) bool { return !m.isOfTime(shared.Name) })
			d.Dimensions = append(d.Dimensions, DimensionDescription{shared.Name, label, shared.Description, shared.sqlType, isOfTime})
		}
		descriptions[i] = d
	}
	return descriptions
}

func labelOf(name string) string {
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}

func (m *metric) isTotal() bool {
	return !m.divides && !slices.ContainsFunc(m.measures, func(m measure) bool { return !m.sums() && !m.counts() })
}

func (m *metric) hasBalance() bool {
	return slices.ContainsFunc(m.measures, func(m measure) bool { return m.overTime != "" })
}

func (m *metric) kind() string {
	switch first := m.measures[0]; {
	case m.Cumulative == "" && m.OverTime == "" && m.formula != slot(0, asAsked):
		return "derived"
	case first.cumulative != "":
		return "cumulative"
	case first.overTime != "":
		return "balance"
	case len(first.filters) > 0:
		return "filtered"
	}
	return "simple"
}

// Keys lists what the joins of each model take to be unique.
func (l *Layer) Keys() (keys []Key) {
	for _, m := range l.models {
		for _, j := range m.joins {
			keys = addKey(keys, j.Key)
		}
	}
	return keys
}

func addKey(keys []Key, key Key) []Key {
	same := func(other Key) bool { return other.Table == key.Table && slices.Equal(other.Columns, key.Columns) }
	if slices.ContainsFunc(keys, same) {
		return keys
	}
	return append(keys, key)
}
