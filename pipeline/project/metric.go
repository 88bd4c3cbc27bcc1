package project

import (
	"slices"

	"tarn/warehouse/metrics"
)

// A MetricModel is a file under metrics/.
type MetricModel struct {
	File          *File
	metrics.Model `yaml:",inline"`
}

// loadMetrics leaves out a file that has a mistake, so that it does not cause a train of others.
func (l *loader) loadMetrics() []*MetricModel {
	var models []*MetricModel
	for _, file := range l.readFolder("metrics", ".yml", ".yaml") {
		model := &MetricModel{File: file, Model: metrics.Model{Name: l.nameOf(file)}}
		if at := slices.IndexFunc(models, func(other *MetricModel) bool { return other.Name == model.Name }); at >= 0 {
			l.report(file.Whole().Errorf("%s has the same name", models[at].File.Path).
				WithHint("rename one of the two files"))
		} else if l.decodeYAML(file, file.Text, model) {
			models = append(models, model)
		}
	}
	return models
}

// MetricModels returns the definitions for metrics.Compile.
func (p *Project) MetricModels() []*metrics.Model {
	models := make([]*metrics.Model, len(p.Metrics))
	for i, model := range p.Metrics {
		models[i] = &model.Model
	}
	return models
}

// MetricMistakes points each of metrics.Compile's problems at its place in a file.
func (p *Project) MetricMistakes(problems []metrics.Problem) (mistakes Diagnostics) {
	for _, problem := range problems {
		file := p.Metrics[slices.IndexFunc(p.Metrics, func(m *MetricModel) bool { return m.Name == problem.Model })].File
		mistake := file.At(problem.Path...).SQLError(problem.SQL, problem.Err)
		if problem.Hint != "" {
			mistake.Hint = problem.Hint
		} else if problem.Valid != nil {
			mistake = mistake.Suggest(problem.Typed, problem.Valid)
		}
		mistakes = append(mistakes, mistake)
	}
	return mistakes
}
