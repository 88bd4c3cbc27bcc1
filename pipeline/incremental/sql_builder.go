package incremental

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/format"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// An inputState is every input as the target last saw it, or every input as it is now.
type inputState int

const (
	before inputState = iota
	after
	noRows // stands for either where only the types matter, so that DuckDB's answer can be remembered
)

// A sqlBuilder composes SQL from a query's bound expressions, and runs it.
//
// Only DuckDB can print an expression, and a round trip for each would add up. So sql returns a token, and the tokens
// of a whole statement are printed together just before it runs.
//
// The first error sticks, and makes all later work a no-op that finds no rows. That lets the planner read as algebra.
type sqlBuilder struct {
	ctx     context.Context
	session *engine.Session
	err     error

	snapshots [2]map[string]*format.Snapshot // by state and table
	scans     map[*format.Snapshot]string

	marker      string // what no user's text holds
	tokens      *regexp.Regexp
	expressions []sqltree.Node
	constants   []string
	printed     []string // for the first so many expressions
	lastAlias   int
	copies      int // see manyCopies
}

// Outside a select list, the expression behind an alias is written out wherever it is used, and printing and parsing a
// term costs DuckDB many times what copying it does. Past so many copied terms, a rebuild is the cheaper way.
const manyCopies = 4000

func newSQLBuilder(
	ctx context.Context, s *engine.Session, query string, snapshots [2]map[string]*format.Snapshot,
) *sqlBuilder {
	// No text holds its own digest, and the same marker each time lets the session remember what it has printed.
	marker := fmt.Sprintf("tarn%.16x", sha256.Sum256([]byte(query)))
	return &sqlBuilder{
		ctx: ctx, session: s, snapshots: snapshots, scans: map[*format.Snapshot]string{},
		marker: marker, tokens: regexp.MustCompile(marker + `_(\w+)`),
	}
}

func (sb *sqlBuilder) fail(err error) {
	if sb.err == nil {
		sb.err = err
	}
}

// alias is what a relation is called in composed SQL. Those that the planner makes up have IDs below zero.
func alias(relation *sqltree.Relation) string {
	return strings.Replace("__r"+strconv.Itoa(relation.ID), "-", "x", 1)
}

// columnName is what a relation's column is called there: unique, so that it needs no qualifier.
func columnName(ref sqltree.Ref) string { return alias(ref.Relation) + "_" + strconv.Itoa(ref.Index) }

func columnNames(relation *sqltree.Relation, columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = columnName(sqltree.Ref{Relation: relation, Index: column})
	}
	return names
}

// columnList is columnNames as a select list, which cannot be empty even where only the number of rows matters.
func columnList(relation *sqltree.Relation, columns []int) string {
	if len(columns) == 0 {
		return "true"
	}
	return strings.Join(columnNames(relation, columns), ", ")
}

// as is a table reference that makes a query's columns, by position, the given columns of a relation. Any that the
// query has after those keep their names.
func as(relation *sqltree.Relation, columns []int, query string) string {
	table, isTable := strings.CutPrefix(query, "from ")
	if !isTable || strings.ContainsAny(table, " (") {
		table = "(" + query + ")"
	}
	if len(columns) == 0 {
		return table + " " + alias(relation)
	}
	return table + " " + alias(relation) + "(" + columnList(relation, columns) + ")"
}

// sql stands for a bound expression, whose subqueries read the tables of a state.
func (sb *sqlBuilder) sql(expression sqltree.Node, in inputState) string {
	if ref, ok := sqltree.RefOf(expression); ok {
		return columnName(ref)
	}
	inlinedCount, distinct := sqltree.Terms(expression)
	sb.copies += inlinedCount - distinct
	if sb.copies > manyCopies {
		sb.fail(unsupportedError("a long chain of aliases that read each other several times over"))
		return ""
	}
	lowered, err := sqltree.Lowering{
		Column: columnName,
		Table:  func(name string) string { return fmt.Sprintf("%s_%d_%s", sb.marker, in, name) },
	}.Expression(expression)
	sb.fail(err)
	sb.expressions = append(sb.expressions, lowered)
	return fmt.Sprintf("(%s_%d)", sb.marker, len(sb.expressions)-1)
}

// constant is SQL as an expression that can stand in a bound one. It is a column whose name is a token for it.
func (sb *sqlBuilder) constant(sql string) sqltree.Node {
	sb.constants = append(sb.constants, sql)
	return sqltree.Column(fmt.Sprintf("%s_c%d", sb.marker, len(sb.constants)-1))
}

func (sb *sqlBuilder) sqlAll(expressions []sqltree.Node, in inputState) []string {
	texts := make([]string, len(expressions))
	for i, expression := range expressions {
		texts[i] = sb.sql(expression, in)
	}
	return texts
}

func (sb *sqlBuilder) scan(table string, in inputState) string {
	if in == noRows {
		return engine.NoRows(sb.snapshots[after][table].Schema())
	}
	snapshot := sb.snapshots[in][table]
	if _, ok := sb.scans[snapshot]; !ok && sb.err == nil {
		sb.scans[snapshot], sb.err = sb.session.Scanner.Scan(sb.ctx, snapshot, engine.ScanOptions{Joined: true})
	}
	return sb.scans[snapshot]
}

// finish replaces a statement's tokens.
func (sb *sqlBuilder) finish(statement string) string {
	if pending := sb.expressions[len(sb.printed):]; len(pending) > 0 && sb.err == nil {
		var texts []string
		texts, sb.err = sb.session.Analyzer.RenderExpressions(sb.ctx, pending)
		sb.printed = append(sb.printed, texts...)
	}
	if sb.err != nil {
		return ""
	}
	return sb.expand(statement)
}

func (sb *sqlBuilder) expand(text string) string {
	return sb.tokens.ReplaceAllStringFunc(text, func(token string) string {
		number, table, isTable := strings.Cut(token[len(sb.marker)+1:], "_")
		number, isConstant := strings.CutPrefix(number, "c")
		n, _ := strconv.Atoi(number)
		if isConstant {
			return sb.constants[n]
		} else if isTable {
			return "(" + sb.scan(table, inputState(n)) + ")"
		}
		return sb.expand(sb.printed[n])
	})
}

// materialize stores a query's rows, and returns the table's name, or empty text if there is no row.
func (sb *sqlBuilder) materialize(query string) string {
	table, rows := sb.materializeEvenIfEmpty(query)
	if rows == 0 {
		return ""
	}
	return table
}

func (sb *sqlBuilder) materializeEvenIfEmpty(query string) (table string, rows int64) {
	query = sb.finish(query)
	if sb.err == nil {
		table, rows, sb.err = sb.session.Materialize(sb.ctx, query)
	}
	return table, rows
}

func (sb *sqlBuilder) row(query string, dest ...any) {
	query = sb.finish(query)
	if sb.err == nil {
		sb.err = sb.session.Row(sb.ctx, query, dest...)
	}
}

// describe is for a query in the state noRows.
func (sb *sqlBuilder) describe(query string) (columns []engine.Column) {
	query = sb.finish(query)
	if sb.err == nil {
		columns, sb.err = sb.session.Analyzer.DescribeOver(sb.ctx, query, nil)
	}
	return columns
}

// unionAll leaves out the queries that are empty text, and is that itself if all are.
func unionAll(queries ...string) string {
	present := slices.DeleteFunc(slices.Clone(queries), func(query string) bool { return query == "" })
	if len(present) <= 1 {
		return strings.Join(present, "")
	}
	return "(" + strings.Join(present, ") union all (") + ")"
}
