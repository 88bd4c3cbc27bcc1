package bronze

import (
	"context"
	"io"
	"maps"
	"slices"

	"tarn/pipeline/source/decode"
	"tarn/warehouse/duckdb"
)

// Earlier versions of Tarn stored no fingerprints, so a copy or a subset of one of their files would go unnoticed.
// Each such file that still exists is therefore read once more. For the others, the date range is read from bronze.

// A lateFingerprint is the fingerprint of a delivery in an earlier entry. It is empty if none could be computed.
type lateFingerprint struct {
	ID int64 `json:"id"`
	Fingerprint
}

func (l *Ledger) addFingerprint(late lateFingerprint) {
	d := l.Delivery(late.ID)
	d.Fingerprint, d.lateFingerprint, d.daysFormat = late.Fingerprint, true, ""
}

// backfillFingerprints computes the missing fingerprints, newest first. A long history is spread over several runs.
func (in *loader) backfillFingerprints() error {
	var files []Arrival
	budget := int64(batchBytes)
	for i := range slices.Backward(in.ledger.Deliveries) {
		d := &in.ledger.Deliveries[i]
		if in.deliveries.lacksFingerprint(d) && in.files.canReadAgain(d) && budget > 0 {
			files, budget = append(files, in.files.present[d.Name]), budget-d.Size
		}
	}
	if len(files) == 0 {
		return nil
	}
	defer in.deliveries.indexAll()
	return in.files.fetcher.Each(in.ctx, files, func(a Arrival) error {
		d := in.ledger.Delivery(in.deliveries.latest[a.Name])
		in.recorder.recordFingerprint(d, in.fingerprintAgain(a, d))
		return context.Cause(in.ctx)
	})
}

// fingerprintAgain returns an empty fingerprint if the file has changed or no longer decodes. That is not an error,
// because bronze already has its rows.
func (in *loader) fingerprintAgain(a Arrival, d *Delivery) Fingerprint {
	layout, options := in.ledger.Layouts[d.Layout], in.files.options
	options.Format, options.Observe = layout.Format, in.deliveries.fingerprinter.add
	in.deliveries.fingerprinter.startFile(true)
	var hash string
	err := readFetched(a, func(content *io.SectionReader) (err error) {
		if hash, err = in.files.hashAll(content, a.Size); err != nil {
			return err
		}
		return in.files.scan(content, options, decode.Mark{})
	})
	if err != nil || hash != d.Hash {
		return Fingerprint{}
	}
	return in.fingerprint(d.Mark.Records, layout)
}

// maxBackfilledRows limits the rows of earlier runs that one run reads to find their dates.
const maxBackfilledRows = 2_000_000

const firstDates = `
	select distinct _batch_id, regexp_extract(concat_ws(',', {columns}), {pattern}) as __tarn_date
	from {rows} where __tarn_date <> ''`

// backfillDays finds the date range of each file that cannot be read again, so that it can be matched by dates.
func (c *overlapCheck) backfillDays() error {
	byLayout, budget := map[int][]*Delivery{}, int64(maxBackfilledRows)
	for i := range slices.Backward(c.ledger.Deliveries[:c.recorder.firstNew-1]) {
		d := &c.ledger.Deliveries[i]
		if c.deliveries.lacksFingerprint(d) && !c.files.canReadAgain(d) && len(c.ledger.columnsOf(d)) > 0 && budget > 0 {
			byLayout[d.Layout], budget = append(byLayout[d.Layout], d), budget-d.records()
		}
	}
	for _, layout := range slices.Sorted(maps.Keys(byLayout)) {
		if err := c.dateFromBronze(byLayout[layout]); err != nil {
			return err
		}
	}
	return nil
}

func (c *overlapCheck) dateFromBronze(files []*Delivery) (err error) {
	var parts []int64
	for _, d := range files {
		parts = append(parts, c.ledger.Parts(d.ID)...)
	}
	fragments := duckdb.Fragments{
		"columns": duckdb.Join(c.ledger.columnsOf(files[0]), ", ", c.fields.textOf), "pattern": duckdb.Literal(datePattern.String()),
	}
	if fragments["rows"], err = c.rows.rowsOf(parts); err != nil {
		return err
	}
	var id int64
	var date string
	dates := map[int64][]string{}
	err = c.rows.session.Each(c.rows.ctx, duckdb.SQL(firstDates, fragments), func() error {
		dates[id] = append(dates[id], date)
		return nil
	}, &id, &date)
	for _, d := range files {
		var l fuzzyHasher
		for _, part := range c.ledger.Parts(d.ID) {
			l.dates = append(l.dates, dates[part]...)
		}
		c.recorder.recordFingerprint(d, Fingerprint{Days: l.days(c.fields.usualOrder)})
	}
	return err
}
