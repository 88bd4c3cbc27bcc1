package bronze

import (
	"slices"

	"tarn/pipeline/project"
)

// A deliveryIndex finds earlier deliveries by name, bytes or rows. An original is a delivery that a new file may be a copy of.
type deliveryIndex struct {
	source *project.Source
	ledger *Ledger

	latest        map[string]int64     // each file's latest delivery, by name
	originals     map[string]int64     // by Content
	sizes         map[int64]bool       // of the originals
	sameRows      map[rowSet]int64     // the originals, by their rows
	byFuzzyKey    map[fuzzyKey][]int64 // the originals, by what stays the same when another program saves the file
	fingerprinter fingerprinter
}

func newDeliveryIndex(source *project.Source, ledger *Ledger) *deliveryIndex {
	x := &deliveryIndex{
		source: source, ledger: ledger, latest: map[string]int64{}, originals: map[string]int64{}, sizes: map[int64]bool{},
		sameRows: map[rowSet]int64{}, byFuzzyKey: map[fuzzyKey][]int64{},
	}
	x.indexAll()
	return x
}

func (x *deliveryIndex) indexAll() {
	clear(x.originals)
	clear(x.sameRows)
	clear(x.byFuzzyKey)
	x.fingerprinter = fingerprinter{sampled: map[uint64]int64{}, matched: map[uint64]bool{}}
	live := x.ledger.Live()
	for i, active := range x.ledger.active() {
		x.index(&x.ledger.Deliveries[i], active, active && !live[i])
	}
}

func (x *deliveryIndex) index(d *Delivery, active, isDuplicate bool) {
	if d.displaced == 0 {
		x.latest[d.Name] = d.ID
	}
	// In append mode, a copy of a replaced file has rows that are nowhere else, so it must be loaded. In other modes
	// its rows are outdated, and the name of the first file that had them says how old they are.
	original := !d.Withdrawn && !isDuplicate
	if x.source.Mode == project.Append {
		original = active
	}
	if d.Rows == 0 || !original {
		return
	}
	// A file outside any partition folder is a copy of any file with the same bytes.
	x.originals[d.Hash], x.sizes[d.Size] = d.ID, true
	if content := d.Content(); content != d.Hash {
		x.originals[content] = d.ID
	}
	if d.Sum != 0 && active {
		x.sameRows[d.rowSet()] = d.ID
	}
	if active {
		x.byFuzzyKey[d.fuzzyKey()] = append(x.byFuzzyKey[d.fuzzyKey()], d.ID)
	}
	x.fingerprinter.watch(d, int(d.ID) > len(x.ledger.Deliveries)-maxWatched)
}

func (x *deliveryIndex) lacksFingerprint(d *Delivery) bool {
	return d.Sum == 0 && d.FuzzyHash == 0 && !d.lateFingerprint && d.Rows > 0 && x.latest[d.Name] == d.ID
}

// wholeFile returns the last delivery of a file that grew, given any of its parts.
func (x *deliveryIndex) wholeFile(id int64) int64 {
	if latest := x.latest[x.ledger.Delivery(id).Name]; slices.Contains(x.ledger.Parts(latest), id) {
		return latest
	}
	return id
}
