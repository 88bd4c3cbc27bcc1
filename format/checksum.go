package format

import (
	"bytes"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
)

// A commit that is cut at the end of a line, or has a wrong letter in a name, is still valid JSON, and would give wrong
// rows. So the commitInfo of our commits begins with a checksum of all in them that decides what the table holds.
// Logs keep it for good: what goes into it must never change.
const checksumPrefix = `{"tarnChecksum":`

func checksum(actions []Action) uint32 {
	var text []byte
	put := func(parts ...string) {
		for _, part := range parts {
			text = append(append(text, part...), 0)
		}
	}
	for _, action := range actions {
		switch {
		case action.Add != nil:
			put("add", action.Add.Path, action.Add.DeletionVector.ID(), strconv.FormatBool(action.Add.DataChange))
			put(action.Add.Stats)
			if values := action.Add.PartitionValues; len(values) > 0 {
				for _, key := range slices.Sorted(maps.Keys(values)) {
					put(key)
					if values[key] != nil {
						put(*values[key])
					}
				}
			}
		case action.Remove != nil:
			put("remove", action.Remove.Path, action.Remove.DeletionVector.ID(), strconv.FormatBool(action.Remove.DataChange))
		case action.Change != nil:
			put("cdc", action.Change.Path)
		case action.Metadata != nil:
			put("metaData", action.Metadata.SchemaString)
			put(action.Metadata.PartitionColumns...)
		case action.Txn != nil:
			put("txn", action.Txn.AppID, strconv.FormatInt(action.Txn.Version, 10))
		case action.Domain != nil:
			put("domainMetadata", action.Domain.Domain, action.Domain.Configuration)
			put(strconv.FormatBool(action.Domain.Removed))
		}
	}
	return crc32.ChecksumIEEE(text)
}

// verifyChecksum passes another writer's commit, which has none.
func verifyChecksum(actions []Action) error {
	rest, ours := bytes.CutPrefix(actions[0].CommitInfo, []byte(checksumPrefix))
	if !ours || bytes.HasPrefix(rest, append(strconv.AppendUint(nil, uint64(checksum(actions)), 10), ',')) {
		return nil
	}
	return errors.New("it was cut short or changed, as its tarnChecksum is wrong (after a deliberate edit, remove that)")
}
