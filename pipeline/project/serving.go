package project

import (
	"errors"
	"math"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"
)

// Grants open further layers to a role of the API, without their pii columns.
type Grants struct {
	Reader   []string `yaml:"reader" oneof:"bronze quarantine silver"`   // the layers that readers may query
	Operator []string `yaml:"operator" oneof:"bronze quarantine silver"` // further layers for operators
}

// ServingLimits bound what `tarn serve` lets its clients use.
type ServingLimits struct {
	QueryMemory     Size     `yaml:"query_memory"`        // for each query process; 4GiB by default
	QueryThreads    int      `yaml:"query_threads"`       // for each query process; one for each core by default
	QueryTimeout    Duration `yaml:"query_timeout"`       // for a query; 30s by default
	Concurrency     int      `yaml:"concurrent_queries"`  // the queries that run at once; 8 by default
	Queue           int      `yaml:"queued_queries"`      // the queries that may wait; 128 by default
	MaxRows         int64    `yaml:"max_rows"`            // the most rows that a request may ask for; 100000 by default
	ResultSize      Size     `yaml:"result_size"`         // where a result that is no download is cut; 64MiB by default
	DownloadSize    Size     `yaml:"download_size"`       // the largest download; 4GiB by default
	DownloadTimeout Duration `yaml:"download_timeout"`    // for a download; 10m by default
	RequestSize     Size     `yaml:"request_size"`        // the largest request body; 1MiB by default
	RequestRate     int      `yaml:"requests_per_second"` // for each token; 1000 by default
	CacheSize       Size     `yaml:"cache_size"`          // disk for tables that are not in use; 2GiB by default
}

var defaultServingLimits = ServingLimits{
	QueryMemory: 4 << 30, QueryTimeout: Duration(30 * time.Second), Concurrency: 8, Queue: 128,
	MaxRows: 100_000, ResultSize: 64 << 20, DownloadSize: 4 << 30, DownloadTimeout: Duration(10 * time.Minute),
	RequestSize: 1 << 20, RequestRate: 1000, CacheSize: 2 << 30,
}

// Below leastQueryMemory, DuckDB does not start. Each concurrent query is a connection to each sandbox.
const (
	leastQueryMemory = 512_000_000
	mostConcurrency  = 128
)

func (l *loader) checkServingLimits(file *File, limits *ServingLimits) {
	for _, field := range fieldsOf(reflect.TypeFor[ServingLimits]()) {
		if file.Has("limits", field.key) && reflect.ValueOf(limits).Elem().FieldByIndex(field.Index).Int() <= 0 {
			l.report(file.At("limits", field.key).Errorf("a limit must be above zero"))
		}
	}
	if 0 < limits.QueryMemory && limits.QueryMemory < leastQueryMemory {
		l.report(file.At("limits", "query_memory").Errorf("queries need at least 512MB"))
	}
	if limits.Concurrency > mostConcurrency {
		l.report(file.At("limits", "concurrent_queries").Errorf("at most %d queries can run at once", mostConcurrency))
	}
}

// A Size is a number of bytes, written with a unit: 512MB, 4GiB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 || !sizePattern.Match(text) {
		return errors.New("expected a size, such as 4GB or 512MB")
	}
	*s = Size(bytes)
	return nil
}
