package format

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The properties of a table that this package acts on. Every other is kept as it is: one that binds writers comes with
// a feature of the protocol, and a feature that is not known is refused.
const (
	// Honoured when rows change.
	propertyAppendOnly         = "delta.appendOnly"
	propertyChangeDataFeed     = "delta.enableChangeDataFeed"
	propertyChangeDataCapture  = "delta.enableChangeDataCapture" // its former name
	propertyColumnMapping      = "delta.columnMapping.mode"
	propertyMaxColumnID        = "delta.columnMapping.maxColumnId"
	propertyDeletionVectors    = "delta.enableDeletionVectors"
	propertyInCommitTimestamps = "delta.enableInCommitTimestamps"
	prefixFeature              = "delta.feature."

	// Honoured in data files.
	propertyCompression    = "delta.parquet.compression.codec"
	propertyTargetFileSize = "delta.targetFileSize"
	propertyIndexedColumns = "delta.dataSkippingNumIndexedCols"
	propertyStatsColumns   = "delta.dataSkippingStatsColumns"
	propertyBoundLength    = "delta.dataSkippingStringPrefixLength"

	// Honoured in checkpoints.
	propertyCheckpointInterval = "delta.checkpointInterval"
	propertyCheckpointPolicy   = "delta.checkpointPolicy"
	propertyStatsAsJSON        = "delta.checkpoint.writeStatsAsJson"
	propertyStatsAsStruct      = "delta.checkpoint.writeStatsAsStruct"
	propertyTxnRetention       = "delta.setTransactionRetentionDuration"

	// Honoured by vacuum.
	propertyFileRetention       = "delta.deletedFileRetentionDuration"
	propertyLogRetention        = "delta.logRetentionDuration"
	propertyLogCleanup          = "delta.enableExpiredLogCleanup"
	propertyCheckpointRetention = "delta.checkpointRetentionDuration"

	// Refused: see rules.go.
	prefixConstraint          = "delta.constraints."
	propertySymlinkManifest   = "delta.compatibility.symlinkFormatManifest.enabled"
	propertyUniversalFormat   = "delta.universalFormat.enabledFormats"
	propertyPartitionsInFiles = "delta.writePartitionColumnsToParquet"

	// propertyOwn is true of a table that Tarn has created outside a lake.
	propertyOwn = "tarn.own"
)

// properties is a table's configuration.
type properties map[string]string

func (p properties) isTrue(key string) bool  { return strings.EqualFold(p[key], "true") }
func (p properties) isFalse(key string) bool { return strings.EqualFold(p[key], "false") }

func (s *Snapshot) properties() properties { return s.metadata.Configuration }

// integer reads a property that is a whole number, unless it is absent or below least.
func (p properties) integer(key string, least, otherwise int) int {
	value, err := strconv.Atoi(strings.TrimSpace(p[key]))
	if err != nil || value < least {
		return otherwise
	}
	return value
}

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// forever is short of where a Duration overflows.
const forever = 200 * 365 * 24 * time.Hour

// duration reads a property such as "interval 1 week 2 days".
func (p properties) duration(key string, otherwise time.Duration) (time.Duration, error) {
	text, ok := p[key]
	if !ok {
		return otherwise, nil
	}
	invalid := fmt.Errorf("the table's %s is %q, which is not an interval such as \"interval 7 days\"", key, text)
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return 0, invalid
	}
	var total float64
	for pair := range slices.Chunk(words, 2) {
		count, err := strconv.ParseUint(pair[0], 10, 64)
		unit, known := intervalUnits[strings.TrimSuffix(pair[1], "s")]
		if err != nil || !known {
			return 0, invalid
		}
		total += float64(count) * float64(unit)
	}
	return time.Duration(min(total, float64(forever))), nil
}

// Compression is one of Parquet's codecs.
type Compression string

// The codecs that a table may ask for.
const (
	Uncompressed Compression = "uncompressed"
	Snappy       Compression = "snappy"
	Gzip         Compression = "gzip"
	LZ4Raw       Compression = "lz4_raw"
	Zstd         Compression = "zstd"
)

// compression falls back on a default for a codec that it does not know, as the protocol allows.
func (p properties) compression(otherwise Compression) Compression {
	switch codec := Compression(strings.ToLower(p[propertyCompression])); codec {
	case Uncompressed, Snappy, Gzip, LZ4Raw, Zstd:
		return codec
	case "none":
		return Uncompressed
	}
	return otherwise
}

// Compression is the codec for the transaction's data files.
func (tx *Transaction) Compression() Compression { return tx.base.properties().compression(Zstd) }

// TargetFileSize is the size up to which the table wants its files filled: its delta.targetFileSize, which is a number
// of bytes or a size such as 100mb, or else the constant of this name.
func (s *Snapshot) TargetFileSize() int64 {
	text := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(s.properties()[propertyTargetFileSize])), "b")
	digits := strings.TrimRight(text, "kmg")
	size, err := strconv.ParseUint(digits, 10, 64)
	shift, known := map[string]int{"": 0, "k": 10, "m": 20, "g": 30}[text[len(digits):]]
	if err != nil || !known || size == 0 || size > 1<<(62-shift) {
		return TargetFileSize
	}
	return int64(size) << shift
}

// statsColumns returns the paths in delta.dataSkippingStatsColumns, which is a list such as "a, b.c, `d e`".
func (p properties) statsColumns() (paths [][]string, set bool) {
	text, set := p[propertyStatsColumns]
	var path []string
	var name strings.Builder
	quoted, previous := false, ' '
	for _, r := range text + "," {
		switch {
		case r == '`':
			if !quoted && previous == '`' { // doubled
				name.WriteRune(r)
			}
			quoted = !quoted
		case quoted || !strings.ContainsRune("., \t\n", r):
			name.WriteRune(r)
		case r == '.', r == ',' && name.Len() > 0:
			path = append(path, name.String())
			name.Reset()
			if r == ',' {
				paths, path = append(paths, path), nil
			}
		}
		previous = r
	}
	return paths, set
}
