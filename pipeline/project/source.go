package project

// A Source is a file under sources/: where rows come from, and what silver makes of them.
type Source struct {
	File *File
	Name string

	Description   string    `yaml:"description"`
	Path          string    `yaml:"path"`
	Mode          string    `yaml:"mode" oneof:"append upsert snapshot cdc"`
	Key           []string  `yaml:"key"`
	Sequence      []string  `yaml:"sequence"`
	Columns       []Column  `yaml:"columns"`
	Rules         []Rule    `yaml:"rules"`
	Checks        []Check   `yaml:"checks"`
	MaxQuarantine Tolerance `yaml:"max_quarantine"`
}

// A Column is a column of silver.
type Column struct {
	Name        string   `yaml:",key"`
	Type        string   `yaml:"type,shorthand"`
	Description string   `yaml:"description"`
	From        []string `yaml:"from"`
	PII         bool     `yaml:"pii"`
}

// A Rule is a test of each row.
type Rule struct {
	NotNull []string `yaml:"not_null"`
	Expect  string   `yaml:"expect"`
	OnFail  string   `yaml:"on_fail" oneof:"quarantine warn fail"`
}

// BronzeTable names the table of the source's raw rows.
func (s *Source) BronzeTable() string { return "bronze_" + s.Name }

// SilverTable names the table of the source's typed rows.
func (s *Source) SilverTable() string { return "silver_" + s.Name }

// QuarantineTable names the table of the source's rejected rows.
func (s *Source) QuarantineTable() string { return "quarantine_" + s.Name }

func (l *loader) loadSources() []*Source {
	var sources []*Source
	for _, file := range l.readFolder("sources", ".yml", ".yaml") {
		source := &Source{File: file, Name: l.nameOf(file), Mode: "append", MaxQuarantine: Tolerance{10, true}}
		sources = append(sources, source)
		if l.decodeYAML(file, file.Text, source) {
			l.finishChecks(file, source.Checks)
		}
	}
	return sources
}
