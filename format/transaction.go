package format

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// Transaction collects changes to a snapshot and commits them as one version. Files may be named, added and removed
// from several goroutines at once; the schema is set, and the transaction ended, from one.
type Transaction struct {
	base      *Snapshot
	operation string
	id        string

	schema     Schema
	partitions []string
	tableID    string            // of a table that this transaction creates
	properties map[string]string // those that it sets
	restored   *Snapshot         // whose schema and files it brings back, which therefore suit each other
	created    bool              // Tarn has created the table, or is about to
	creator    string            // the engine that its first commit names, if RecognizeOwn has read that
	overwrites bool              // it replaces all rows

	mu         sync.Mutex
	changes    []*fileChange
	byName     map[string]*fileChange
	feed       []ChangeFile
	domains    map[string]DomainMetadata
	apps       map[string]int64
	reads      []func(File) bool
	parameters map[string]any
	metrics    map[string]any
	vectors    *vectorFile     // not yet written
	staged     []string        // the files that it has named, which no other version has
	durable    map[string]bool // the new files that it has persisted
	prepared   bool
	published  bool // the log may name the staged files, so they must stay
}

// fileChange is what a transaction does to one data file.
type fileChange struct {
	before, after *File // as it is in the base, and as it will be; nil if not live
	rearranges    bool  // the table's rows stay the same
}

// Begin starts a transaction on s. The operation names it in the table's history: WRITE, MERGE, DELETE and so on.
func (s *Snapshot) Begin(operation string) *Transaction {
	return &Transaction{
		base: s, operation: operation, id: uuid.NewString(), tableID: uuid.NewString(), created: !s.Exists(),
		schema: s.schema, partitions: s.metadata.PartitionColumns, properties: map[string]string{},
		byName: map[string]*fileChange{}, domains: map[string]DomainMetadata{}, apps: map[string]int64{},
		parameters: map[string]any{}, metrics: map[string]any{}, durable: map[string]bool{},
	}
}

// Base is the snapshot that the transaction began on.
func (tx *Transaction) Base() *Snapshot { return tx.base }

// Schema is the schema that the table will have.
func (tx *Transaction) Schema() Schema { return tx.schema }

// PartitionColumns is the partitioning that the table will have.
func (tx *Transaction) PartitionColumns() []string { return tx.partitions }

// Empty reports whether committing would change nothing.
func (tx *Transaction) Empty() bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return len(tx.domains) == 0 && len(tx.apps) == 0 && !tx.changesSchema(tx.base) && !tx.changesProperties(tx.base) &&
		!slices.ContainsFunc(tx.changes, (*fileChange).effective)
}

func (c *fileChange) effective() bool {
	if c.before == nil || c.after == nil {
		return c.before != c.after
	}
	return c.before.key() != c.after.key()
}

// SetSchema creates the table or changes its columns. While files of the old schema stay, it may only gain nullable
// columns and fields; a transaction that also removes every file may set any schema and partitioning.
func (tx *Transaction) SetSchema(schema Schema, partitionColumns []string) error {
	if err := schema.asType().validate(); err != nil {
		return err
	}
	partitions := make([]string, len(partitionColumns))
	for i, name := range partitionColumns {
		column := schema.Index(name)
		switch {
		case column < 0:
			return fmt.Errorf("cannot partition by %q: the columns are %s", name, strings.Join(schema.Names(), ", "))
		case schema[column].Type.Nested():
			return fmt.Errorf("cannot partition by %q, which is of type %s", name, schema[column].Type)
		case slices.Contains(partitions, schema[column].Name):
			return fmt.Errorf("cannot partition by %q twice", name)
		}
		partitions[i] = schema[column].Name
	}
	if len(partitions) == len(schema) {
		return fmt.Errorf("cannot partition by every column: data files need at least one")
	}
	if tx.base.ColumnMapping() == MapNone {
		schema = schema.withoutMapping()
	} else {
		maxID, err := strconv.Atoi(tx.property(propertyMaxColumnID))
		if err != nil {
			return fmt.Errorf("%s has column mapping but no valid %s", tx.base.table, propertyMaxColumnID)
		}
		schema, maxID = schema.withMapping(tx.schema, maxID)
		tx.properties[propertyMaxColumnID] = strconv.Itoa(maxID)
	}
	tx.schema, tx.partitions = slices.Clone(schema), partitions
	return nil
}

// SetProperty sets a key of the table's configuration. It adds no feature to the protocol.
func (tx *Transaction) SetProperty(key, value string) { tx.properties[key] = value }

func (tx *Transaction) property(key string) string {
	if value, ok := tx.properties[key]; ok {
		return value
	}
	return tx.base.metadata.Configuration[key]
}

// SetParameter records something that the operation was asked to do, for the table's history.
func (tx *Transaction) SetParameter(name, value string) { tx.parameters[name] = value }

// SetMetric records something that the operation did, for the table's history.
func (tx *Transaction) SetMetric(name string, value int64) {
	tx.metrics[name] = strconv.FormatInt(value, 10)
}

// NewFileName returns a name for a data file that no other has had, in its partition's folder. Discard deletes the
// file, whether or not it was added.
func (tx *Transaction) NewFileName(partitionValues map[string]*string) string {
	return tx.newName("", partitionValues)
}

func (tx *Transaction) newName(prefix string, partitionValues map[string]*string) string {
	var name strings.Builder
	name.WriteString(prefix)
	for _, column := range tx.partitions {
		key := tx.schema[tx.schema.Index(column)].PhysicalName()
		if folder := partitionFolder(key, partitionValues[key]); len(folder) <= maxFolderName {
			name.WriteString(folder + "/")
		}
	}
	name.WriteString("part-" + uuid.NewString() + "." + tx.base.table.files.Name())
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.staged = append(tx.staged, name.String())
	return name.String()
}

// AddFile adds a staged data file, as DescribeFile describes it.
func (tx *Transaction) AddFile(f File) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.add(f)
}

func (tx *Transaction) add(f File) *fileChange {
	change := tx.change(f.Name(), nil)
	change.after = &f
	return change
}

// change returns the record of what is done to a file. If it has none yet, before is taken as its state in the base.
func (tx *Transaction) change(name string, before *File) *fileChange {
	change, ok := tx.byName[name]
	if !ok {
		change = &fileChange{before: before, after: before}
		tx.byName[name] = change
		tx.changes = append(tx.changes, change)
	}
	return change
}

// RemoveFile removes a file of the base, or one that was added.
func (tx *Transaction) RemoveFile(f File) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.change(f.Name(), &f).after = nil
}

// Changes reports whether the transaction has already added or removed f, or deleted rows of it.
func (tx *Transaction) Changes(f File) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	change, ok := tx.byName[f.Name()]
	return ok && change.effective()
}

// RemoveAll removes every file of the base, for an overwrite. Files added in this transaction stay.
func (tx *Transaction) RemoveAll() {
	tx.overwrites = true
	tx.DependOn(nil)
	for _, file := range tx.base.files {
		tx.RemoveFile(file)
	}
}

// Rearrange replaces files of the base with staged ones that hold the same live rows, as compaction does. Readers of
// changes pass over it, and it conflicts only with writers that change those very files.
func (tx *Transaction) Rearrange(old []File, replacements ...File) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	for _, file := range old {
		change := tx.change(file.Name(), &file)
		change.after, change.rearranges = nil, true
	}
	for _, file := range replacements {
		tx.add(file).rearranges = true
	}
}

// DependOn declares that the transaction's changes follow from the rows of the files that match, or of all files if
// match is nil: it conflicts with any writer that adds or removes such rows. A transaction that declares nothing
// depends on all files if it removes rows, and on none if it only adds them.
func (tx *Transaction) DependOn(match func(File) bool) {
	if match == nil {
		match = func(File) bool { return true }
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.reads = append(tx.reads, match)
}

// SetDomain keeps a text under a name for as long as the table lasts. Setting what is already there changes nothing.
func (tx *Transaction) SetDomain(name, configuration string) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.domains[name] = DomainMetadata{Domain: name, Configuration: configuration}
	if current, ok := tx.base.domains[name]; ok && current == configuration {
		delete(tx.domains, name)
	}
}

// RemoveDomain removes a domain, if it is there.
func (tx *Transaction) RemoveDomain(name string) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	delete(tx.domains, name)
	if current, ok := tx.base.domains[name]; ok {
		tx.domains[name] = DomainMetadata{Domain: name, Configuration: current, Removed: true}
	}
}

// SetAppVersion records an application's progress with the data. Of two transactions that do so for one application
// from the same snapshot, only one commits; so a writer that first checks Snapshot.AppVersion writes exactly once.
func (tx *Transaction) SetAppVersion(appID string, version int64) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.apps[appID] = version
}

// Discard deletes the transaction's staged files, as far as it can: vacuum takes the rest. It does nothing once Commit
// may have succeeded, so it can be deferred. After Prepare, it is for the caller to know that the commit is abandoned.
func (tx *Transaction) Discard(ctx context.Context) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	if tx.published || len(tx.staged) == 0 || tx.prepared && tx.wasCommitted(ctx) {
		return
	}
	for _, name := range tx.staged {
		_ = tx.base.table.store.Delete(ctx, name)
	}
	tx.staged = nil
}
