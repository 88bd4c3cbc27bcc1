package bronze

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tarn/pipeline/source/decode"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// Samples can miss an overlap: a week's export may hold none of the records sampled from the year's file, a
// reformatted file matches no sample, and Parquet files have no samples. So candidates are also picked by their date
// ranges.

const (
	maxLongFiles     = 100 // the longest new files, and old ones, which others may be subsets of
	maxFilteredFiles = 8   // whose ends are sought with a filter, which has a test for each
	maxSearchMisses  = 4   // that may find nothing, in one run
)

// mayBeSubsetOf reports whether a file's dates lie within those of a much longer file. They must span at most a
// month, or else the file must have a plausible number of rows per day. Otherwise files with dates of birth would all
// match.
func (d *Delivery) mayBeSubsetOf(whole *Delivery) bool {
	const month, sparsest = 31, 10
	days, allDays := d.Days.length(), whole.Days.length()
	return d.Days.meets(whole.Days) && 2*days <= allDays && 2*d.records() <= whole.records() &&
		(days <= month || days*whole.records() <= sparsest*allDays*d.records())
}

// endRows are the first and the last row of each delivery.
const endRows = `(
	from {rows} semi join (
		select _batch_id, unnest([min(_row), max(_row)]) as _row from {rows} group by _batch_id) using (_batch_id, _row))`

const pairsContainingEnds = `
	select distinct least({whole}, _batch_id)::bigint, greatest({whole}, _batch_id)::bigint
	from (select hash({values}) as digest from {whole_rows} where {may_match})
	join (select _batch_id, hash({values}) as digest from ` + endRows + `) using (digest)
	order by all desc`

const valuesOfEnds = `select coalesce(columns(*), '') from (select {values} from ` + endRows + `)`

// addByDays pairs files that have days in common, if either is new and one has the other's first or last row.
func (f *candidateFinder) addByDays() error {
	files := f.datedFiles()
	err := f.search(f.longest(files), func(whole *Delivery) []*Delivery { return f.subsetsOf(whole, files) })
	if err != nil {
		return err
	}
	holders, peers := f.findPeers(files)
	return f.search(holders, func(d *Delivery) []*Delivery { return peers[d.ID] })
}

// search looks in each of files for the first and the last row of the deliveries that others returns for it.
func (f *candidateFinder) search(files []*Delivery, others func(*Delivery) []*Delivery) error {
	misses := 0
	for _, file := range files {
		var ids []int64
		columns := f.ledger.columnsOf(file)
		for _, d := range others(file) {
			known := slices.Contains(f.candidates[max(d.ID, file.ID)], min(d.ID, file.ID))
			if common := f.ledger.alsoIn(d, columns); len(common) > 0 && !known {
				ids, columns = append(ids, d.ID), common
			}
		}
		if len(ids) == 0 {
			continue
		}
		found, err := f.findEnds(file, ids, columns)
		if !found {
			misses++
		}
		if err != nil || misses == maxSearchMisses {
			return err
		}
	}
	return nil
}

func (f *candidateFinder) findEnds(whole *Delivery, ids []int64, columns []string) (found bool, err error) {
	parts := f.ledger.Parts(whole.ID)
	fragments := duckdb.Fragments{"whole": strconv.FormatInt(whole.ID, 10), "values": duckdb.Join(columns, ", ", f.fields.textOf)}
	match := endFilter{condition: "true"}
	if whole.records() <= smallRows {
		values, err := f.rows.valuesOf(columns, slices.Concat(parts, ids), true)
		if err != nil {
			return false, err
		}
		fragments["values"] = strings.Join(values, ", ")
	} else if len(ids) <= maxFilteredFiles {
		if match, err = f.mayMatchEnds(ids, columns); err != nil {
			return false, err
		}
	}
	fragments["may_match"] = match.condition
	if fragments["whole_rows"], err = f.rows.rowsOf(parts, match.lookups...); err != nil {
		return false, err
	}
	return f.addPairs(ids, pairsContainingEnds, fragments)
}

// An endFilter tests one column, which is many times quicker than to trim and hash all the fields of a long file.
type endFilter struct {
	condition string
	lookups   []engine.Lookup // which spare reading even that column
}

// mayMatchEnds returns a filter that every row passes which equals an end of one of some deliveries.
func (f *candidateFinder) mayMatchEnds(ids []int64, columns []string) (endFilter, error) {
	filter := endFilter{condition: "true"}
	rows, err := f.rows.rowsOf(ids)
	if err != nil {
		return filter, err
	}
	query := duckdb.SQL(valuesOfEnds, duckdb.Fragments{"rows": rows, "values": duckdb.Join(columns, ", ", f.fields.textOf)})
	end, dest := make([]string, len(columns)), make([]any, len(columns))
	for i := range end {
		dest[i] = &end[i]
	}
	byColumn, hasLines := make([][]string, len(columns)), make([]bool, len(columns))
	err = f.rows.session.Each(f.rows.ctx, query, func() error {
		for i, value := range end {
			firstLine, _, isCut := strings.Cut(value, "\n") // the long file may have other line ends
			byColumn[i], hasLines[i] = append(byColumn[i], firstLine), hasLines[i] || isCut
		}
		return nil
	}, dest...)
	if err != nil || byColumn[0] == nil {
		return filter, err
	}
	// Long values, such as ids and times, are the likeliest to be rare. An empty one could match a NULL.
	best, longest := -1, 0
	for i, values := range byColumn {
		if shortest := len(slices.MinFunc(values, func(a, b string) int { return len(a) - len(b) })); shortest > longest {
			best, longest = i, shortest
		}
	}
	if best < 0 {
		return filter, nil
	}
	filter.condition = duckdb.Join(byColumn[best], " or ", func(value string) string {
		return "contains(" + duckdb.Ident(columns[best]) + "::varchar, " + duckdb.Literal(value) + ")"
	})
	if !hasLines[best] {
		values := "select unnest([" + duckdb.Join(byColumn[best], ", ", duckdb.Literal) + "])"
		filter.lookups = []engine.Lookup{{Column: columns[best], Values: values}}
	}
	return filter, nil
}

// datedFiles returns the last delivery of each live file that has a date range, longest first.
func (f *candidateFinder) datedFiles() (files []*Delivery) {
	for _, id := range f.deliveries.latest {
		if d := f.ledger.Delivery(id); f.live[id-1] && d.Days != (dateRange{}) {
			files = append(files, d)
		}
	}
	slices.SortFunc(files, func(a, b *Delivery) int {
		return cmp.Or(cmp.Compare(b.records(), a.records()), cmp.Compare(b.ID, a.ID))
	})
	return files
}

// longest returns the longest new files and the longest old ones, leaving out those too short to contain another.
func (f *candidateFinder) longest(files []*Delivery) []*Delivery {
	var fresh, old []*Delivery
	for _, d := range files {
		switch {
		case d.records() < 2*files[len(files)-1].records() || d.Days.length() < 2:
		case f.recorder.isNew(d):
			fresh = append(fresh, d)
		default:
			old = append(old, d)
		}
	}
	return slices.Concat(fresh[:min(len(fresh), maxLongFiles)], old[:min(len(old), maxLongFiles)])
}

func (f *candidateFinder) subsetsOf(whole *Delivery, files []*Delivery) (subsets []*Delivery) {
	budget := max(2*whole.records(), smallRows) // for the rows of old files
	for _, d := range files {
		switch {
		case !d.mayBeSubsetOf(whole):
		case f.recorder.isNew(d):
			subsets = append(subsets, d)
		case f.recorder.isNew(whole) && d.Rows <= budget:
			subsets, budget = append(subsets, d), budget-d.Rows
		}
	}
	return subsets
}

// arePeers reports whether two files of similar length share days, and differ in format so that samples cannot match.
func (f *candidateFinder) arePeers(a, b *Delivery) bool {
	recent := int64(len(f.ledger.Deliveries) - maxRecent) // addRecent has seen those after it
	return a.Days.overlaps(b.Days) && a.ID != b.ID && min(a.ID, b.ID) <= recent &&
		max(a.records(), b.records()) < 2*min(a.records(), b.records()) &&
		(a.Layout != b.Layout || a.Hints != b.Hints || f.ledger.Layouts[a.Layout].Format == decode.Parquet)
}

// findPeers returns the files that have peers, the new ones first, and the peers of each. A new file with many peers
// is left out, since its dates are then no evidence.
func (f *candidateFinder) findPeers(files []*Delivery) (holders []*Delivery, peers map[int64][]*Delivery) {
	fresh := slices.DeleteFunc(slices.Clone(files), func(d *Delivery) bool { return !f.recorder.isNew(d) || d.Days.length() < 2 })
	var old []*Delivery
	peers = map[int64][]*Delivery{}
	for _, d := range fresh[:min(len(fresh), maxLongFiles)] {
		var own []*Delivery
		for _, other := range files {
			if len(own) <= maxCompared && f.arePeers(d, other) {
				own = append(own, other)
			}
		}
		if len(own) == 0 || len(own) > maxCompared {
			continue
		}
		holders, peers[d.ID] = append(holders, d), own
		for _, other := range own {
			if !f.recorder.isNew(other) && peers[other.ID] == nil {
				old = append(old, other)
			}
			if !f.recorder.isNew(other) {
				peers[other.ID] = append(peers[other.ID], d)
			}
		}
	}
	return append(holders, old...), peers
}
