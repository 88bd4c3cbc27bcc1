package bronze

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/format"
	"tarn/pipeline/source/decode"
	"tarn/pipeline/source/parse"
	"tarn/warehouse/catalog"
)

// The record of deliveries is in the table's own log, so it is committed with their rows. catalog.DeliveriesRecord holds
// a head, and catalog.DeliveryEntries an entry for each commit.
const ledgerVersion = 1

type head struct {
	Version int   `json:"version"`
	Entries int64 `json:"entries"`
	// Revision is the number of the last entry that changed which rows there are.
	Revision int64 `json:"revision"`
	// Listing is a digest of the files that were there when all had been dealt with.
	Listing string `json:"listing,omitzero"`
	Files   int    `json:"files,omitzero"` // in that listing
}

type entry struct {
	Run        string      `json:"run,omitzero"`
	Time       time.Time   `json:"time"`
	Layouts    []Layout    `json:"layouts,omitzero"`
	Moved      []move      `json:"moved,omitzero"` // before the deliveries
	Deliveries []Delivery  `json:"deliveries,omitzero"`
	Duplicates []duplicate `json:"covers,omitzero"`
	Seen       []seenFile  `json:"seen,omitzero"`
	Withdrawn  []int64     `json:"withdrawn,omitzero"`
	Restored   []int64     `json:"restored,omitzero"`

	Fingerprints []lateFingerprint `json:"fingerprints,omitzero"`
	Days         formattedDays     `json:"days,omitzero"` // after the fingerprints
}

// A Delivery is the rows that one file gave on one occasion.
type Delivery struct {
	ID       int64       `json:"id"` // its rows' _batch_id; counts from 1
	File     string      `json:"file"`
	Size     int64       `json:"size"`
	Modified int64       `json:"modified"` // in nanoseconds since 1970
	Hash     string      `json:"hash"`     // XXH3-128 of the file's bytes
	Rows     int64       `json:"rows"`
	Layout   int         `json:"layout,omitzero"` // in Ledger.Layouts
	Hints    Hints       `json:"hints,omitzero"`
	Mark     decode.Mark `json:"mark,omitzero"`
	Fingerprint
	// Start is what earlier versions of Tarn stored instead of a Sample. Start[0] is the Digest after the second
	// record.
	Start [2]uint32 `json:"start,omitzero"`
	// NotData has the lines that are no part of Rows, though bronze holds some of them.
	NotData decode.NotData `json:"notData,omitzero"`
	// Currencies has the currency symbols seen beside the numbers in each of the layout's fields, by position.
	Currencies map[int]parse.Currencies `json:"currencies,omitempty"`

	// Continues is the delivery whose file grew by these rows.
	Continues int64 `json:"continues,omitzero"`
	// Completes is the first _row that was misread because the file was incomplete, and that this delivery has again.
	// Further counts the misread rows after it, as when the file ended inside a field of several lines.
	Completes int64 `json:"completes,omitzero"`
	Further   int64 `json:"further,omitzero"`
	// Rewrites is the file's previous delivery, if it changed in any other way.
	Rewrites int64 `json:"rewrites,omitzero"`
	// ReplacesFrom is set if this delivery takes the place of the file's earlier ones, from that ID on.
	ReplacesFrom int64 `json:"replacesFrom,omitzero"`
	// ReplacesAll is set if it takes the place of all earlier deliveries, whatever their files.
	ReplacesAll bool `json:"replacesAll,omitzero"`
	// Refills are the deliveries whose rows a backfill may have appended again, as they were withdrawn at the time.
	Refills []int64 `json:"refills,omitzero"`

	Name      string    `json:"-"` // of its file now: File, unless that has been moved
	Run       string    `json:"-"`
	Time      time.Time `json:"-"`
	Withdrawn bool      `json:"-"`
	displaced int       // how many files have since been rotated onto its Name

	formerNames []string // those that its file has been moved from

	lateFingerprint bool   // its Fingerprint came in a later entry
	daysFormat      string // that its Days were last read with
}

// A Layout is the shape that some deliveries share.
type Layout struct {
	Format    decode.Format `json:"format"`
	Delimiter string        `json:"delimiter,omitzero"`
	// Options is a digest of the source's options for reading. A file is read again when they change.
	Options   string   `json:"options,omitzero"`
	Unicode   bool     `json:"unicode,omitzero"` // its files were valid text without an encoding
	Fields    []Field  `json:"fields"`
	Key       []string `json:"key,omitzero"`       // of Debezium's messages
	Truncated bool     `json:"truncated,omitzero"` // some nested values are only in their parents' JSON
}

// key is equal for equal layouts.
func (l Layout) key() string {
	parts := append([]string{string(l.Format), l.Delimiter, l.Options, fmt.Sprint(l.Truncated, l.Unicode)}, l.Key...)
	for _, f := range l.Fields {
		parts = append(parts, "", f.Name, f.Column, f.Parent)
	}
	return strings.Join(parts, "\x00")
}

// A Field is a column as a file names it.
type Field struct {
	Name   string `json:"name"`
	Column string `json:"column"`          // of bronze
	Parent string `json:"parent,omitzero"` // the JSON object that it is in
}

// A seenFile is a file that gave no rows, and need not be read again until it changes.
type seenFile struct {
	File     string `json:"file"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Options  string `json:"options,omitzero"`
	CopyOf   int64  `json:"copyOf,omitzero"`
}

// A Ledger is the whole record of a bronze table's deliveries.
type Ledger struct {
	Deliveries []Delivery // the one with ID n is at n-1
	Layouts    []Layout

	head       head
	duplicates []duplicate
	seen       map[string]seenFile // each file as it was last
}

func readHead(table *format.Snapshot) (h head, err error) {
	found, err := catalog.DeliveriesRecord.Read(table, &h)
	if err != nil {
		return h, err
	}
	if !found {
		if len(table.Files()) > 0 {
			err = fmt.Errorf("%s has rows but no record of deliveries, so Tarn did not make it; move it away", table.Table())
		}
		return h, err
	}
	if h.Version > ledgerVersion {
		return h, fmt.Errorf("%s was written by a newer Tarn; upgrade to use it", table.Table())
	}
	return h, nil
}

// ReadLedger returns the record of a bronze table's deliveries.
func ReadLedger(table *format.Snapshot) (*Ledger, error) {
	h, err := readHead(table)
	if err != nil {
		return nil, err
	}
	return readEntries(table, h)
}

// readEntries returns the record as far as a head has it.
func readEntries(table *format.Snapshot, h head) (*Ledger, error) {
	l := &Ledger{head: h, seen: map[string]seenFile{}}
	for n := range h.Entries {
		var e entry
		if err := catalog.DeliveryEntries.Entry(n+1).Require(table, &e); err != nil {
			return nil, err
		}
		if err := l.apply(e); err != nil {
			return nil, fmt.Errorf("%s: entry %d of the record of deliveries is damaged: %w", table.Table(), n+1, err)
		}
	}
	return l, nil
}

func (l *Ledger) apply(e entry) error {
	l.Layouts = append(l.Layouts, e.Layouts...)
	l.move(e.Moved)
	l.Deliveries = slices.Grow(l.Deliveries, len(e.Deliveries))
	for _, d := range e.Deliveries {
		if d.ID != int64(len(l.Deliveries)+1) || d.Layout < 0 || d.Layout >= len(l.Layouts) ||
			min(d.Continues, d.Rewrites) < 0 || max(d.Continues, d.Rewrites) >= d.ID {
			return fmt.Errorf("delivery %d is out of place", d.ID)
		}
		d.Name, d.Run, d.Time = d.File, e.Run, e.Time
		l.Deliveries = append(l.Deliveries, d)
		l.seen[d.File] = seenFile{File: d.File, Size: d.Size, Modified: d.Modified, Options: l.Layouts[d.Layout].Options}
	}
	for _, s := range e.Seen {
		l.seen[s.File] = s
	}
	named := slices.Concat(e.Withdrawn, e.Restored)
	for _, c := range e.Duplicates {
		named, l.duplicates = append(named, c.Short, c.Long), append(l.duplicates, c)
	}
	for _, d := range e.Deliveries {
		named = append(named, d.Refills...)
	}
	for _, late := range e.Fingerprints {
		named = append(named, late.ID)
	}
	named = slices.AppendSeq(named, maps.Keys(e.Days.Days))
	for i, id := range named {
		if id < 1 || id > int64(len(l.Deliveries)) {
			return fmt.Errorf("there is no delivery %d", id)
		} else if i < len(e.Withdrawn)+len(e.Restored) {
			l.Delivery(id).Withdrawn = i < len(e.Withdrawn)
		}
	}
	for _, late := range e.Fingerprints {
		l.addFingerprint(late)
	}
	l.addDays(e.Days)
	return nil
}

// stage adds an entry to a transaction. Two that add the same entry cannot both commit.
func (l *Ledger) stage(tx *format.Transaction, e entry, listing string) error {
	h := head{Version: ledgerVersion, Entries: l.head.Entries + 1, Revision: l.head.Revision, Listing: listing, Files: l.head.Files}
	if len(e.Deliveries)+len(e.Withdrawn)+len(e.Restored) > 0 {
		h.Revision = h.Entries
	}
	tx.SetAppVersion(catalog.DeliveriesRecord.Key, h.Entries)
	return errors.Join(catalog.DeliveriesRecord.Stage(tx, h), catalog.DeliveryEntries.Entry(h.Entries).Stage(tx, e))
}

// Delivery returns the delivery with an ID, which must be in the ledger.
func (l *Ledger) Delivery(id int64) *Delivery { return &l.Deliveries[id-1] }

// active reports, for each of Deliveries, whether it is active: not withdrawn, and not replaced by an active one.
func (l *Ledger) active() []bool {
	live := make([]bool, len(l.Deliveries))
	type file struct {
		name      string
		displaced int
	}
	replacedFrom := map[file]int64{}
	for i := range slices.Backward(l.Deliveries) {
		d := &l.Deliveries[i]
		from, replaced := replacedFrom[file{d.Name, d.displaced}]
		live[i] = !d.Withdrawn && (!replaced || d.ID < from)
		if !d.Withdrawn && d.ReplacesFrom > 0 && (!replaced || d.ReplacesFrom < from) {
			replacedFrom[file{d.Name, d.displaced}] = d.ReplacesFrom
		}
		if live[i] && d.ReplacesAll {
			break
		}
	}
	return live
}

// Rereads reports whether a delivery is the one that it rewrites, read again with other options.
func (l *Ledger) Rereads(d *Delivery) bool {
	if d.Rewrites == 0 || d.ReplacesFrom == 0 {
		return false
	}
	previous := l.Delivery(d.Rewrites)
	return d.Hash == previous.Hash && l.Layouts[d.Layout].Options != l.Layouts[previous.Layout].Options
}

// Parts returns a delivery and those that its file had grown from, newest first.
func (l *Ledger) Parts(id int64) (ids []int64) {
	for ; id > 0; id = l.Delivery(id).Continues {
		ids = append(ids, id)
	}
	return ids
}

// A Copy is a file that was skipped because it has the same bytes as a delivery.
type Copy struct {
	File string
	Of   int64
}

// Copies lists the skipped copies, by name.
func (l *Ledger) Copies() []Copy {
	var copies []Copy
	for _, name := range slices.Sorted(maps.Keys(l.seen)) {
		if of := l.seen[name].CopyOf; of > 0 {
			copies = append(copies, Copy{name, of})
		}
	}
	return copies
}

// Withdraw stages taking deliveries out of silver or, with restore, putting them back. Bronze keeps their rows.
func Withdraw(table *format.Snapshot, ids []int64, restore bool, now time.Time) (*format.Transaction, error) {
	ledger, err := ReadLedger(table)
	if err != nil {
		return nil, err
	}
	e, operation := entry{Time: now.UTC(), Withdrawn: ids}, "WITHDRAW"
	if restore {
		e, operation = entry{Time: now.UTC(), Restored: ids}, "RESTORE DELIVERY"
	}
	if err := ledger.apply(e); err != nil {
		return nil, err
	}
	if err := ledger.checkRestored(e.Restored); err != nil {
		return nil, err
	}
	tx := table.Begin(operation)
	return tx, ledger.stage(tx, e, ledger.head.Listing)
}

func (l *Ledger) columnsOf(d *Delivery) (columns []string) {
	for _, field := range l.Layouts[d.Layout].Fields {
		columns = append(columns, field.Column)
	}
	return columns
}

// alsoIn returns those of some columns that a delivery has.
func (l *Ledger) alsoIn(d *Delivery, columns []string) []string {
	own := l.columnsOf(d)
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !slices.Contains(own, name) })
}

// shorterFirst orders two deliveries by the rows of their files, and then by their columns.
func (l *Ledger) shorterFirst(a, b *Delivery) (short, long *Delivery) {
	if cmp.Or(cmp.Compare(a.records(), b.records()), cmp.Compare(len(l.columnsOf(a)), len(l.columnsOf(b)))) > 0 {
		return b, a
	}
	return a, b
}
