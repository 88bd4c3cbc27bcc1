package bronze

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"tarn/pipeline/decode"
)

// A Fingerprint is what the ledger keeps of the records of a whole file, so that those which come again are noticed
// without reading bronze. Parquet files have none.
type Fingerprint struct {
	// Sum is that of the records' hashes, which their order does not change.
	Sum uint64 `json:"sum,string,omitzero"`
	// Sample has the hashes of the first record, of the last, and of a few that chance picks, in four bytes each.
	// Only append mode keeps it.
	Sample []byte `json:"sample,omitzero"`
}

// A fingerprinter makes the fingerprint of each file that is read, and looks for the samples of earlier ones in it.
type fingerprinter struct {
	sampled map[uint32]int64 // the latest delivery with each hash
	// filter has a bit for each of those hashes. It spares nearly every record the look in the map.
	filter [1 << 14]uint64

	sum, first, last uint64
	least            [picked]uint64 // the lowest hash with each remainder
	met              map[uint32]bool
	// queue holds hashes until several can be looked up in one loop, whose waits for memory then overlap.
	queue []uint32
}

// picked is how many records a sample has beside the first and the last.
const picked = 4

func (f *fingerprinter) bit(hash uint32) (word *uint64, mask uint64) {
	return &f.filter[int(hash/64)%len(f.filter)], 1 << (hash % 64)
}

// watch has the files that are read from now on searched for a delivery's sample or, unless it is recent, for its first
// record.
func (f *fingerprinter) watch(d *Delivery, recent bool) {
	watch := func(hash uint32) {
		word, mask := f.bit(hash)
		*word, f.sampled[hash] = *word|mask, d.ID
	}
	if d.Start[0] != 0 {
		watch(d.Start[0])
	}
	for at := 0; at+4 <= len(d.Sample) && (recent || at == 0); at += 4 {
		watch(binary.BigEndian.Uint32(d.Sample[at:]))
	}
}

func (f *fingerprinter) startFile() {
	f.sum, f.first, f.queue = 0, 0, f.queue[:0]
	for i := range f.least {
		f.least[i] = math.MaxUint64
	}
	clear(f.met)
}

func (f *fingerprinter) add(r decode.Record) {
	if f.first == 0 {
		f.first = r.Hash
	}
	f.sum, f.last = f.sum+r.Hash, r.Hash
	f.least[r.Hash%picked] = min(f.least[r.Hash%picked], r.Hash)
	if r.Mark.Records == 2 {
		f.look(uint32(r.Mark.Digest)) // as Delivery.Start has it
	}
	f.look(uint32(r.Hash))
}

func (f *fingerprinter) look(hash uint32) {
	const mostQueued = 256
	if f.queue = append(f.queue, hash); len(f.queue) == mostQueued {
		f.lookUpQueue()
	}
}

func (f *fingerprinter) lookUpQueue() {
	for _, hash := range f.queue {
		if word, mask := f.bit(hash); len(f.sampled) > 0 && *word&mask != 0 && f.sampled[hash] > 0 {
			f.met[hash] = true
		}
	}
	f.queue = f.queue[:0]
}

// fingerprint returns that of the file which was read last.
func (f *fingerprinter) fingerprint(withSample bool) Fingerprint {
	fingerprint := Fingerprint{Sum: f.sum}
	if !withSample || f.first == 0 {
		return fingerprint
	}
	for _, hash := range append([]uint64{f.first, f.last}, f.least[:]...) {
		if hash != math.MaxUint64 {
			fingerprint.Sample = binary.BigEndian.AppendUint32(fingerprint.Sample, uint32(hash))
		}
	}
	return fingerprint
}

// suspects returns the deliveries that have a sampled record in that file: first those with most, and then the latest.
func (f *fingerprinter) suspects() []int64 {
	if f.lookUpQueue(); len(f.met) == 0 {
		return nil
	}
	shared := map[int64]int{}
	for hash := range f.met {
		shared[f.sampled[hash]]++
	}
	ids := slices.Collect(maps.Keys(shared))
	slices.SortFunc(ids, func(a, b int64) int { return cmp.Or(cmp.Compare(shared[b], shared[a]), cmp.Compare(b, a)) })
	return ids
}
