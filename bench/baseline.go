package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/dag"
	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
)

// A baselinePlan is what a careful engineer would do with one delivery, without Tarn: the project's layers, rules and
// checks as plain SQL, with no sniffing. Bronze is Parquet. A batch is merged into silver, and the models whose inputs
// changed are rebuilt. The plan is derived from the project so that the two cannot drift apart. It is less strict than
// Tarn, as try_cast rounds where Tarn refuses, and it keeps no reasons for what it quarantines.
type baselinePlan struct {
	casts  map[string]string
	batch  int    // 0 is the history
	bronze string // how the paths of the script's Parquet files start
	steps  []step
}

// A step is one statement of the script. Action, Query and the rest say the same in the terms that delta-rs needs.
type step struct {
	SQL    string `json:"sql"`
	Action string `json:"action,omitempty"` // land, append, replace, merge or splice; empty if it stores nothing
	Table  string `json:"table,omitempty"`
	Query  string `json:"query,omitempty"`

	Key   []string `json:"key,omitempty"`   // merge
	Newer string   `json:"newer,omitempty"` // merge: when a row of new takes the place of one of old
	Scope string   `json:"scope,omitempty"` // splice: the rows that Query takes the place of
}

const surrogateKey = `
	create temp macro part(v) as strlen(v::varchar) || ':' || v;
	create temp macro digest(text) as (('0x' || left(sha256(text), 16))::ubigint >> 1)::bigint;
	create temp macro surrogate_key(a) as digest(part(a)), (a, b) as digest(part(a) || part(b))`

func (p *baselinePlan) exec(sql string) { p.steps = append(p.steps, step{SQL: sql}) }

func (p *baselinePlan) replace(table, query string) {
	sql := fmt.Sprintf("create or replace table %s as %s\n", table, query)
	p.steps = append(p.steps, step{SQL: sql, Action: "replace", Table: table, Query: query})
}

// change adds a step that changes a table, which for the history is to create it.
func (p *baselinePlan) change(s step) {
	if p.batch == 0 {
		p.replace(s.Table, s.Query)
	} else {
		p.steps = append(p.steps, s)
	}
}

func (p *baselinePlan) insert(table, query string) {
	sql := fmt.Sprintf("insert into %s by name %s", table, query)
	p.change(step{SQL: sql, Action: "append", Table: table, Query: query})
}

// view defines a view once. delta-rs, which has no catalog, must define it in every run.
func (p *baselinePlan) view(name, query string) {
	p.exec(fmt.Sprintf("create view if not exists %s as %s", name, query))
}

func (p *baselinePlan) fill(of *project.Project, newFiles func(*project.Source) []string) error {
	p.exec(surrogateKey)
	p.exec("create temp table findings (name varchar, offenders bigint)")
	var sources []*project.Source
	changed := map[string]bool{}
	for _, source := range of.Sources {
		files := newFiles(source)
		if err := p.ingest(source, files); err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		} else if len(files) > 0 {
			sources = append(sources, source)
			changed[source.BronzeTable()], changed[source.SilverTable()], changed[source.QuarantineTable()] = true, true, true
		}
	}
	models, err := inOrder(of.Models)
	if err != nil {
		return err
	}
	for _, model := range models {
		if p.batch == 0 || slices.ContainsFunc(wordsOf(model), func(name string) bool { return changed[name] }) {
			p.replace(model.Name, model.File.Text)
			changed[model.Name] = true
		}
	}
	for _, source := range sources {
		p.check(source.SilverTable(), nil, source.Checks)
	}
	for _, model := range models {
		if changed[model.Name] {
			p.check(model.Name, model.Key, model.Checks)
		}
	}
	return nil
}

var (
	header = regexp.MustCompile(`(?s)^/\*.*?\*/`)
	word   = regexp.MustCompile(`\w+`)
)

// wordsOf returns the words of a model's query, among which are the names of its inputs.
func wordsOf(model *project.Model) []string {
	return word.FindAllString(header.ReplaceAllString(model.File.Text, ""), -1)
}

// inOrder puts each model after those that it names.
func inOrder(models []*project.Model) (ordered []*project.Model, err error) {
	byName, needs := map[string]*project.Model{}, dag.Graph{}
	var names []string
	for _, model := range models {
		byName[model.Name], names = model, append(names, model.Name)
	}
	for _, model := range models {
		needs[model.Name] = slices.DeleteFunc(wordsOf(model), func(w string) bool { return byName[w] == nil })
	}
	names, err = needs.Order(names)
	for _, name := range names {
		ordered = append(ordered, byName[name])
	}
	return ordered, err
}

// check tests a table. The checks of single rows share a scan.
func (p *baselinePlan) check(table string, key []string, checks []project.Check) {
	var ofRows []string
	if len(key) > 0 {
		ofRows = append(ofRows, assertNone("fail", "count(*) - count(distinct ("+strings.Join(key, ", ")+"))"))
	}
	for _, c := range checks {
		onFail, columns := c.OnFail, strings.Join(c.Columns, ", ")
		if onFail == "" && c.Kind == "freshness" {
			onFail = "warn"
		}
		rows := func(fails string) { ofRows = append(ofRows, assertNone(onFail, "count(*) filter ("+fails+")")) }
		query := func(failures string) { p.find(table, assertNone(onFail, "count(*)"), "("+failures+"\n)") }
		switch c.Kind {
		case "not_null":
			rows(duckdb.Join(c.Columns, " or ", func(column string) string { return column + " is null" }))
		case "range":
			if c.Range.Min != nil {
				rows(columns + " < " + *c.Range.Min)
			}
			if c.Range.Max != nil {
				rows(columns + " > " + *c.Range.Max)
			}
		case "accepted_values":
			rows(fmt.Sprintf("%s not in (%s)", columns, duckdb.Join(c.AcceptedValues.Values, ", ", duckdb.Literal)))
		case "expect":
			rows("not (" + c.Expect.SQL + ")")
		case "freshness":
			stale := fmt.Sprintf("(epoch(now()) - epoch(max(%s)) > %d)::integer", columns, c.Freshness.Within/1e9)
			ofRows = append(ofRows, assertNone(onFail, stale))
		case "references":
			query(fmt.Sprintf("select 1 from %s anti join %s using (%s) where %[3]s is not null",
				table, c.References.Table, columns))
		case "reconcile":
			query("(" + strings.Join(c.Reconcile.Queries, ") except (") + ")") // each gives one row
		case "sql":
			query(c.SQL.SQL)
		default:
			query("select 1 where error('the script has no check of the kind " + c.Kind + "')")
		}
	}
	if len(ofRows) > 0 {
		p.find(table, strings.Join(ofRows, " + "), table)
	}
}

func (p *baselinePlan) find(table, failures, from string) {
	p.exec(fmt.Sprintf("insert into findings select '%s', %s from %s", table, failures, from))
}

// assertNone counts failing rows, and ends the transaction if there must be none.
func assertNone(onFail, failures string) string {
	if onFail == "warn" {
		return failures
	}
	return fmt.Sprintf("if(%s > 0, error('a check failed'), 0)", failures)
}

// write leaves the plan in dir: as NNNN.sql for the script, and as NNNN.json for delta-rs.
func (p *baselinePlan) write(dir string) error {
	encoded, err := json.MarshalIndent(p.steps, "", "  ")
	if err != nil {
		return err
	}
	script := "begin;\n" + duckdb.Join(p.steps, ";\n", func(s step) string { return s.SQL }) + ";\ncommit;\n"
	return writeFiles(dir, map[string]string{
		planName(p.batch, "json"): string(encoded), planName(p.batch, "sql"): script,
	})
}

func planName(batch int, extension string) string { return fmt.Sprintf("%04d.%s", batch, extension) }
