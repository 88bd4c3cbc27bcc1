package serve

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// This file is all that Tarn knows of DuckDB's write-ahead log. A log is a series of entries. An entry is an object:
// numbered fields, the first of which is its kind, and then endOfObject. DuckDB writes a header, which ties the log to
// one database, and puts a size and a checksum before each entry. It also reads the log's first format, which has
// none of those, and that is what an overlay is.
const (
	createTableEntry = 1
	useTableEntry    = 25
	insertEntry      = 26
	deleteEntry      = 27
	rowGroupsEntry   = 29 // rows that are in the database's own file
	commitEntry      = 100

	endOfObject = 0xffff
	bigintType  = 14
	frameSize   = 16
	chunkRows   = 2048
)

// errNotLogged means that DuckDB has found some rows too many for its log.
var errNotLogged = errors.New("the rows are not in the log")

// A wal is a log, or an entry of one, in the making.
type wal []byte

func (w wal) field(id uint16) wal { return binary.LittleEndian.AppendUint16(w, id) }
func (w wal) number(n int) wal    { return binary.AppendUvarint(w, uint64(n)) }
func (w wal) text(s string) wal   { return append(w.number(len(s)), s...) }
func (w wal) begin(kind int) wal  { return w.field(100).number(kind) }
func (w wal) end() wal            { return w.field(endOfObject) }

// useTable names the table that the following entries change.
func (w wal) useTable(name string) wal {
	w = w.begin(useTableEntry)
	w = w.field(103).field(100).number(2).text("main").text(name).end()
	return w.end()
}

// deleteRows takes row ids in rising order.
func (w wal) deleteRows(ids []uint64) wal {
	for chunk := range slices.Chunk(ids, chunkRows) {
		w = w.begin(deleteEntry).field(101)
		w = w.field(100).number(len(chunk))
		w = w.field(101).number(1).field(100).number(bigintType).end() // the types of the columns
		w = w.field(102).number(1).field(100).number(0)                // the one column, which has no NULL
		w = w.field(102).number(8 * len(chunk))
		for _, id := range chunk {
			w = binary.LittleEndian.AppendUint64(w, id)
		}
		w = w.end().end().end()
	}
	return w
}

// commit ends the log. What follows is no entry, which DuckDB takes for a write that a crash has cut short.
func (w wal) commit() wal { return w.begin(commitEntry).end().end() }

// entriesOf returns, by kind, the entries of a log that DuckDB has written.
func entriesOf(log []byte) (map[int][]wal, error) {
	// No field of the header can have the two bytes that end it.
	_, log, found := bytes.Cut(log, wal{}.end())
	entries := map[int][]wal{}
	for found && len(log) > frameSize {
		size := binary.LittleEndian.Uint64(log)
		log = log[frameSize:]
		if size < 3 || size > uint64(len(log)) {
			break
		}
		kind := int(log[2])
		switch kind {
		case createTableEntry, useTableEntry, insertEntry, commitEntry:
			entries[kind] = append(entries[kind], log[:size])
		case rowGroupsEntry:
			return nil, errNotLogged
		default:
			return nil, fmt.Errorf("DuckDB's log has an entry of the unknown kind %d", kind)
		}
		log = log[size:]
	}
	if !found || len(log) > 0 {
		return nil, errors.New("DuckDB's log has an unknown format")
	}
	return entries, nil
}
