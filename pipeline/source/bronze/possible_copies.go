package bronze

import (
	"fmt"
	"slices"
	"strings"

	"tarn/pipeline/project"
	"tarn/pipeline/source/decode"
	"tarn/warehouse/duckdb"
)

// A file that another program has saved again has new bytes, but the same fuzzy hash. Whether it is a copy is decided
// once its rows are staged, and can be compared with those of the original.

// A fuzzyKey is equal for files that may have the same rows.
type fuzzyKey struct {
	partition string
	records   int64
	hash      uint32
}

func (d *Delivery) records() int64 { return max(d.Mark.Records, d.Rows) }

func (d *Delivery) fuzzyKey() fuzzyKey {
	return fuzzyKey{partitionOf(d.File), d.records(), d.FuzzyHash}
}

// unhashed returns the key of a file that may have the same rows, but has no fuzzy hash, as an earlier version of Tarn
// loaded it and it could not be read again.
func (k fuzzyKey) unhashed() fuzzyKey { return fuzzyKey{partition: k.partition, records: k.records} }

// mayHaveRowsOf reports whether a new delivery is worth comparing in full with an earlier one.
func (d *Delivery) mayHaveRowsOf(earlier *Delivery) bool {
	return d.FuzzyHash != 0 && (earlier.fuzzyKey() == d.fuzzyKey() || earlier.fuzzyKey() == d.fuzzyKey().unhashed())
}

// A possibleCopy is a new delivery, and the earlier ones that it is a copy of if it has their rows.
type possibleCopy struct {
	id           int64
	originals    []int64
	overlapError error // if it is no copy, and lacks rows of the delivery that it rewrites
}

// notePossibleCopy lists the earlier deliveries that a file with a new name may be a copy of. Call it before record.
func (in *loader) notePossibleCopy(a Arrival, d *Delivery) {
	const maxOriginals = 4
	if d.FuzzyHash == 0 {
		return
	}
	lastOf := func(key fuzzyKey) []int64 {
		ids := in.deliveries.byFuzzyKey[key]
		return ids[max(len(ids)-maxOriginals, 0):]
	}
	alike := slices.Concat(lastOf(d.fuzzyKey().unhashed()), lastOf(d.fuzzyKey()))
	found := possibleCopy{id: d.ID}
	for _, id := range slices.Backward(alike) {
		if in.copies.isCopy(a, in.ledger.Delivery(id), false) {
			found.originals = append(found.originals, id)
		}
		in.candidates[d.ID] = append(in.candidates[d.ID], id)
	}
	if len(found.originals) > 0 {
		in.possibleCopies = append(in.possibleCopies, found)
	}
}

// markCopies compares each possible copy with its originals, and marks it as a duplicate if the rows are the same.
func (in *loader) markCopies() error {
	if len(in.possibleCopies) == 0 {
		return nil
	}
	c := in.newOverlapCheck()
	for _, l := range in.possibleCopies {
		d := in.ledger.Delivery(l.id)
		original, err := c.originalOf(d, l.originals)
		switch {
		case err != nil:
			return fmt.Errorf("compare %s with earlier files: %w", d.Name, err)
		case original == nil && l.overlapError != nil:
			if err := c.replaceIfContained(d, l.overlapError); err != nil {
				return fmt.Errorf("%s: %w", d.Name, err)
			}
			continue
		case original == nil:
			continue
		case d.Rewrites > 0:
			in.recorder.skip(Arrival{Name: d.Name}, "it has the same rows as before")
			in.recorder.setReplacesFrom(d, 0)
		default:
			in.recorder.skip(Arrival{Name: d.Name}, in.copies.copyReason(original, d.ID))
		}
		in.recorder.markDuplicate(d, original)
		in.fresh = slices.DeleteFunc(in.fresh, func(name string) bool { return name == d.Name })
	}
	return nil
}

// replaceIfContained lets a rewritten file take the place of its earlier contents if it still has all of their rows, as
// an export does that lists its newest rows first. Otherwise it returns refusal.
func (c *overlapCheck) replaceIfContained(d *Delivery, refusal error) error {
	previous := c.ledger.Delivery(d.Rewrites)
	shared, kind, err := c.rows.classify(previous, d)
	if err != nil {
		return fmt.Errorf("compare with its earlier rows: %w", err)
	}
	if kind != duplicateRows || shared.rows < previous.records() {
		return refusal
	}
	c.recorder.setReplacesFrom(d, c.ledger.firstWithRowsOf(previous.ID))
	return nil
}

// firstWithRowsOf returns the first delivery of a file that holds rows of a later one. It looks back past the times
// when the file only grew, or was saved again with the same rows.
func (l *Ledger) firstWithRowsOf(id int64) int64 {
	first := l.Delivery(slices.Min(l.Parts(id)))
	if first.Rewrites > 0 && slices.Contains(l.containersOf(first.ID), first.Rewrites) {
		return l.firstWithRowsOf(first.Rewrites)
	}
	return first.ID
}

func (c *overlapCheck) originalOf(d *Delivery, candidates []int64) (*Delivery, error) {
	for _, id := range candidates {
		// In append mode, the rows of a file that this run has replaced are nowhere else.
		gone := c.source.Mode == project.Append && !c.active[id-1] && id != d.Rewrites
		if gone || c.misses >= maxMisses {
			continue
		}
		if same, err := c.rows.haveSameRows(d, c.ledger.Delivery(id)); same || err != nil {
			return c.ledger.Delivery(id), err
		}
		c.misses++
	}
	return nil, nil
}

const sameRows = `
	select count(*) = 2 * {records} and coalesce(sum(if(_batch_id = {id}, 1, -1) * hash({values})::hugeint), 1) = 0
	from {rows}`

// haveSameRows reports whether two files have the same records, all of them well formed.
func (c *rowComparer) haveSameRows(d, other *Delivery) (same bool, err error) {
	layout, otherLayout := c.ledger.Layouts[d.Layout], c.ledger.Layouts[other.Layout]
	columns, ids := c.fields.dataColumns(layout), append(c.ledger.Parts(other.ID), d.ID)
	if len(columns) == 0 || !slices.Equal(columns, c.fields.dataColumns(otherLayout)) {
		return false, nil
	}
	values, err := c.valuesOf(columns, ids, false)
	if err != nil {
		return false, err
	}
	for i, column := range columns { // silver trims only the text of a table
		isNormalized := slices.ContainsFunc(ids, func(id int64) bool { return c.fields.normalizedField(id, column) >= 0 })
		if !layout.isTable() && !otherLayout.isTable() && !isNormalized {
			values[i] = duckdb.Ident(column)
		}
	}
	rows, err := c.rowsOf(ids)
	if err != nil {
		return false, err
	}
	err = c.session.Row(c.ctx, duckdb.SQL(sameRows, duckdb.Fragments{
		"records": fmt.Sprint(d.records()), "id": fmt.Sprint(d.ID), "rows": rows, "values": strings.Join(values, ", "),
	}), &same)
	return same, err
}

func (l Layout) isTable() bool { return l.Format == decode.CSV || l.Format == decode.XLSX }
