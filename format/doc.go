// Package format reads and writes Delta Lake tables: the log, its checkpoints and deletion vectors. It decides which
// files make up a table and never looks at a row; an engine reads and writes the data files that it names.
//
// A [Table] gives immutable [Snapshot]s. A [Transaction] begins on a snapshot, collects changes, and commits them as
// the next version, or fails with [ErrConflict] if another writer has changed what it relied on. [Diff] gives the rows
// by which two snapshots differ.
//
// The names are those of the protocol: https://github.com/delta-io/delta/blob/master/PROTOCOL.md.
package format
