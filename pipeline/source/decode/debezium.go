package decode

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The fields that a Debezium event's envelope gives, before those of its row.
const (
	OpField     = "_op"
	TimeField   = "_changed_at" // when the database made the change
	beforeField = "_before"
	SourceField = "_source"
)

// EnvelopeFields lists them.
var EnvelopeFields = []string{OpField, TimeField, beforeField, SourceField}

// positionField is one more that a lake may have from an earlier version of Tarn, so no field of a row is given its name.
const positionField = "_position"

// IsEnvelope reports whether a field of Debezium's events is the envelope's.
func IsEnvelope(field string) bool {
	return field == positionField || slices.Contains(EnvelopeFields, field)
}

// IsRowImage reports whether a field of the envelope may repeat any of the row's values: source has the statement that
// made the change, if Debezium is set to include it.
func IsRowImage(field string) bool { return field == beforeField || field == SourceField }

// Feed is what a file of Debezium's events shows of the connector that wrote it.
type Feed struct {
	// Tables has the full names of the tables whose events were taken, and Others of those that were passed over. Both
	// are empty unless Options.EventsOf is set.
	Tables, Others []string
	// Unmarked is set if events are flattened without __deleted, so that a delete has no event of its own.
	Unmarked bool
	// Unordered is set if flattened events have neither a position nor a time.
	Unordered bool
}

// OneTable returns an error that asks which table to take, if the events that were taken are of several.
func (f Feed) OneTable() error {
	const maxNamed = 10
	if len(f.Tables) < 2 {
		return nil
	}
	return choiceErrorf("events_of", f.Tables, "it has the events of %d tables: set events_of to one, such as %s",
		len(f.Tables), strings.Join(f.Tables[:min(len(f.Tables), maxNamed)], " or "))
}

// envelope is the parts of an event.
type envelope struct {
	op, sent              []byte // sent is when the connector handled it, in milliseconds
	before, after, source tree
	flat                  bool // the event has been through the unwrap transform
	cloud                 bool // it is a CloudEvent
}

func (e *envelope) read(event tree) {
	*e = envelope{}
	for child := range event.children() {
		switch string(child[0].key) {
		case "op":
			e.op = child.text()
		case "ts_ms":
			e.sent = child.text()
		case "before":
			e.before = child
		case "after":
			e.after = child
		case "source":
			e.source = child
		case flatOp, flatDeleted:
			e.flat = true
		case cloudOp:
			e.cloud = true
		}
	}
}

func (e *envelope) isEvent() bool { return e.op != nil || e.flat || e.cloud }

// isChange asks more than isEvent does, since any row or key may have a column named op.
func (e *envelope) isChange() bool {
	return e.flat || e.cloud || e.op != nil && (e.after != nil || e.before != nil)
}

// isNotice reports whether a message is one that a connector sends about no row: a heartbeat, the start or the end of a
// transaction, or what an application wrote to PostgreSQL's log.
func (e *envelope) isNotice(message tree) bool {
	if e.isEvent() {
		return string(e.op) == "m" && !e.isChange() && message.get("message") != nil
	}
	for child := range message.children() {
		if !slices.Contains(noticeKeys, string(child[0].key)) {
			return false
		}
	}
	status := string(message.get("status").text())
	return len(message) == 2 && e.sent != nil || status == "BEGIN" || status == "END"
}

// noticeKeys are those of a transaction's markers. A heartbeat has only the first.
var noticeKeys = []string{"ts_ms", "status", "id", "event_count", "data_collections"}

// events turns Debezium messages into rows: the row after the change, or before it for a delete.
type events struct {
	*objects
	scanner                  *scanner
	op, time, before, source *field
	schema, key              []byte // of the current message
	joined                   bool   // another event stood in the place of its key
	namedKey                 bool   // its key is the one that Result.Key names
	current                  envelope
	flat                     flatEvent
	origin                   Origin
	taken                    map[string]bool // whether Options.EventsOf matches each table so far
	buffer                   []byte
}

func newEvents(o *objects, s *scanner) (e *events, err error) {
	e = &events{objects: o, scanner: s, taken: map[string]bool{}}
	o.names[positionField] = true
	for i, field := range []**field{&e.op, &e.time, &e.before, &e.source} {
		if *field, err = o.addField(EnvelopeFields[i], ""); err != nil {
			return nil, err
		}
		(*field).isEnvelope = true
	}
	return e, nil
}

// isDebezium reports whether text starts with a Debezium event, but for tombstones, notices and lines that a tool printed.
func isDebezium(text []byte) bool {
	s := new(scanner)
	e := events{objects: &objects{file: new(file)}, scanner: s}
	text = bytes.TrimPrefix(bytes.TrimSpace(text), []byte{'['})
	const maxLines, maxObjects = 32, 2 // an event's key may come before it
	for lines, objects := 0, 0; lines < maxLines && objects < maxObjects; {
		message, err := s.scan(text)
		if errors.Is(err, errMore) {
			return false
		} else if err != nil || !message.isObject() {
			_, text, _ = bytes.Cut(bytes.TrimSpace(text), []byte{'\n'})
			lines++
			continue
		}
		text = text[s.at:]
		objects++
		event := e.unwrap(message)
		if e.current.isChange() {
			return true
		} else if e.current.isNotice(event) {
			objects = 0
		}
	}
	return false
}

// unwrap makes the event in a message the current one, and returns it. It may have a schema beside it, and may be within
// a dump of a Kafka record.
func (e *events) unwrap(message tree) tree {
	e.schema = nil
	e.current.read(message)
	if e.current.isEvent() {
		return message
	}
	if key := message.get("key"); key != nil {
		value := message.get("value")
		if value == nil {
			value = message.get("payload")
		}
		if value != nil {
			e.noteKey(embedded(key))
			message = embedded(value)
			e.current.read(message)
		}
	}
	if payload := message.get("payload"); payload != nil && !e.current.isEvent() {
		e.schema, message = message.get("schema").text(), payload
		e.current.read(message)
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

// holdsEvent reports whether a message is a change event, with or without a wrapper.
func holdsEvent(message tree) bool {
	var event envelope
	event.read(message)
	if event.isChange() {
		return true
	}
	return slices.ContainsFunc([]string{"payload", "value"}, func(wrapper string) bool {
		inner := message.get(wrapper)
		return inner != nil && holdsEvent(embedded(inner))
	})
}

func (e *events) noteKey(key tree) {
	if holdsEvent(key) {
		e.joined = true
		return
	}
	if key.get("schema") != nil {
		key = key.get("payload")
	}
	e.key = key.text()
	if e.Key != nil {
		return
	}
	e.namedKey = true
	for child := range key.children() {
		e.Key = append(e.Key, string(child[0].key))
	}
}

func (e *events) forgetKey() { e.key, e.joined, e.namedKey = nil, false, false }

// open takes a message apart for set. It wants no row of a notice, of an event of another table, or of a tombstone that
// only lets Kafka forget the delete before it.
func (e *events) open(message tree) (wanted bool, fault string) {
	event := e.unwrap(message)
	if e.joined {
		return true, "it has several events on one line; land them with a line break after each"
	}
	if e.current.flat {
		e.current = e.flat.envelope(event)
		e.noteFlat(event)
	} else if e.current.cloud {
		e.current, e.schema = e.flat.cloudEnvelope(event)
	}
	switch {
	case e.current.cloud && e.current.op == nil:
		return true, "it is a CloudEvent whose data is not JSON; set the converter's data.serializer.type to json"
	case e.current.isNotice(event):
		if e.namedKey {
			e.Key = nil // it is the connector's name, or the transaction's
		}
	case event.text() == nil && e.Feed.Unmarked:
		return true, "it is a tombstone in place of a delete, and has no position; " + MarkDeletes
	case event.text() != nil && (e.Found.EventsOf == "" || e.isOfTable()):
		return true, ""
	case e.Found.EventsOf != "" && e.Mark.Records == 0:
		e.Key = nil // it may be another table's
	}
	return false, ""
}

func (e *events) noteFlat(event tree) {
	e.Feed.Unmarked = event.get(flatDeleted) == nil
	if e.Mark.Records == 0 {
		e.origin.read(e.current.source)
		e.Feed.Unordered = e.current.sent == nil && e.current.source.get("ts_ms") == nil &&
			e.origin.AppendPosition(nil) == nil
	}
}

// isOfTable reports whether the current event is of a table that Options.EventsOf names, or does not say which it is of.
func (e *events) isOfTable() bool {
	e.origin.read(e.current.source)
	e.buffer = e.origin.AppendTable(e.buffer[:0])
	taken, known := e.taken[string(e.buffer)]
	if known || len(e.buffer) == 0 {
		return taken || !known
	}
	table := string(e.buffer)
	taken = MatchesTable(e.Found.EventsOf, table)
	e.taken[table] = taken
	if taken {
		e.Feed.Tables = append(e.Feed.Tables, table)
	} else {
		e.Feed.Others = append(e.Feed.Others, table)
	}
	return taken
}

// MarkDeletes is the remedy for flattened events that lose their deletes.
const MarkDeletes = "set the unwrap transform's delete.tombstone.handling.mode to rewrite"

// set gives the current row the event that was opened last.
func (e *events) set() (fault string, err error) {
	op, before, row, source := e.current.op, e.current.before, e.current.after, e.current.source
	if op == nil {
		return "it is not a Debezium change event: it has no op, __op or __deleted; if it is flattened, " + MarkDeletes, nil
	}
	e.op.column.Set(e.row, op)
	if source.text() != nil {
		e.source.column.Set(e.row, source.text())
	}
	e.setTime()
	if string(op) == "d" && before.text() != nil {
		row = before
	} else if before.text() != nil {
		e.before.column.Set(e.row, before.text())
	}
	if len(row) > 0 {
		row = embedded(row) // MongoDB's documents come as strings
	}
	if !e.current.flat && source.get("collection") != nil {
		e.Key = documentKey
		if string(op) == "d" && !row.isObject() {
			row = documentOfKey(e.key)
		}
	}
	switch {
	case string(op) == "t":
		return "it truncates the table, which a feed of row changes cannot follow", nil
	case !row.isObject() && string(op) == "d":
		return "it is a delete with neither before nor after, so its key is unknown; in PostgreSQL, give the table " +
			"a primary key or REPLICA IDENTITY FULL, and in MongoDB land the messages' keys too or, " +
			"unless _id is an ObjectId or text, use a capture.mode with pre-images", nil
	case !row.isObject():
		return "it has no row in after", nil
	case isAvroUnion(row):
		return "it is Avro in its JSON encoding, as kafka-avro-console-consumer prints it, which wraps the row and " +
			"its values in the names of their types; land the events as plain JSON, as JsonConverter writes them", nil
	}
	if err := e.useSchema(); err != nil {
		return "", err
	}
	return e.objects.set(&e.root, row)
}

// isAvroUnion reports whether a row is wrapped in the name of its schema, as in {"shop.public.orders.Value": {…}}.
func isAvroUnion(row tree) bool {
	return len(row) > 1 && row[1:].isObject() && bytes.HasSuffix(row[1].key, []byte(".Value"))
}

func (e *events) setTime() {
	var millis, micros []byte
	for child := range e.current.source.children() {
		switch string(child[0].key) {
		case "ts_ms":
			millis = child.text()
		case "ts_us":
			micros = child.text()
		}
	}
	if millis == nil || string(millis) == "0" { // MySQL's snapshots once had no time of their own
		millis = e.current.sent
	}
	n, err := parseInt(millis)
	if err != nil {
		return
	}
	changed := time.UnixMilli(n)
	if finer, err := parseInt(micros); err == nil && finer/1000 == n {
		changed = time.UnixMicro(finer)
	}
	e.buffer = changed.UTC().AppendFormat(e.buffer[:0], time.RFC3339Nano)
	e.time.column.Set(e.row, e.buffer)
}

func parseInt(text []byte) (int64, error) {
	if text == nil {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseInt(string(text), 10, 64)
}
