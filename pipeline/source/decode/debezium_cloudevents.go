package decode

import (
	"bytes"
	"strings"
)

// Debezium's CloudEventsConverter puts before and after in data. The op and each key of source become attributes, with a
// prefix and without their underscores: source.ts_ms is iodebeziumtsms.
const (
	cloudPrefix = "iodebezium"
	cloudOp     = cloudPrefix + "op"
)

// cloudKeys gives back their underscores to the keys of source that an Origin or an event's time is read from.
var cloudKeys = byLetters("ts_ms", "ts_us", "server_id", "commit_lsn", "change_lsn", "event_serial_no", "commit_scn",
	"rs_id", "value_capture_type")

func byLetters(keys ...string) map[string][]byte {
	found := map[string][]byte{}
	for _, key := range keys {
		found[strings.ReplaceAll(key, "_", "")] = []byte(key)
	}
	return found
}

// cloudEnvelope returns the parts of a CloudEvent, and the schema of its data if it has one. The envelope has no op if
// the data is not JSON.
func (f *flatEvent) cloudEnvelope(event tree) (e envelope, schema []byte) {
	e.cloud = true
	data := event.get("data")
	if !data.isObject() {
		return e, nil
	}
	if payload := data.get("payload"); payload != nil {
		schema, data = data.get("schema").text(), payload
	}
	e.op, e.before, e.after = event.get(cloudOp).text(), data.get("before"), data.get("after")
	f.source = append(f.source[:0], member{kind: '{'})
	for child := range event.children() {
		key, isAttribute := bytes.CutPrefix(child[0].key, []byte(cloudPrefix))
		if !isAttribute || string(child[0].key) == cloudOp {
			continue
		}
		if spelt := cloudKeys[string(key)]; spelt != nil {
			key = spelt
		}
		f.source = append(f.source, member{key: key, value: child[0].value, kind: child[0].kind})
	}
	if len(f.source) > 1 {
		f.source[0].value = f.sourceText()
		e.source = f.source
	}
	return e, schema
}
