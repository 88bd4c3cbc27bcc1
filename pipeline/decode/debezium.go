package decode

import (
	"bytes"
	"strconv"
	"time"
)

// The fields that a Debezium event's envelope gives, beside those of its row.
const (
	OpField       = "_op"
	PositionField = "_position"   // sorts as the database's log does
	TimeField     = "_changed_at" // when the database made the change
	beforeField   = "_before"
	sourceField   = "_source"
)

// EnvelopeFields lists them.
var EnvelopeFields = []string{OpField, PositionField, TimeField, beforeField, sourceField}

// IsRowImage reports whether a field of the envelope may repeat any of the row's values: source has the statement that
// made the change, if Debezium is set to include it.
func IsRowImage(field string) bool { return field == beforeField || field == sourceField }

// Unavailable is what Debezium sends for a large value that an update did not change.
const Unavailable = "__debezium_unavailable_value"

// events turns Debezium messages into rows: the row after the change, or before it for a delete.
type events struct {
	*objects
	scanner                            *scanner
	op, position, time, before, source *field
	schema                             []byte // of the current message
	buffer                             []byte
}

func newEvents(o *objects, s *scanner) (e *events, err error) {
	e = &events{objects: o, scanner: s}
	for i, field := range []**field{&e.op, &e.position, &e.time, &e.before, &e.source} {
		if *field, err = o.addField(EnvelopeFields[i], ""); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// isDebezium reports whether text starts with a Debezium event.
func isDebezium(text []byte) bool {
	s := new(scanner)
	e := events{objects: &objects{file: new(file)}, scanner: s}
	text = bytes.TrimPrefix(bytes.TrimSpace(text), []byte{'['})
	for range 2 { // its key may come first
		message, err := s.scan(text)
		if err != nil {
			return false
		}
		text = text[s.at:]
		if event := e.unwrap(message); event.get("op") != nil && (event.get("after") != nil || event.get("before") != nil) {
			return true
		}
	}
	return false
}

// unwrap returns the event in a message, which may have a schema beside it, and may be within a dump of a Kafka record.
func (e *events) unwrap(message tree) tree {
	e.schema = nil
	if key := message.get("key"); key != nil && message.get("op") == nil {
		value := message.get("value")
		if value == nil {
			value = message.get("payload")
		}
		if value != nil {
			e.noteKey(embedded(key))
			message = embedded(value)
		}
	}
	if payload := message.get("payload"); payload != nil && message.get("op") == nil {
		e.schema = message.get("schema").text()
		return payload
	}
	return message
}

// embedded returns the JSON that a string holds, and any other value as it is.
func embedded(value tree) tree {
	if value[0].kind == '"' {
		if inner, err := new(scanner).scan(value[0].value); err == nil {
			return inner
		}
	}
	return value
}

func (e *events) noteKey(key tree) {
	if e.Key != nil {
		return
	}
	if key.get("schema") != nil {
		key = key.get("payload")
	}
	for child := range key.children() {
		e.Key = append(e.Key, string(child[0].key))
	}
}

// set gives the current row an event.
func (e *events) set(event tree) (fault string, err error) {
	op, before, row, source := event.get("op").text(), event.get("before"), event.get("after"), event.get("source")
	if op == nil {
		return "it is not a Debezium change event: it has no op", nil
	}
	e.op.column.Set(e.row, op)
	if source.text() != nil {
		e.source.column.Set(e.row, source.text())
	}
	e.setTimeAndPosition(event, source)
	if string(op) == "d" && before.text() != nil {
		row = before
	} else if before.text() != nil {
		e.before.column.Set(e.row, before.text())
	}
	if len(row) > 0 {
		row = embedded(row) // MongoDB's documents come as strings
	}
	switch {
	case string(op) == "t":
		return "it truncates the table, which a feed of row changes cannot follow", nil
	case !row.isObject() && string(op) == "d":
		return "it is a delete with neither before nor after, so its key is unknown; " +
			"in PostgreSQL, give the table a primary key or REPLICA IDENTITY FULL", nil
	case !row.isObject():
		return "it has no row in after", nil
	}
	if err := e.useSchema(); err != nil {
		return "", err
	}
	return e.objects.set(&e.root, row)
}

// positionParts are the fields of source that order the log of PostgreSQL, MySQL, SQL Server, Db2 or Oracle. Each
// database has only its own.
var positionParts = []string{
	"lsn", "file", "pos", "row", "commit_lsn", "change_lsn", "event_serial_no", "commit_scn", "scn",
}

func (e *events) setTimeAndPosition(event, source tree) {
	millis := source.get("ts_ms").text()
	if millis == nil || string(millis) == "0" { // MySQL's snapshots have no time of their own
		millis = event.get("ts_ms").text()
	}
	if n, err := strconv.ParseInt(string(millis), 10, 64); err == nil {
		changed := time.UnixMilli(n)
		if micros, err := parseInt(source.get("ts_us").text()); err == nil && micros/1000 == n {
			changed = time.UnixMicro(micros)
		}
		e.buffer = changed.UTC().AppendFormat(e.buffer[:0], time.RFC3339Nano)
		e.time.column.Set(e.row, e.buffer)
	}
	var parts [9][]byte
	for child := range source.children() {
		for i, name := range positionParts {
			if string(child[0].key) == name {
				parts[i] = child.text()
			}
		}
	}
	if parts[7] == nil {
		parts[7] = parts[8] // Oracle's snapshots have no commit
	}
	if name := parts[1]; name != nil {
		parts[1] = name[bytes.LastIndexByte(name, '.')+1:] // mysql-bin.000003
	}
	e.buffer = appendSortable(e.buffer[:0], parts[:]...)
	if len(e.buffer) == 0 {
		e.buffer = appendSortable(e.buffer, millis, source.get("ord").text())
	}
	e.position.column.Set(e.row, e.buffer)
}

// appendSortable joins the parts that are not nil, so that the results compare as text as the parts do as numbers:
// each has a letter before it that grows with its length.
func appendSortable(dst []byte, parts ...[]byte) []byte {
	for _, part := range parts {
		if part != nil {
			part = bytes.TrimLeft(part, "0")
			dst = append(append(dst, 'A'+byte(min(len(part), 'z'-'A'))), part...)
		}
	}
	return dst
}

func parseInt(text []byte) (int64, error) {
	if text == nil {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseInt(string(text), 10, 64)
}
