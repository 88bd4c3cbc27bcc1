package format

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// render returns the transaction as the commit that follows onto: its base, or a later snapshot that it does not
// conflict with. The first action is left for the commitInfo.
func (tx *Transaction) render(onto *Snapshot) (commit, error) {
	if err := tx.checkAllowed(onto); err != nil {
		return commit{}, fmt.Errorf("cannot write %s: %w", onto.table, err)
	}
	now := onto.table.options.Now().UnixMilli()
	actions := make([]Action, 1, 4+len(tx.changes))

	features := tx.missingFeatures(onto)
	if !onto.Exists() {
		actions = append(actions, Action{Protocol: new(basicProtocol.with(features...))})
	} else if len(features) > 0 {
		actions = append(actions, Action{Protocol: new(onto.protocol.with(features...))})
	}
	if tx.changesSchema(onto) || tx.changesProperties(onto) {
		metadata, err := tx.metadata(onto, now)
		if err != nil {
			return commit{}, err
		}
		actions = append(actions, Action{Metadata: &metadata})
	}
	for _, id := range slices.Sorted(maps.Keys(tx.apps)) {
		actions = append(actions, Action{Txn: &Txn{AppID: id, Version: tx.apps[id], LastUpdated: now}})
	}
	for _, name := range slices.Sorted(maps.Keys(tx.domains)) {
		actions = append(actions, Action{Domain: new(tx.domains[name])})
	}
	for _, change := range tx.changes {
		actions = change.appendActions(actions, now)
	}
	for i := range tx.feed {
		actions = append(actions, Action{Change: &tx.feed[i]})
	}
	return commit{onto.version + 1, actions}, nil
}

func (c *fileChange) appendActions(actions []Action, now int64) []Action {
	if !c.effective() {
		return actions
	}
	if f := c.before; f != nil {
		actions = append(actions, Action{Remove: &Tombstone{
			Path: f.Path, DeletionTimestamp: now, DataChange: !c.rearranges, ExtendedFileMetadata: true,
			PartitionValues: orEmpty(f.PartitionValues), Size: f.Size, DeletionVector: f.DeletionVector,
		}})
	}
	if c.after != nil {
		f := *c.after
		f.DataChange, f.PartitionValues = !c.rearranges, orEmpty(f.PartitionValues)
		actions = append(actions, Action{Add: &f})
	}
	return actions
}

func (tx *Transaction) anyChange(test func(*fileChange) bool) bool {
	return slices.ContainsFunc(tx.changes, func(c *fileChange) bool { return c.effective() && test(c) })
}

func (tx *Transaction) removesRows() bool {
	return tx.anyChange(func(c *fileChange) bool { return c.before != nil && !c.rearranges })
}

// addsRows includes those that come back from under a deletion vector.
func (tx *Transaction) addsRows() bool {
	return tx.anyChange(func(c *fileChange) bool {
		revives := tx.restored != nil && c.after != nil
		return revives || c.before == nil && !c.rearranges
	})
}

func (tx *Transaction) changesSchema(from *Snapshot) bool {
	return !slices.Equal(tx.partitions, from.metadata.PartitionColumns) || !identical(tx.schema, from.schema)
}

// identical is Schema.Equal, but also compares the fields' metadata.
func identical(a, b Schema) bool {
	if !a.Equal(b) {
		return false
	}
	same := true
	mapFields(a.asType(), new(b.asType()), func(f Field, other *Field) Field {
		same = same && maps.EqualFunc(f.Metadata, other.Metadata, func(x, y any) bool {
			return fmt.Sprint(x) == fmt.Sprint(y) // a number is an int before it is logged, and a json.Number after
		})
		return f
	})
	return same
}

func (tx *Transaction) changesProperties(from *Snapshot) bool {
	for key, value := range tx.properties {
		if current, ok := from.metadata.Configuration[key]; !ok || current != value {
			return true
		}
	}
	return false
}

func (tx *Transaction) metadata(onto *Snapshot, now int64) (Metadata, error) {
	metadata := onto.metadata
	if !onto.Exists() {
		metadata = Metadata{ID: tx.tableID, Format: FileFormat{Provider: onto.table.files.Name()}, CreatedTime: now}
	}
	if tx.changesSchema(onto) {
		schema, err := json.Marshal(tx.schema.asType())
		if err != nil {
			return Metadata{}, err
		}
		metadata.SchemaString = string(schema)
	}
	metadata.PartitionColumns = append([]string{}, tx.partitions...)
	metadata.Format.Options = orEmpty(metadata.Format.Options)
	metadata.Configuration = tx.propertiesOn(onto)
	if tx.created && !onto.table.options.InLake {
		metadata.Configuration[propertyOwn] = "true"
	}
	return metadata, nil
}

// propertiesOn returns the properties that the table has once the transaction follows onto.
func (tx *Transaction) propertiesOn(onto *Snapshot) properties {
	set := orEmpty(maps.Clone(onto.metadata.Configuration))
	maps.Copy(set, tx.properties)
	return set
}

// encode is render, with the commitInfo filled in, and the commit's bytes.
func (tx *Transaction) encode(ctx context.Context, onto *Snapshot) (commit, []byte, error) {
	c, err := tx.render(onto)
	if err != nil {
		return commit{}, nil, err
	}
	info := commitInfo{
		Checksum: checksum(c.actions), Timestamp: onto.table.options.Now().UnixMilli(),
		Operation: tx.operation, Parameters: tx.parameters, Metrics: tx.metrics, EngineInfo: engineName, TxnID: tx.id,
		IsBlindAppend: len(tx.reads) == 0 && !tx.anyChange(func(c *fileChange) bool { return c.before != nil }),
	}
	if tx.base.Exists() {
		info.ReadVersion = &tx.base.version
	}
	if onto.Exists() && onto.table.options.InLake {
		info.Table = onto.metadata.ID
	}
	if onto.protocol.has(featureInCommitTimestamp) && onto.properties().isTrue(propertyInCommitTimestamps) {
		previous, err := onto.table.readCommit(ctx, onto.version)
		if err != nil {
			return commit{}, nil, err
		}
		info.InCommitTimestamp = max(info.Timestamp, previous.info().InCommitTimestamp+1)
	}
	if c.actions[0].CommitInfo, err = json.Marshal(info); err != nil {
		return commit{}, nil, err
	}
	data, err := encodeActions(c.actions)
	if err == nil && bytes.Contains(data, []byte(`\ufffd`)) { // JSON has no way to hold text that is not UTF-8
		if _, err = decodeActions(data); err != nil {
			err = fmt.Errorf("cannot write %s: a name or value for its log is not valid UTF-8", onto.table)
		}
	}
	return c, data, err
}
