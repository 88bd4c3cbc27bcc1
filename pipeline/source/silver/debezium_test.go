package silver_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/pipeline/source/decode"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

// database is a table, its log, and the events that a connector makes of them.
type database struct {
	*rand.Rand
	connector string
	flat      bool // its events go through the unwrap transform
	// shuffled files land in any order, which only a feed without gaps, resets or unknown commits can bear.
	shuffled bool
	table    map[int]tableRow
	now      time.Time
	events   []string
	writes   int

	position, server, transaction int
	committed                     int      // the position of the last commit that was streamed, or 0
	resets                        []string // the times at which the log began again with nothing to show it
}

type tableRow struct{ version, document int }

const simulatedKeys = 6

func (d *database) wait(longest time.Duration) {
	d.now = d.now.Add(time.Millisecond + time.Duration(d.Int64N(int64(longest))))
}

// source is what the connector says of an event at a position. snapshot is false, true or incremental.
func (d *database) source(position int, at time.Time, snapshot string) map[string]any {
	s := map[string]any{"ts_ms": at.UnixMilli(), "snapshot": snapshot, "db": "shop", "table": "t"}
	streamed := snapshot == "false"
	switch d.connector {
	case "postgresql":
		s["sequence"], s["lsn"] = fmt.Sprintf(`[null,"%d"]`, position), position
		if d.committed > 0 {
			s["sequence"] = fmt.Sprintf(`["%d","%d"]`, d.committed, position)
		}
		if snapshot == "incremental" {
			s["lsn"] = nil
		}
	case "mysql", "mysql with GTIDs", "mariadb":
		s["file"], s["pos"], s["row"], s["server_id"] = fmt.Sprintf("bin.%06d", position/1000), position%1000, 0, 0
		if streamed {
			s["server_id"], s["ts_ms"] = d.server, at.Unix()*1000
		}
		if streamed && d.connector == "mariadb" {
			s["gtid"] = fmt.Sprintf("0-%d-%d", d.server, d.transaction)
		} else if streamed && d.connector != "mysql" {
			s["gtid"] = fmt.Sprintf("3e11fa47-71ca-11e1-9e33-%012d:%d", d.server, d.transaction)
		}
	case "sqlserver":
		s["commit_lsn"], s["change_lsn"] = fmt.Sprintf("%08x:%08x:0001", position/1000, position%1000), nil
		if streamed {
			s["change_lsn"], s["event_serial_no"] = s["commit_lsn"], 1
		}
	case "oracle":
		s["scn"] = fmt.Sprint(position)
		if streamed {
			s["commit_scn"] = fmt.Sprint(d.position + 1)
		}
	case "mongodb":
		s["ord"] = position
	}
	return s
}

func (d *database) emit(op string, key int, row string, source map[string]any) {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(source)) {
		value := fmt.Sprintf("%#v", source[name])
		if source[name] == nil {
			value = "null"
		}
		if d.flat {
			name = "__source_" + name
		}
		parts = append(parts, fmt.Sprintf("%q:%s", name, value))
	}
	row = fmt.Sprintf(`"id":%d%s`, key, row)
	text := `{"op":%q,"after":{%s},"source":{%s}}`
	if d.flat {
		text = `{"__op":%q,%s,%s,"__deleted":"` + fmt.Sprint(op == "d") + `"}`
	} else if op == "d" {
		text = strings.Replace(text, "after", "before", 1)
	}
	d.events = append(d.events, fmt.Sprintf(text, op, row, strings.Join(parts, ",")))
}

func (r tableRow) json() string {
	return fmt.Sprintf(`,"version":%d,"document":"%d"`, r.version, r.document)
}

// change commits a change to a key, which was written at a position.
func (d *database) change(key, position int) {
	d.writes++
	d.transaction++
	source := d.source(position, d.now, "false")
	d.committed = d.position + 1
	old, exists := d.table[key]
	switch row := (tableRow{d.writes, d.writes}); {
	case !exists:
		d.table[key] = row
		d.emit("c", key, row.json(), source)
	case d.IntN(4) == 0:
		delete(d.table, key)
		d.emit("d", key, "", source)
	case d.IntN(2) == 0:
		d.table[key] = tableRow{d.writes, old.document}
		d.emit("u", key, fmt.Sprintf(`,"version":%d,"document":%q`, d.writes, decode.Unavailable), source)
	default:
		d.table[key] = row
		d.emit("u", key, row.json(), source)
	}
}

func (d *database) advance() int {
	d.position += 2 + d.IntN(300)
	return d.position
}

// snapshot reads the table some time after it began. A transaction that is open at its start commits meanwhile.
func (d *database) snapshot(kind string) {
	open := d.advance()
	position, readAt := d.advance(), d.now.Add(time.Duration(d.IntN(600))*time.Second)
	if d.connector == "mongodb" { // it reads each document as it is at that moment
		readAt = d.now
	}
	for _, key := range slices.Sorted(maps.Keys(d.table)) {
		d.emit("r", key, d.table[key].json(), d.source(position, readAt, kind))
	}
	d.wait(time.Minute)
	d.committed = 0
	if kind == "incremental" { // the connector itself writes to the log, to close the chunk's window
		d.committed = position + 1
	}
	showsCommit := d.connector == "oracle" || d.committed > 0
	d.advance()
	if d.shuffled && !showsCommit || d.connector != "postgresql" && d.connector != "oracle" {
		open = d.position
	}
	d.change(d.IntN(simulatedKeys), open)
	d.now = d.now.Add(10 * time.Minute)
}

// missChanges changes rows while the connector is away, so that only a new snapshot shows it.
func (d *database) missChanges() {
	for _, key := range slices.Sorted(maps.Keys(d.table)) {
		d.writes++
		if d.IntN(2) == 0 {
			d.table[key] = tableRow{d.writes, d.table[key].document}
		}
	}
	d.now = d.now.Add(time.Minute)
}

// moveLog fails over to another server, or restores the database. Either way, positions go on from anywhere.
func (d *database) moveLog() {
	d.now = d.now.Add(time.Minute)
	d.resets = append(d.resets, d.now.Format(time.RFC3339))
	d.now, d.committed = d.now.Add(time.Minute), 0
	d.position = d.IntN(d.position)
	if d.IntN(3) > 0 {
		d.server++
	}
	if d.connector != "mariadb" && d.IntN(2) == 0 {
		d.transaction = 0
	}
}

func (d *database) step() {
	d.wait(time.Minute)
	switch choice := d.IntN(20); {
	case choice == 0:
		d.snapshot("incremental")
	case choice == 1 && !d.shuffled:
		d.missChanges()
		d.snapshot("true")
	case choice == 2 && !d.shuffled:
		d.moveLog()
	default:
		d.change(d.IntN(simulatedKeys), d.advance())
	}
}

func (d *database) rows() string {
	rows := []string{"select 0, 0, '' where false"}
	for key, row := range d.table {
		rows = append(rows, fmt.Sprintf("select %d, %d, '%d'", key, row.version, row.document))
	}
	return "from (" + strings.Join(rows, " union all ") + ") order by 1"
}

// Silver is the table. The gate may close instead if files are shuffled, or if a log began again and until log_resets
// says so.
func TestDebeziumFollowsTheDatabase(t *testing.T) {
	connectors := []string{"postgresql", "mysql", "mysql with GTIDs", "mariadb", "sqlserver", "oracle", "mongodb"}
	session := enginetest.Session(t, engine.Options{Threads: 1, IndexDir: t.TempDir(), AsIfLarge: true})
	for seed := range 3 * len(connectors) {
		d := &database{
			Rand: rand.New(rand.NewPCG(uint64(seed), 0)), connector: connectors[seed%len(connectors)], flat: seed%4 == 3,
			table: map[int]tableRow{1: {}, 2: {}, 3: {}}, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
			shuffled: seed%3 == 0, position: 50_000, server: 1, transaction: 900,
		}
		t.Run(fmt.Sprint(seed, " ", d.connector), func(t *testing.T) { follow(newFeed(t, session, ""), d, seed%5 == 0) })
	}
}

func follow(f *feed, d *database, history bool) {
	source := "format: debezium\nkey: id\ncolumns: {id: integer, version: integer, document: varchar}\n"
	current := "select id, version, document from silver order by id"
	if history {
		source, current = source+"history: true\n", strings.Replace(current, "order", "where is_current order", 1)
	}
	f.define(source)
	d.snapshot("true")
	files, landed := 0, 0
	land := func(events []string) {
		files++
		name := fmt.Sprint(files, ".jsonl")
		if d.shuffled {
			name = fmt.Sprint(d.IntN(100), "-", name)
		}
		f.land(name, strings.Join(events, "\n")+"\n")
	}
	for range 3 {
		for range d.IntN(30) {
			d.step()
		}
		for landed < len(d.events) {
			from := max(0, landed-d.IntN(2)*d.IntN(10)) // a connector that restarts sends its last events again
			landed = min(len(d.events), landed+1+d.IntN(20))
			land(d.events[from:landed])
		}
		if d.IntN(2) == 0 { // some old events are landed once more
			from := d.IntN(landed)
			land(d.events[from:min(landed, from+1+d.IntN(10))])
		}
		f.run()
		if strings.HasPrefix(f.failing(), "log_position") && len(d.resets) > 0 {
			f.define(source + "log_resets: [" + strings.Join(d.resets, ", ") + "]\n")
			f.run()
		}
		excused := d.shuffled && strings.HasPrefix(f.failing(), "log_position")
		if got, want := f.rows(current), f.rows(d.rows()); !excused && (got != want || f.failing() != "") {
			f.Fatalf("got  %s\nwant %s\nfailing: %s\nresets: %s\n%s", got, want, f.failing(), d.resets,
				strings.Join(d.events, "\n"))
		}
	}
}
