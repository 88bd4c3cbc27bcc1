package format

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"
)

// Fingerprint identifies this version of this table. A version's number does not: a table that is restored from a
// backup, or loses its newest commits, gives the same numbers to other commits.
//
// It is a digest of what the log leads to, and not of the commit's file, which a staged snapshot lacks and a vacuum
// may remove. So it is the same staged, committed, read from a checkpoint and copied elsewhere. Two histories share
// a fingerprint only where they share the version's number, schema, properties, files, domains and applications.
// It is empty text for a table that does not exist.
func (s *Snapshot) Fingerprint() string {
	if s.fingerprint == nil {
		return ""
	}
	return s.fingerprint()
}

// digest computes the fingerprint. Logs keep fingerprints for good: what goes into one must never change.
func (s *Snapshot) digest() string {
	var set setDigest
	set.add("table", s.version, s.metadata.ID, s.metadata.SchemaString)
	set.add("partitions", 0, s.metadata.PartitionColumns...)
	for key, value := range s.metadata.Configuration {
		set.add("property", 0, key, value)
	}
	for name, configuration := range s.domains {
		set.add("domain", 0, name, configuration)
	}
	for id, txn := range s.apps {
		set.add("txn", txn.Version, id)
	}
	for i := range s.files {
		file := &s.files[i]
		set.add("file", file.Size, file.Name(), file.DeletionVector.ID())
	}
	return fmt.Sprintf("%016x%016x", set.sum.Hi, set.sum.Lo)
}

// A setDigest hashes members in any order, as a checkpoint need not keep the order of the commits.
type setDigest struct {
	sum    xxh3.Uint128
	buffer []byte
}

func (d *setDigest) add(kind string, number int64, texts ...string) {
	d.buffer = binary.AppendVarint(append(d.buffer[:0], kind...), number)
	for _, text := range texts {
		d.buffer = append(binary.AppendUvarint(d.buffer, uint64(len(text))), text...)
	}
	hash := xxh3.Hash128(d.buffer)
	d.sum.Hi += hash.Hi
	d.sum.Lo += hash.Lo
}
