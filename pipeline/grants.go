package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/pipeline/lineage"
	"tarn/pipeline/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
)

// OpsFigures lists the columns of Tarn's own tables that anyone may read: those that quote no value from the data.
// A column is private until it is added here.
var OpsFigures = map[string][]string{
	"ops_runs": strings.Fields(`run_id trigger status started_at ended_at duration_ms release published
		rows_read rows_written rows_rejected summary`),
	"ops_tasks": strings.Fields(`run_id task layer source batch_id last_batch_id status strategy reason started_at
		ended_at duration_ms rows_read rows_written rows_removed rows_rejected attempts`),
	"ops_checks": strings.Fields(`run_id checked_at check_name table_name layer kind status failing_rows total_rows
		message remedy accepted_by reason sql`),
	"ops_files":    strings.Fields(`source batch_id file bytes rows_read rows_rejected run_id ingested_at`),
	"ops_releases": strings.Fields(`release released_at run_id tables restores released_by reason`),
}

// ShareableColumns lists, for each table below gold, the columns that a grant of its layer opens.
//
// The graph describes the project's files, while the lake may still hold what an earlier version of them made. So a
// column is left out if personal data goes into it in any way but to choose its rows: a mask() may be an edit that no
// run has applied yet.
func (w *Workspace) ShareableColumns(ctx context.Context, g *Graph) (map[string][]string, error) {
	traced, withheld := g.Lineage(), map[lineage.Column]bool{}
	for _, t := range g.Tables {
		for _, name := range t.PII {
			for _, n := range traced.Impact(lineage.Column{Table: t.Name, Name: name}).Nodes {
				if n.Use != lineage.Filter {
					withheld[lineage.Column{Table: n.Table, Name: n.Column}] = true
				}
			}
		}
	}
	shareable := map[string][]string{}
	for _, t := range g.Tables {
		if t.Layer == lake.Quarantine && len(t.PII) > 0 {
			quotesPII, err := w.reasonsAreOutOfDate(ctx, t)
			if err != nil {
				return nil, err
			}
			withheld[lineage.Column{Table: t.Name, Name: silver.ReasonsColumn}] = quotesPII
		}
		if t.Layer != lake.Gold {
			isWithheld := func(name string) bool { return withheld[lineage.Column{Table: t.Name, Name: name}] }
			shareable[t.Name] = slices.DeleteFunc(t.Schema.Names(), isWithheld)
		}
	}
	return shareable, nil
}

// withoutPII replaces the text of a model's error if that could quote a personal value, as it is recorded and served.
func (g *Graph) withoutPII(t *Table, err error) error {
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok || t.Model == nil || t.Schema == nil || strings.Contains(failure.Message, engine.MaskKeyVariable) ||
		slices.Contains([]string{"Parser", "Binder", "Catalog", "IO", "Out of Memory"}, failure.Kind) {
		return err
	}
	trace := g.traceModel(t)
	for _, uses := range append(trace.Columns, trace.Rows) {
		for column := range uses {
			if input := g.Table(column.Table); input != nil && slices.Contains(input.PII, column.Name) {
				shows := "`tarn sql - < " + t.Model.File.Path + "`"
				if t.spark != nil {
					shows = "the log of the Spark Connect server"
				}
				return fmt.Errorf("%s error; its text is withheld, as it could quote %s: %s shows it",
					failure.Kind, column, shows)
			}
		}
	}
	return err
}

// reasonsAreOutOfDate reports whether quarantine was filled under another version of its source's file. Its reasons
// quote only values that were not marked as personal at the time.
func (w *Workspace) reasonsAreOutOfDate(ctx context.Context, t *Table) (bool, error) {
	raw, err := w.Lake.Table(lake.Bronze, t.Source.BronzeTable()).Latest(ctx)
	if err != nil {
		return false, err
	}
	tables, err := w.silverTables(ctx, t.Source, raw)
	if err != nil {
		return false, err
	}
	_, rebuild, err := silver.Stale(w.Project, t.Source, tables)
	return rebuild, err
}
