// Package metricspec is metrics as a project's files define them: plain structs, which pipeline/project fills and
// warehouse/metrics compiles.
package metricspec

import "fmt"

// A Model is the metrics of one table, and the ways to cut them.
type Model struct {
	Name string

	Description string      `yaml:"description"` // what these metrics are about
	Table       string      `yaml:"table"`       // a gold table, or an ops table
	Time        string      `yaml:"time"`        // an expression: a date, or a timestamp with or without a zone
	Joins       []Join      `yaml:"joins"`       // left joins to gold tables, each proved many-to-one
	Dimensions  []Dimension `yaml:"dimensions"`  // what to group and filter by, each a name and an expression
	Metrics     []Metric    `yaml:"metrics"`     // the numbers, each a name and an expression
}

// A Join is a left join that finds at most one row for each of the model's.
type Join struct {
	Description string   `yaml:"description"` // what the join is for
	Table       string   `yaml:"table"`       // a gold table
	Key         []string `yaml:"key"`         // columns of the file's table, or of the join under from
	References  []string `yaml:"references"`  // the joined table's columns that they equal; by default the same names
	As          string   `yaml:"as"`          // what expressions call it; by default the table's name
	From        string   `yaml:"from"`        // an earlier join, which has the key
}

// A Dimension is something to group or filter by.
type Dimension struct {
	Name        string `yaml:",key"`
	Expr        string `yaml:"expr,shorthand"` // by default the column of the dimension's name
	Label       string `yaml:"label"`          // what the workbench calls it
	Description string `yaml:"description"`    // what it means
	OfTime      bool   `yaml:"of_time"`        // it has one value at each moment, though it is not computed from the time
}

// A Metric is a number that can be asked for. Its filter and its treatment of time apply to every aggregate in it,
// those of the metrics that it names included.
type Metric struct {
	Name string `yaml:",key"`
	// An aggregate, or arithmetic on aggregates and other metrics.
	Expr string `yaml:"expr,shorthand"`
	// What the workbench calls it.
	Label string `yaml:"label"`
	// What it means.
	Description string `yaml:"description"`
	// For display: number, integer, percent or a currency's code.
	Format string `yaml:"format"`
	// A SQL condition on the rows that count.
	Filter string `yaml:"filter"`
	// Makes it a running total, which starts again with this period.
	Cumulative string `yaml:"cumulative" oneof:"all true year quarter month week"`
	// Makes it a balance, as of a period's last or first moment.
	OverTime string `yaml:"over_time" oneof:"last first"`
	// With over_time: each of these has its own last row, which carries forward.
	Per []string `yaml:"per"`
}

// A Selection is the part of a request that a project's file fixes, as a dashboard's panel does.
type Selection struct {
	Metrics, Dimensions []string
	Grain               string
	// Where and WhereNot have the values to keep and to leave out, by dimension. A nil value is NULL.
	Where, WhereNot map[string][]*string
}

// A Problem is a mistake in a model.
type Problem struct {
	Model string
	Path  []any // the keys and list indexes that lead to it
	// Err is a sqltree.LocatedError, whose span lies in SQL, for a mistake within an expression.
	Err  error
	SQL  string
	Hint string
	// Typed and Valid are set for a name that is not one of those allowed.
	Typed string
	Valid []string
}

// Subject is the name of the metric or dimension that has the mistake, or empty if it is the whole model's.
func (p Problem) Subject() string {
	if len(p.Path) < 2 || p.Path[0] == "joins" {
		return ""
	}
	return fmt.Sprint(p.Path[1])
}

// WithHint adds a remedy.
func (p Problem) WithHint(hint string) Problem {
	p.Hint = hint
	return p
}

// Among adds the name that was typed, and those that are allowed.
func (p Problem) Among(typed string, valid []string) Problem {
	p.Typed, p.Valid = typed, valid
	return p
}
