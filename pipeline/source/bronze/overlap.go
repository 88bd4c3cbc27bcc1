package bronze

import (
	"fmt"
	"slices"

	"tarn/pipeline/project"
)

// In append mode, there is no key to tell a repeated row from a new one. So each new file is compared with the
// earlier files that it may share rows with: those with a matching sample or fuzzy hash, the last few if they are
// small or have no samples, and a few with the same dates. The cost of this does not grow with bronze.
const (
	smallRows   = 10_000
	maxRecent   = 5    // deliveries, with the new ones
	maxNearby   = 9    // those, and older ones of the same days
	maxWatched  = 1000 // deliveries whose whole samples are looked for
	maxCompared = 8    // with one delivery, apart from those that it turns out to have all the rows of
	// maxMisses limits a run's comparisons that find nothing, since files with few distinct rows all share some.
	maxMisses = 32
)

// An overlapCheck compares a run's deliveries with earlier ones, once their rows are staged.
type overlapCheck struct {
	source     *project.Source
	ledger     *Ledger
	files      *fileReader
	recorder   *recorder
	deliveries *deliveryIndex
	fields     *fieldRules
	rows       *rowComparer
	finder     *candidateFinder

	candidates  map[int64][]int64
	active      []bool
	live        []bool
	isDuplicate map[[2]int64]bool // the pairs found so far, by the IDs of the shorter file and the longer
	misses      int               // comparisons that found nothing
}

func (in *loader) newOverlapCheck() *overlapCheck {
	active, live := in.ledger.active(), in.ledger.Live()
	rows := &rowComparer{
		ctx: in.ctx, session: in.typed.session, source: in.source, ledger: in.ledger, fields: in.fields, tx: in.tx,
		cuts: in.ledger.Cuts(func(id int64) bool { return active[id-1] }),
	}
	finder := &candidateFinder{
		ledger: in.ledger, files: in.files, recorder: in.recorder, deliveries: in.deliveries, fields: in.fields, rows: rows,
		live: live, candidates: in.candidates,
	}
	return &overlapCheck{
		source: in.source, ledger: in.ledger, files: in.files, recorder: in.recorder, deliveries: in.deliveries,
		fields: in.fields, rows: rows, finder: finder,
		candidates: in.candidates, active: active, live: live, isDuplicate: map[[2]int64]bool{},
	}
}

// seeksOverlaps reports whether a source leaves it to Tarn to find files that share rows.
func seeksOverlaps(source *project.Source) bool {
	return source.Mode == project.Append && source.OnRewrite != "append" && source.OnOverlap == "" && source.PullKind() == ""
}

// compareWithEarlier marks each file whose rows are all in another as a duplicate, and fails if two overlap in part.
func (in *loader) compareWithEarlier() error {
	added := in.recorder.entry.Deliveries
	if !seeksOverlaps(in.source) || len(added) == 0 || len(in.ledger.Deliveries) == 1 {
		return nil
	}
	c := in.newOverlapCheck()
	if err := c.backfillDays(); err != nil {
		return err
	}
	if err := c.readFormattedDays(); err != nil {
		return fmt.Errorf("read the files' dates: %w", err)
	}
	c.finder.addOverwrittenParts()
	if err := c.finder.addRecent(); err != nil {
		return err
	}
	if err := c.finder.addByDays(); err != nil {
		return err
	}
	small, largePairs := c.recentPairs()
	large, err := c.readCrossSection(largePairs)
	if err != nil {
		return fmt.Errorf("compare large files: %w", err)
	}
	c.addSharing(large)
	if err := c.markSubsets(); err != nil {
		return err
	}
	for _, d := range added {
		if err := c.compareWithCandidates(in.ledger.Delivery(d.ID)); err != nil {
			return err
		}
	}
	return c.refuseAmended(small, large)
}

// compareWithCandidates compares a delivery with its candidates. A partial overlap is an error, unless some file has
// all of the delivery's rows.
func (c *overlapCheck) compareWithCandidates(d *Delivery) error {
	var compared []int64
	var overlapError error
	held := 0 // how many of those it has all the rows of
	for _, id := range c.candidatesOf(d) {
		other := c.ledger.Delivery(c.deliveries.wholeFile(id))
		if !c.areComparable(d, other) || slices.Contains(compared, other.ID) || c.isDuplicate[[2]int64{other.ID, d.ID}] {
			continue
		} else if !c.live[d.ID-1] || len(compared)-held == maxCompared || c.misses >= maxMisses {
			break
		}
		compared = append(compared, other.ID)
		short, long := c.ledger.shorterFirst(d, other)
		shared, kind, err := c.rows.classify(short, long)
		if err != nil {
			return fmt.Errorf("compare %s with %s: %w", d.Name, other.Name, err)
		}
		if kind != duplicateRows && other.hasOldMark() && c.files.startsWith(c.files.present[d.Name], other) {
			kind, short, long = duplicateRows, other, d
		}
		switch kind {
		case duplicateRows:
			c.countOnce(short, long)
			held++
		case partialOverlap:
			if overlapError == nil && !c.source.Dedupe && !c.ledger.Rereads(d) {
				overlapError = c.overlapError(d, other, shared)
			}
		default:
			c.misses++
		}
	}
	if !c.live[d.ID-1] {
		return nil
	}
	return overlapError
}

// candidatesOf returns the deliveries to compare one with. A duplicate stands for the files that have its rows.
func (c *overlapCheck) candidatesOf(d *Delivery) []int64 {
	ids := append(c.ledger.containersOf(d.Continues), c.candidates[d.ID]...)
	for _, id := range c.candidates[d.ID] {
		if !c.live[id-1] {
			ids = append(ids, c.ledger.containersOf(id)...)
		}
	}
	return ids
}

func (c *overlapCheck) areComparable(d, earlier *Delivery) bool {
	// A rewrite may replace the very delivery that contained the other.
	counts := c.live[earlier.ID-1] || d.Rewrites > 0 && c.active[earlier.ID-1]
	return counts && earlier.Name != d.Name && earlier.ID < d.ID && !foldersDiffer(d.File, earlier.File)
}

func (c *overlapCheck) countOnce(short, long *Delivery) {
	c.recorder.markDuplicate(short, long)
	c.live[short.ID-1], c.isDuplicate[[2]int64{short.ID, long.ID}] = false, true
	c.recorder.skip(Arrival{Name: short.Name}, long.Name+" has all of its rows, so they count once"+ifFurtherRows)
}

func (c *overlapCheck) overlapError(d, other *Delivery, shared sharedRows) error {
	how := "all the rows of one are in the other"
	switch {
	case shared.agreeOnDates:
		how = "they agree on the dates that both cover"
	case shared.agreeOnPeriods && shared.rows < shared.shortRows:
		how = "they agree on the periods that both cover"
	case shared.filtered && shared.rows < shared.shortRows:
		how = "one has all that the other has of the dates that both cover"
	case shared.chained && shared.rows < shared.shortRows:
		how = "one ends with the rows that the other starts with"
	case shared.parts && shared.rows < shared.shortRows:
		how = "they seem to be parts of two exports of one table"
	case shared.rows < shared.shortRows:
		how = "they differ in few"
	}
	return fmt.Errorf("%s repeats %d of the rows of %s, and %s: in %s, set on_overlap: once if such rows are the same "+
		"ones, as in statements that overlap, or on_overlap: append if they are further ones; "+
		"if one file corrects the other, take out the wrong one with tarn files withdraw, or set a key and mode: upsert",
		d.Name, shared.rows, other.Name, how, c.source.File.Path)
}
