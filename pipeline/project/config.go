package project

import (
	"path/filepath"
	"regexp"
	"time"
	_ "time/tzdata" // zones must not depend on what the host has installed

	"tarn/format/storage/bucket"
)

// Config is tarn.yml.
type Config struct {
	File *File

	// What the workbench and notices call the project.
	Name string `yaml:"name"`
	// What the project is for.
	Description string `yaml:"description"`
	// Where the tables are kept: a folder, s3://BUCKET/PREFIX or azblob://CONTAINER/PREFIX; lake by default.
	Lake string `yaml:"lake"`
	// The IANA zone of wall times, days and the schedule; UTC by default.
	Timezone string `yaml:"timezone"`
	// The first day of a week in metrics; monday by default.
	WeekStart string `yaml:"week_start" oneof:"monday tuesday wednesday thursday friday saturday sunday"`
	// False rewrites files instead, for readers that lack them.
	DeletionVectors bool `yaml:"deletion_vectors"`
	// The Spark Connect server for tables whose engine is spark, as in sc://localhost:15002.
	Spark string `yaml:"spark" for:"spark"`
	// What runs and queries may use.
	Limits Limits `yaml:"limits"`
	// The layers beyond gold that a role may query, without pii columns.
	Grants Grants `yaml:"grants" for:"serving"`
	// The IDs of tokens that the API refuses.
	RevokedTokens []string `yaml:"revoked_tokens" for:"serving"`
	Operations    `yaml:",inline"`
}

// Limits bound what Tarn may use.
type Limits struct {
	Memory  string `yaml:"memory"`  // for a run, such as 4GB; beyond it, work spills to disk
	Threads int    `yaml:"threads"` // for a run; one for each core by default

	// Disk for copies of files that are in a bucket, beyond those in use; 10GiB by default.
	ObjectCache Size `yaml:"object_cache"`

	ServingLimits `yaml:",inline" for:"serving"`
}

// With less than leastMemory, DuckDB cannot even check a project.
const leastMemory = 32_000_000

var sizePattern = regexp.MustCompile(`(?i)^\d+(\.\d+)? ?[KMGT]i?B$`)

func (l *loader) loadConfig() Config {
	config := Config{Lake: "lake", Timezone: "UTC", WeekStart: "monday", DeletionVectors: true}
	config.Limits.ServingLimits = defaultServingLimits
	config.Limits.ObjectCache = bucket.DefaultCacheSize
	config.Operations = defaultOperations()
	file := l.read(ConfigFile)
	if file == nil {
		return config
	}
	config.File = file
	decoded := l.decodeYAML(file, file.Text, &config)
	if decoded {
		l.finishOperations(file, &config.Operations)
	}
	if decoded && config.Name == "" {
		l.report(file.At("name").Errorf("the project has no name").WithHint("add a line such as `name: shop`"))
	}
	if !l.checkZone(config.Timezone, file.At("timezone")) {
		config.Timezone = "UTC"
	}
	if config.Lake == "" {
		l.report(file.At("lake").Errorf("the lake's path is empty").WithHint("name a folder, or leave the key out"))
	}
	l.checkLocation(config.Lake, file.At("lake"))
	if config.Limits.ObjectCache == 0 {
		l.report(file.At("limits", "object_cache").Errorf("a limit must be above zero"))
	}
	var memory Size
	if text := config.Limits.Memory; text != "" && (memory.UnmarshalText([]byte(text)) != nil || memory < leastMemory) {
		l.report(file.At("limits", "memory").Errorf("expected a size of 32MB or more, such as 4GB or 512MB"))
		config.Limits.Memory = ""
	}
	if config.Limits.Threads < 0 || config.Limits.Threads > 1024 {
		l.report(file.At("limits", "threads").Errorf("expected between 1 and 1024 threads"))
		config.Limits.Threads = 0
	}
	l.checkSparkAddress(&config)
	l.checkServingLimits(file, &config.Limits.ServingLimits)
	return config
}

func (l *loader) checkZone(zone string, place Place) bool {
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" || zone == "" {
		l.report(place.Errorf("unknown time zone %q", zone).WithHint("use an IANA name, such as Europe/Berlin or UTC"))
		return false
	}
	return true
}

// Location is the project's time zone.
func (c Config) Location() *time.Location {
	location, err := time.LoadLocation(c.Timezone)
	if err != nil {
		return time.UTC // loading has reported it
	}
	return location
}

// Path resolves a path written in one of the project's files.
func (p *Project) Path(written string) string {
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(p.Dir, filepath.FromSlash(written))
}
