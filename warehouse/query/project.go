package query

import (
	"context"
	"fmt"
	"time"

	"tarn/format"
	"tarn/warehouse/diff"
	"tarn/warehouse/metrics"
	"tarn/warehouse/metricspec"
)

// A Project is what the service needs to know of a project's files at one moment. It must not change once in use.
// What is slow to work out is a function, which only the requests that need it call.
type Project struct {
	Version string // changes whenever a file does
	Digest  string // of what the metrics, dashboards, marks and grants say

	Name, Description string
	RevokedTokens     []string
	Tables            map[string]TableDoc
	Metrics           MetricDefinitions

	// Redact hides the values that the project takes from the environment.
	Redact func(text string) string

	// Rules returns those that hold even while the project has mistakes. They open no table below gold.
	Rules func() (*Rules, error)
	// CompiledRules returns those of the compiled project, or fails with its mistakes.
	CompiledRules func() (*Rules, error)

	// CheckPanels checks each of a dashboard's panels. It compiles no model.
	CheckPanels func(dashboard string, schemaOf func(table string) format.Schema, layer *MetricLayer) ([]PanelCheck, error)

	// DiffReleases compares two releases, with up to sampleRows rows of each table and no closed column's values.
	DiffReleases func(ctx context.Context, from, to, sampleRows int64) ([]diff.Table, error)
	// QuarantineCauses counts the rows in quarantine.
	QuarantineCauses func(ctx context.Context) ([]QuarantineCause, error)
	// IsSuspect reports whether a delivery may be why gold is held back.
	IsSuspect func(ctx context.Context, source string, delivery int64) (bool, error)
}

// A TableDoc is what a project's files say about a table.
type TableDoc struct {
	Description string
	Key         []string
	Time        string
	Columns     map[string]string // descriptions, by name in lower case
}

// MetricDefinitions are the files under metrics/.
type MetricDefinitions struct {
	Models     []*metricspec.Model
	Unreadable []Diagnostic // why other files are not among Models
	WeekStart  string
	Today      func() time.Time

	// Tables says what metrics may read, given the tables of gold.
	Tables func(gold []string, schemaOf func(table string) format.Schema) metrics.Tables
	// Locate points each problem at its place in a file.
	Locate func([]metricspec.Problem) []Diagnostic
	// Behind locates only the problems that keep a metric or a dimension from being known.
	Behind func(name string, problems []metricspec.Problem) []Diagnostic
	// FailureHint says where metrics are defined, for a query that the data made fail.
	FailureHint func(metrics []string) string
}

// A Diagnostic is a mistake in one of the project's files.
type Diagnostic struct {
	File    string `json:"file"`             // relative to the project, with forward slashes
	Line    int    `json:"line,omitempty"`   // from 1; 0 for the file as a whole
	Column  int    `json:"column,omitempty"` // from 1, in characters
	Length  int    `json:"length,omitempty"` // in characters
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Excerpt string `json:"excerpt,omitempty"` // the line as written
}

func (d Diagnostic) place() string {
	if d.Line == 0 {
		return d.File
	}
	return fmt.Sprintf("%s:%d", d.File, d.Line)
}
