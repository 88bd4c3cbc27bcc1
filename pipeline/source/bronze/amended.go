package bronze

import (
	"fmt"
	"slices"
	"time"

	"tarn/pipeline/project"
	"tarn/pipeline/source/parse"
	"tarn/warehouse/duckdb"
)

// Orders that are exported again after they were shipped are the same orders, even if every row has changed. This file
// recognizes them by an id that comes again with the same date, and with the same values in most other varied fields.

// A fieldAgreement says how one field compares between the rows of two files that have the same id.
type fieldAgreement struct {
	ids      int64  // ids for which both files have a value
	equal    int64  // those for which the value is the same
	fixed    int64  // those that have just one value, in all of their rows
	values   int64  // distinct values among those ids, in the file that has fewer
	constant bool   // each file has one value throughout
	isStamp  bool   // it may describe the export, and not the row
	example  string // the least of the earlier file's values
}

func (f fieldAgreement) varies() bool { return f.values >= minSignificant }

func (f fieldAgreement) isDate() bool {
	_, dayFirst := parse.ReadTime(f.example, parse.DayFirst)
	_, monthFirst := parse.ReadTime(f.example, parse.MonthFirst)
	return dayFirst == nil || monthFirst == nil
}

// showsNewRows reports whether a field shows that the rows are new ones: it differs for nearly every id, as the time of
// an event or of a snapshot does. A status may change in every row too, but it has few distinct values.
func (f fieldAgreement) showsNewRows() bool {
	const rarely = 10 // one in so many may be equal by chance
	return !f.isStamp && f.ids >= minSignificant && rarely*f.equal < f.ids && (f.varies() || f.constant || f.isDate())
}

// isSameValue reports whether two different texts may be one value, as two exports or a spreadsheet would write it.
func isSameValue(a, b string) bool {
	if isSameNumber(a, b) {
		return true
	}
	for _, order := range []parse.DateOrder{parse.DayFirst, parse.MonthFirst} {
		x, err := parse.ReadTime(a, order)
		if err != nil {
			continue
		}
		y, err := parse.ReadTime(b, order)
		if err == nil && isSameTime(x, y) {
			return true
		}
	}
	return false
}

func isSameNumber(a, b string) bool {
	x, errA := parse.ReadNumber(a, parse.DecimalPoint)
	y, errB := parse.ReadNumber(b, parse.DecimalPoint)
	return errA == nil && errB == nil && x.String() == y.String()
}

// isSameTime allows for a time that has lost its seconds, or is shown in another zone. Only the seconds can show the
// latter, since readings at round times also lie whole hours apart.
func isSameTime(a, b parse.Time) bool {
	const zoneStep, maxOffset = 15 * time.Minute, 14 * time.Hour
	if a.Equal(b.Truncate(time.Minute)) || b.Equal(a.Truncate(time.Minute)) {
		return true
	}
	apart := a.Sub(b.Time).Abs()
	return apart == 0 || a.Second() != 0 && apart%zoneStep == 0 && apart <= maxOffset
}

// areAmended reports whether the fields suggest the same entities at two points in time.
func areAmended(fields []fieldAgreement) bool {
	const minAgreeing = 3 // the id, a date and one more
	var varying, agreeing int64
	dated := false
	for _, f := range fields {
		if f.showsNewRows() {
			return false
		}
		if !f.varies() && !f.isDate() {
			continue
		}
		varying++
		if mostOf(f.equal, f.ids) {
			agreeing++
			dated = dated || f.isDate() && f.values > 1 && f.fixed >= minSignificant && mostOf(f.fixed, f.ids)
		}
	}
	return dated && agreeing >= minAgreeing && mostOf(agreeing, varying)
}

// refuseAmended fails if one of the run's last files seems to be a later export of the rows of a recent one. It reads
// the small files with one query, and compares them in memory, as it does the cross-section of the large ones.
func (c *overlapCheck) refuseAmended(small []deliveryPair, large crossSection) error {
	if c.source.Dedupe || c.fields.readsNames() {
		return nil
	}
	if err := c.refuseLaterExport(large.table, large.pairs, " in a sample of their rows"); err != nil {
		return err
	}
	pairs := slices.DeleteFunc(small, c.isSettled)
	columns := c.columnsOf(pairs)
	if len(columns) == 0 {
		return nil
	}
	rows, err := c.rows.rowsOf(c.partsOf(pairs))
	if err != nil {
		return err
	}
	table, err := c.rows.readTable(rows, columns)
	if err != nil {
		return fmt.Errorf("compare %s with %s: %w", pairs[0].later.Name, pairs[0].earlier.Name, err)
	}
	return c.refuseLaterExport(table, pairs, "")
}

// isSettled reports whether one file of a pair no longer counts.
func (c *overlapCheck) isSettled(pair deliveryPair) bool {
	return !c.live[pair.later.ID-1] || !c.live[pair.earlier.ID-1]
}

// refuseLaterExport compares the pairs whose files both still count. scope tells the reader which rows were counted.
func (c *overlapCheck) refuseLaterExport(table *textTable, pairs []deliveryPair, scope string) error {
	for _, pair := range pairs {
		if c.isSettled(pair) {
			continue
		}
		if sign := c.signOfLaterExport(table, pair); sign != "" {
			return fmt.Errorf("%s has %s, so it seems to be a later export of those rows: in %s, set a key and mode: %s to "+
				"keep the newest of each, or on_overlap: append if they are further rows; or take out one file with "+
				"tarn files withdraw. If a column only numbers the rows or dates the export, leave it out of columns",
				pair.later.Name, sign+scope, c.source.File.Path, project.Upsert)
		}
	}
	return nil
}

// signOfLaterExport says what shows that the later file has rows of the earlier one with changed values, or returns "".
func (c *overlapCheck) signOfLaterExport(table *textTable, pair deliveryPair) string {
	rows := c.rowsIn(table, pair)
	if pair.later.Days.overlaps(pair.earlier.Days) {
		if id, count := table.findAmended(rows, pair.names.versions); count > 0 {
			return fmt.Sprintf("%d of the values of %s that %s has, with the same dates", count, table.columns[id].name, pair.earlier.Name)
		}
	}
	grain, count := table.findRestated(rows, pair.names)
	if count == 0 {
		return ""
	}
	columns := duckdb.Join(grain, ", ", func(at int) string { return table.columns[at].name })
	return fmt.Sprintf("other figures than %s for %s with the same %s", pair.earlier.Name, parse.Count(count, "row"), columns)
}

type deliveryPair struct {
	earlier, later *Delivery
	names          nameEvidence
}

func (p deliveryPair) longest() int64 { return max(p.earlier.records(), p.later.records()) }

// partsOf returns the deliveries that hold the rows of some pairs.
func (c *overlapCheck) partsOf(pairs []deliveryPair) (parts []int64) {
	for _, pair := range pairs {
		parts = append(append(parts, pair.later.ID), c.ledger.Parts(pair.earlier.ID)...)
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func (c *overlapCheck) rowsIn(table *textTable, pair deliveryPair) rowPair {
	return rowPair{table.rowsOf(c.ledger.Parts(pair.earlier.ID)...), table.rowsOf(pair.later.ID)}
}

// columnsOf returns the columns that all the files of some pairs have, and that silver takes something from.
func (c *overlapCheck) columnsOf(pairs []deliveryPair) []string {
	if len(pairs) == 0 {
		return nil
	}
	var ids []int64
	for _, pair := range pairs {
		ids = append(ids, pair.later.ID, pair.earlier.ID)
	}
	return c.fields.usedOf(ids, c.ledger.columnsOf(pairs[0].later))
}

// recentPairs pairs each recent new delivery with the recent earlier ones that have one of its days, if both have
// several or are named as versions of one file. Versions that have no days are paired too, since they may have periods.
// A pair is large if either file is.
func (c *overlapCheck) recentPairs() (small, large []deliveryPair) {
	ids, _ := c.finder.recent(func(*Delivery) bool { return true })
	for i, id := range ids {
		d := c.ledger.Delivery(id)
		if !c.recorder.isNew(d) || c.ledger.Rereads(d) {
			continue
		}
		for _, earlier := range ids[i+1:] {
			other := c.ledger.Delivery(earlier)
			undated := d.Days == dateRange{} && other.Days == dateRange{}
			if !d.Days.meets(other.Days) && !undated || c.deliveries.wholeFile(earlier) != earlier || !c.areComparable(d, other) {
				continue
			}
			switch pair := (deliveryPair{other, d, compareNames(other.Name, d.Name)}); {
			case min(d.Days.length(), other.Days.length()) == 1 && !pair.names.versions: // also if they have no days
			case pair.longest() <= smallRows:
				small = append(small, pair)
			default:
				large = append(large, pair)
			}
		}
	}
	return small, large
}
