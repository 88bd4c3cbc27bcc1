// Package quality owns checks: what each kind asks of a table, and whether the table passes.
package quality

import (
	"context"
	"fmt"
	"strings"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
)

// A Status is the outcome of a check.
type Status string

// A check that fails closes the gate, unless it only warns.
const (
	Passed Status = "passed"
	Warned Status = "warned"
	Failed Status = "failed"
)

// A Result is one check of one table in one run.
type Result struct {
	Name    string `json:"name"` // stable from run to run
	Table   string `json:"table"`
	Status  Status `json:"status"`
	Rows    int64  `json:"failingRows"`
	Message string `json:"message,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

// A Check is ready to run.
type Check struct {
	name, table string
	warn        bool
	tolerate    project.Tolerance
	failing     string // an aggregate over the table: how many rows fail
	problem     string // what is wrong with those rows
}

// Compile checks the declared checks against a table's columns. A key implies one more, that it is unique.
func Compile(
	table string, schema format.Schema, file *project.File, key []string, declared []project.Check,
) (checks []Check, mistakes project.Diagnostics) {
	known := func(columns []string, path ...any) {
		for i, column := range columns {
			if schema.Index(column) < 0 {
				mistakes = append(mistakes,
					file.At(append(path, i)...).Errorf("%s has no column %q", table, column).Suggest(column, schema.Names()))
			}
		}
	}
	if len(key) > 0 {
		known(key, "key")
		checks = append(checks, Check{
			name: table + ".key", table: table, problem: "repeat a key (" + strings.Join(key, ", ") + ")",
			failing: fmt.Sprintf("count(*) - count(distinct row(%s))", engine.Idents(key)),
		})
	}
	for i, d := range declared {
		known(d.NotNull, "checks", i, "not_null")
		known(d.Unique, "checks", i, "unique")
		check := Check{name: d.Name, table: table, warn: d.OnFail == "warn", tolerate: d.Tolerate}
		kind, columns := "not_null", d.NotNull
		if len(d.Unique) > 0 {
			kind, columns = "unique", d.Unique
		}
		anyNull := engine.Join(columns, " or ", func(name string) string { return engine.Ident(name) + " is null" })
		check.failing, check.problem = "count(*) filter ("+anyNull+")", "have no "+strings.Join(columns, " or ")
		if kind == "unique" {
			check.problem = "repeat a value of " + strings.Join(columns, ", ")
			check.failing = fmt.Sprintf("count(*) filter (not (%[1]s)) - count(distinct row(%[2]s)) filter (not (%[1]s))",
				anyNull, engine.Idents(columns))
		}
		if check.name == "" {
			check.name = table + "." + kind + "." + strings.Join(columns, ".")
		}
		checks = append(checks, check)
	}
	return checks, mistakes
}

// Run tests a snapshot, in one scan.
func Run(ctx context.Context, s *engine.Session, snapshot *format.Snapshot, checks []Check) ([]Result, error) {
	if len(checks) == 0 {
		return nil, nil
	}
	rows, err := s.Scan(ctx, snapshot, engine.ScanOptions{})
	if err != nil {
		return nil, err
	}
	results, counts := make([]Result, len(checks)), make([]any, len(checks))
	for i := range results {
		counts[i] = &results[i].Rows
	}
	failing := engine.Join(checks, ", ", func(c Check) string { return c.failing })
	if err := s.Row(ctx, "select "+failing+" from ("+rows+")", counts...); err != nil {
		return nil, err
	}
	for i, check := range checks {
		result := &results[i]
		result.Name, result.Table, result.Status = check.name, check.table, Passed
		if !check.tolerate.Allows(result.Rows, snapshot.NumRows()) {
			result.Message = fmt.Sprintf("%d of %d rows %s", result.Rows, snapshot.NumRows(), check.problem)
			if result.Status = Failed; check.warn {
				result.Status = Warned
			}
		}
	}
	return results, nil
}
