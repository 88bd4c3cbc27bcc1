package format

import (
	"fmt"
	"slices"
	"strings"
)

// Protocol is the protocol action: what a client must understand to read the table, and to write it.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// From these versions on, a protocol lists its features by name.
const (
	listingReaderVersion = 3
	listingWriterVersion = 7
)

const (
	featureColumnMapping     = "columnMapping"
	featureDeletionVectors   = "deletionVectors"
	featureDomainMetadata    = "domainMetadata"
	featureInCommitTimestamp = "inCommitTimestamp"
	featureTimestampNTZ      = "timestampNtz"
)

// readerFeatures are the features that bind readers and that we honour. A variant column is refused for its type, so
// a table that only lists the feature can be read.
var readerFeatures = []string{
	featureColumnMapping, featureDeletionVectors, featureTimestampNTZ, "typeWidening", "typeWidening-preview",
	"v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview",
}

// writerFeatures are the features that bind only writers and that we honour, some only while the table makes no use
// of them: see checkRowRules.
var writerFeatures = []string{
	"allowColumnDefaults", "appendOnly", "changeDataFeed", "checkConstraints", featureDomainMetadata,
	"generatedColumns", "identityColumns", featureInCommitTimestamp, "invariants",
}

// legacyFeatures are those that each writer version before listingWriterVersion adds.
var legacyFeatures = [listingWriterVersion][]string{
	2: {"appendOnly", "invariants"},
	3: {"checkConstraints"},
	4: {"changeDataFeed", "generatedColumns"},
	5: {featureColumnMapping},
	6: {"identityColumns"},
}

// basicProtocol is that of a new table: every Delta client reads and writes it.
var basicProtocol = Protocol{MinReaderVersion: 1, MinWriterVersion: 2}

// normalized has a list of features, if only an empty one, exactly where its versions call for one.
func (p Protocol) normalized() Protocol {
	list := func(features []string, wanted bool) []string {
		if !wanted && len(features) == 0 {
			return nil
		}
		return append([]string{}, features...)
	}
	p.ReaderFeatures = list(p.ReaderFeatures, p.MinReaderVersion >= listingReaderVersion)
	p.WriterFeatures = list(p.WriterFeatures, p.MinWriterVersion >= listingWriterVersion)
	return p
}

// features returns all that a writer must honour, listed or implied.
func (p Protocol) features() []string {
	if p.MinWriterVersion >= listingWriterVersion {
		return p.WriterFeatures
	}
	implied := slices.Concat(legacyFeatures[:max(p.MinWriterVersion, 0)+1]...)
	return slices.DeleteFunc(implied, func(name string) bool { return name == featureColumnMapping && !p.mapsColumns() })
}

// mapsColumns reports whether readers are to honour the table's mode of column mapping.
func (p Protocol) mapsColumns() bool {
	return p.MinReaderVersion == 2 || slices.Contains(p.ReaderFeatures, featureColumnMapping)
}

func (p Protocol) has(feature string) bool { return slices.Contains(p.features(), feature) }

// with returns the lowest protocol that has both p's features and the given ones.
func (p Protocol) with(features ...string) Protocol {
	for _, feature := range features {
		if p.has(feature) {
			continue
		}
		p.WriterFeatures = append(slices.Clone(p.features()), feature)
		p.MinWriterVersion = listingWriterVersion
		if slices.Contains(readerFeatures, feature) {
			p.MinReaderVersion = listingReaderVersion
			p.ReaderFeatures = slices.DeleteFunc(slices.Clone(p.WriterFeatures), func(name string) bool {
				return !slices.Contains(readerFeatures, name)
			})
		}
	}
	return p
}

func (p Protocol) checkRead() error {
	if p.MinReaderVersion > listingReaderVersion {
		return fmt.Errorf("%w: reader version %d", ErrUnsupported, p.MinReaderVersion)
	}
	return refuseOthers(p.ReaderFeatures, readerFeatures)
}

func (p Protocol) checkWrite() error {
	if p.MinWriterVersion > listingWriterVersion {
		return fmt.Errorf("%w: writer version %d", ErrUnsupported, p.MinWriterVersion)
	}
	return refuseOthers(p.features(), slices.Concat(readerFeatures, writerFeatures))
}

func refuseOthers(features, known []string) error {
	unknown := slices.DeleteFunc(slices.Clone(features), func(name string) bool { return slices.Contains(known, name) })
	if len(unknown) > 0 {
		return fmt.Errorf("%w: %s", ErrUnsupported, strings.Join(unknown, ", "))
	}
	return nil
}
