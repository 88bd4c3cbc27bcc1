package project

import (
	"cmp"
	"regexp"
)

// The modes of a source: what silver makes of its rows.
const (
	Append   = "append"
	Upsert   = "upsert"
	Snapshot = "snapshot"
	CDC      = "cdc"
)

// A Source is a file under sources/: where rows come from, and what silver makes of them.
type Source struct {
	File *File
	Name string

	Description string `yaml:"description"`
	Path        string `yaml:"path"`
	Delivery    string `yaml:"delivery"`
	OnRewrite   string `yaml:"on_rewrite" oneof:"replace append"`
	Reading     `yaml:",inline"`
	Pulling     `yaml:",inline"`

	DecimalSeparator string   `yaml:"decimal_separator"`
	NullValues       []string `yaml:"null_values"`
	Timezone         string   `yaml:"timezone"` // of times without an offset; the project's if empty

	Mode          string    `yaml:"mode" oneof:"append upsert snapshot cdc"`
	Key           []string  `yaml:"key"`
	Sequence      []string  `yaml:"sequence"`
	Op            string    `yaml:"op"`
	History       *History  `yaml:"history"`
	Dedupe        bool      `yaml:"dedupe"`
	Columns       []Column  `yaml:"columns"`
	Rules         []Rule    `yaml:"rules"`
	Checks        []Check   `yaml:"checks"`
	MaxQuarantine Tolerance `yaml:"max_quarantine"`

	// DeliveryPattern is Delivery compiled, or nil.
	DeliveryPattern *regexp.Regexp
}

// Reading holds the options that decide how a file is cut into rows and fields.
type Reading struct {
	Format    string `yaml:"format" oneof:"csv json jsonl parquet xlsx debezium"`
	Delimiter string `yaml:"delimiter"`
	Encoding  string `yaml:"encoding"`
	SkipRows  int    `yaml:"skip_rows"`
	Header    bool   `yaml:"header"`
	Sheet     string `yaml:"sheet"`
	Records   string `yaml:"records"`
}

// History makes silver keep every version of each key.
type History struct {
	Enabled        bool     `yaml:",shorthand"` // as in `history: true`
	Time           string   `yaml:"time"`
	Track          []string `yaml:"track"`
	FirstValidFrom string   `yaml:"first_valid_from" oneof:"beginning event"`
}

// A Column is a column of silver.
type Column struct {
	Name        string   `yaml:",key"`
	Type        string   `yaml:"type,shorthand"`
	Description string   `yaml:"description"`
	From        []string `yaml:"from"`
	Format      string   `yaml:"format"`
	Expr        string   `yaml:"expr"`
	NullValues  []string `yaml:"null_values"`
	Optional    bool     `yaml:"optional"`
	Verbatim    bool     `yaml:"verbatim"`
	PII         bool     `yaml:"pii"`
}

// A Rule is a test of each row. Exactly one of NotNull and Expect is set.
type Rule struct {
	NotNull     []string `yaml:"not_null"`
	Expect      string   `yaml:"expect"`
	Name        string   `yaml:"name"`
	Description string   `yaml:"description"`
	OnFail      string   `yaml:"on_fail" oneof:"quarantine warn fail"`
}

// BronzeTable names the table of the source's raw rows.
func (s *Source) BronzeTable() string { return "bronze_" + s.Name }

// SilverTable names the table of the source's typed rows.
func (s *Source) SilverTable() string { return "silver_" + s.Name }

// QuarantineTable names the table of the source's rejected rows.
func (s *Source) QuarantineTable() string { return "quarantine_" + s.Name }

// EventsTable names the table, in the silver layer, of every typed row in order of arrival. Where silver keeps them
// all, it is silver's own.
func (s *Source) EventsTable() string {
	if s.Mode == Append && !s.Dedupe {
		return s.SilverTable()
	}
	return "_events_" + s.Name
}

// IsDebezium reports whether the source's files hold Debezium events.
func (s *Source) IsDebezium() bool { return s.Format == "debezium" }

// FieldNames returns the names under which files may have the column.
func (c Column) FieldNames() []string {
	if len(c.From) > 0 {
		return c.From
	}
	return []string{c.Name}
}

// IsName reports whether a source can have a name.
func IsName(name string) bool { return namePattern.MatchString(name) }

func (l *loader) loadSources() []*Source {
	var sources []*Source
	for _, file := range l.readFolder("sources", ".yml", ".yaml") {
		source := &Source{File: file, Name: l.nameOf(file), MaxQuarantine: Tolerance{10, true}}
		source.Header = true
		sources = append(sources, source)
		decoded := l.decodeYAML(file, file.Text, source)
		if source.IsDebezium() {
			source.Mode = cmp.Or(source.Mode, CDC)
		}
		source.Mode = cmp.Or(source.Mode, Append)
		if decoded {
			l.finishSource(source)
			l.finishChecks(file, source.Checks)
		}
	}
	return sources
}
