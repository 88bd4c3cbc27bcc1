package bronze

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/pipeline/source/decode"
	"tarn/pipeline/source/parse"
	"tarn/warehouse/engine"
)

// A loader loads a run's pending files. It decides whether each is new, has grown, was rewritten or is a copy, and
// stages its rows.
type loader struct {
	ctx    context.Context
	source *project.Source
	ledger *Ledger // includes this run's deliveries, as they are loaded
	tx     *format.Transaction
	run    Run

	files      *fileReader
	recorder   *recorder
	deliveries *deliveryIndex
	copies     *copyDetector
	fields     *fieldRules

	fresh          []string          // the files whose content is new
	waiting        bool              // a file was left for a later run
	candidates     map[int64][]int64 // for each new delivery, the earlier ones that it may share rows with
	possibleCopies []possibleCopy

	columns *columns
	text    *textSink
	typed   typedFiles
	small   []byte // the content of the current file, if it is small
}

func newLoader(
	ctx context.Context, s *engine.Session, source *project.Source, table *format.Snapshot, ledger *Ledger, run Run,
	arrivals []Arrival,
) *loader {
	options, digest := DecodeOptions(source), optionsDigest(source)
	options.RecordsUnknown = len(source.Columns) == 0 && table.NumRows() == 0
	present := make(map[string]Arrival, len(arrivals))
	for _, a := range arrivals {
		present[a.Name] = a
	}
	in := &loader{
		ctx: ctx, source: source, ledger: ledger, tx: table.Begin("INGEST"), run: run,
		files: &fileReader{
			ctx: ctx, ledger: ledger, options: options, digest: digest, present: present, fetcher: Fetcher{Format: options.Format},
		},
		recorder:   newRecorder(source, ledger, digest, run),
		deliveries: newDeliveryIndex(source, ledger),
		fields:     &fieldRules{source: source, ledger: ledger, options: options},
		candidates: map[int64][]int64{},
		columns:    newColumns(table.Schema(), ledger.Layouts),
		typed:      typedFiles{session: s},
	}
	in.copies = &copyDetector{source: source, ledger: ledger, present: present, firstNew: in.recorder.firstNew}
	in.text = newTextSink(ctx, in.tx, in.columns, run)
	return in
}

func (in *loader) loadFile(a Arrival, growing bool) error {
	options, err := optionsFor(in.files.options, a)
	if err != nil {
		return err
	}
	if a.Size == 0 {
		in.recorder.skip(a, "it is empty")
		in.recorder.markSeen(a, 0)
		return nil
	}
	// Whole lines of a log that is always being added to can be taken; a part of anything else would mislead.
	inLines := slices.Contains([]decode.Format{decode.CSV, decode.JSONLines, decode.Debezium}, options.Format) &&
		!strings.HasSuffix(strings.ToLower(a.Name), ".gz") && in.source.Mode != project.Snapshot
	in.waiting = in.waiting || growing
	if growing && !inLines {
		in.recorder.skip(a, "it is still being written")
		return nil
	}
	file, err := os.Open(a.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	content := io.NewSectionReader(file, 0, a.Size) // what is added meanwhile is for the next run
	if growing {
		if a.Size, err = wholeLines(content); err != nil {
			return err
		}
		content = io.NewSectionReader(file, 0, a.Size)
	}
	return in.loadContent(a, content, options)
}

// wholeLines returns the size of content up to its last line end, if that is near its end.
func wholeLines(content *io.SectionReader) (int64, error) {
	tail := make([]byte, min(content.Size(), 1<<20))
	start := content.Size() - int64(len(tail))
	_, err := content.ReadAt(tail, start)
	if end := bytes.LastIndexByte(tail, '\n'); end >= 0 && bytes.IndexByte(tail, 0) < 0 { // NULs mean UTF-16
		return start + int64(end) + 1, err
	}
	return content.Size(), err
}

func (in *loader) loadContent(a Arrival, content *io.SectionReader, options decode.Options) error {
	if a.Size <= 64<<10 { // one read serves both the hash and the decoder
		in.small = slices.Grow(in.small[:0], int(a.Size))[:a.Size]
		if _, err := io.ReadFull(content, in.small); err != nil {
			return err
		}
		content = io.NewSectionReader(bytes.NewReader(in.small), 0, a.Size)
	}
	d := Delivery{ID: int64(len(in.ledger.Deliveries) + 1), File: a.Name, Size: a.Size, Modified: a.Modified.UnixNano()}
	d.ReplacesAll = a.Replaces
	if a.Backfill && in.source.Mode == project.Append {
		for _, earlier := range in.ledger.Deliveries {
			if earlier.Withdrawn {
				d.Refills = append(d.Refills, earlier.ID)
			}
		}
	}
	// A file is hashed as it is decoded, unless the hash may show that it need not be, or it is not read in order.
	if in.deliveries.sizes[a.Size] || in.deliveries.latest[a.Name] > 0 || options.Format == decode.Parquet || options.Format == decode.XLSX {
		var err error
		if d.Hash, err = in.files.hashAll(content, a.Size); err != nil {
			return err
		}
	}
	if in.deliveries.latest[a.Name] > 0 {
		return in.loadChanged(a, &d, content, options)
	}
	if original := in.deliveries.originals[d.Content()]; original > 0 && in.copies.isCopy(a, in.ledger.Delivery(original), true) {
		in.recorder.skip(a, in.copies.copyReason(in.ledger.Delivery(original), d.ID))
		in.recorder.markSeen(a, original)
		return nil
	}
	if err := in.read(a, &d, content, options, decode.Mark{}); err != nil {
		return err
	}
	if original := in.deliveries.sameRows[d.rowSet()]; original > 0 && in.copies.isCopy(a, in.ledger.Delivery(original), false) {
		in.recorder.skip(a, in.copies.copyReason(in.ledger.Delivery(original), d.ID))
		in.recorder.markDuplicate(&d, in.ledger.Delivery(original))
	} else {
		in.fresh = append(in.fresh, a.Name)
		in.notePossibleCopy(a, &d)
	}
	in.record(&d)
	return nil
}

// loadChanged takes a file that has been delivered before: it may be the same, have grown, or have been rewritten.
func (in *loader) loadChanged(a Arrival, d *Delivery, content *io.SectionReader, options decode.Options) error {
	previous := *in.ledger.Delivery(in.deliveries.latest[a.Name])
	sameBytes := d.Hash == previous.Hash
	recurs := in.copies.mayRecur(a, &previous)
	if sameBytes && recurs {
		if err := in.read(a, d, content, options, decode.Mark{}); err != nil {
			return err
		}
		return in.recordRecurring(d, &previous)
	}
	if sameBytes && (previous.Withdrawn || options.Format == decode.Parquet ||
		in.ledger.Layouts[previous.Layout].Options == in.files.digest) {
		in.recorder.markSeen(a, 0)
		return nil
	}
	if sameBytes {
		earlier := in.ledger.Layouts[previous.Layout]
		if earlier.Unicode || earlier.Options == "" {
			options.Encoding = "" // it was set for other files, and would garble this one
		}
		if mismatch := in.files.optionsMismatch(a, options, earlier); mismatch != "" {
			in.recorder.skip(a, "it stays as it was read before, since with the new options "+mismatch)
			in.recorder.markSeen(a, 0)
			return nil
		}
	}
	// Rows that were withdrawn count as never delivered, so they come again with the rest.
	kept := previous
	for _, id := range in.ledger.Parts(previous.ID) {
		if part := in.ledger.Delivery(id); part.Withdrawn {
			d.ReplacesFrom, kept = id, Delivery{}
			if part.Continues > 0 {
				kept = *in.ledger.Delivery(part.Continues)
			}
		}
	}
	if kept.ID == previous.ID && !a.Pulled && in.files.hasSameLines(content, options, &previous) {
		in.recorder.markSeen(a, 0)
		return nil
	}
	if kept.ID > 0 && options.Format != decode.Parquet && (kept.Rows > 0 || kept.Continues > 0) && !in.copies.mustReadWhole(&kept) {
		if err := in.loadGrowth(a, d, &kept, content, options); !errors.Is(err, decode.ErrRewritten) {
			return err
		}
	}
	d.Continues, d.Rewrites = 0, previous.ID
	continues := !sameBytes && !a.Pulled && previous.hasOldMark() && in.files.startsWith(a, &previous)
	wasCut := continues || !sameBytes && in.files.grewFrom(content, &previous)
	if err := in.read(a, d, content, options, decode.Mark{}); err != nil {
		return err
	}
	var overlapError error
	alike := d.mayHaveRowsOf(&previous) && kept.ID == previous.ID && !sameBytes && !wasCut
	switch {
	case sameBytes || wasCut || kept.ID == 0 || kept.Mark.Records+kept.Rows == 0: // it was misread, withdrawn or empty
		d.ReplacesFrom = slices.Min(in.ledger.Parts(previous.ID))
		if in.source.Mode == project.Append {
			d.ReplacesFrom = in.ledger.firstWithRowsOf(previous.ID)
		}
	case d.Sum != 0 && d.rowSet() == previous.rowSet() && kept.ID == previous.ID && !a.Pulled:
		if recurs {
			return in.recordRecurring(d, &previous)
		}
		in.recorder.skip(a, "it has the same rows as before, in another order")
		in.recorder.markDuplicate(d, &previous)
		in.record(d)
		return nil
	case in.source.OnRewrite == "replace":
		d.ReplacesFrom = 1
	case in.source.OnRewrite == "" && in.source.OnOverlap == "" && in.source.Mode == project.Append:
		overlapError = fmt.Errorf("it was rewritten, and does not start with the rows that it had: in %s, set "+
			"on_rewrite: replace if its rows take the place of those, or on_rewrite: append if they are further ones "+
			"(on_overlap: once if only some are); if each export is the whole table, set mode: snapshot instead; "+
			"to replace its rows just this once, withdraw its earlier delivery",
			in.source.File.Path)
	default:
		d.ReplacesFrom = 0
	}
	switch {
	case alike:
		in.possibleCopies = append(in.possibleCopies, possibleCopy{d.ID, []int64{previous.ID}, overlapError})
	case overlapError != nil && kept.ID == previous.ID && d.records() >= previous.records():
		in.possibleCopies = append(in.possibleCopies, possibleCopy{id: d.ID, overlapError: overlapError})
	case overlapError != nil:
		return overlapError
	}
	if !sameBytes {
		in.fresh = append(in.fresh, a.Name)
	}
	in.record(d)
	return nil
}

// read stages the rows of a file that come after a mark, and fills in the delivery.
func (in *loader) read(
	a Arrival, d *Delivery, content *io.SectionReader, options decode.Options, after decode.Mark,
) error {
	in.columns.startFile()
	if options.Format == decode.Parquet {
		layout, err := in.typed.add(in.ctx, a, d, content, in.columns)
		d.Layout = in.recorder.layoutOf(layout)
		return err
	}
	var stream decode.Content = io.NewSectionReader(content, 0, content.Size())
	if d.Hash == "" {
		in.files.hasher.Reset()
		stream = struct {
			io.Reader
			io.ReaderAt
		}{io.TeeReader(stream, &in.files.hasher), content}
	}
	in.text.delivery, options.Observe = *d, in.deliveries.fingerprinter.add
	in.deliveries.fingerprinter.startFile(!a.Pulled && options.Format != decode.Debezium)
	for _, id := range in.ledger.Parts(d.Continues) {
		options.SetAside = max(options.SetAside, in.ledger.Delivery(id).NotData.Last)
	}
	result, err := in.files.decoder.Read(stream, options, after, in.text)
	in.text.assignRows()
	in.deliveries.fingerprinter.enqueue(uint64(result.Start))
	if err != nil {
		return err
	}
	if d.Hash == "" {
		d.Hash = in.files.hash()
	}
	if feed := result.Feed; len(feed.Tables) == 0 && len(feed.Others) > 0 {
		in.recorder.skip(a, "it has no event of the table "+options.EventsOf+", only of others such as "+feed.Others[0])
	}
	layout := newLayout(result, in.text.names)
	d.Hints = newHints(len(result.Fields), func(i int) parse.Hints { return result.Fields[i].Hints })
	d.Currencies = currenciesOf(result.Fields)
	if d.Continues > 0 { // the new rows alone may lack a key of JSON that the file has
		for _, field := range in.ledger.Layouts[in.ledger.Delivery(d.Continues).Layout].Fields {
			same := func(f Field) bool { return f.Name == field.Name || f.Column == field.Column }
			if !slices.ContainsFunc(layout.Fields, same) {
				layout.Fields = append(layout.Fields, field)
			}
		}
	}
	d.Rows, d.Mark, d.Completes, d.NotData = result.Rows, result.Mark, result.Completed, result.NotData
	if !a.Pulled {
		d.Fingerprint = in.fingerprint(d.Mark.Records, layout)
		in.candidates[d.ID] = in.deliveries.fingerprinter.candidates()
	}
	d.Layout = in.recorder.layoutOf(layout)
	return nil
}

// fingerprint returns the fingerprint of the file that was read last.
func (in *loader) fingerprint(records int64, layout Layout) Fingerprint {
	f := in.deliveries.fingerprinter.fingerprint(records, in.source.Mode == project.Append, in.fields.isNumbered(layout))
	if f.FuzzyHash != 0 && in.source.Mode == project.Append {
		f.Days = in.deliveries.fingerprinter.fuzzy.days(in.fields.usualOrder)
	}
	return f
}

func newLayout(result decode.Result, columns []string) Layout {
	layout := Layout{
		Format: result.Found.Format, Delimiter: result.Found.Delimiter, Key: result.Key, Truncated: result.Truncated,
		Unicode: result.Found.Encoding == "", Fields: make([]Field, len(result.Fields)),
	}
	for i, field := range result.Fields {
		layout.Fields[i] = Field{Name: field.Name, Column: columns[field.Column], Parent: field.Parent}
	}
	return layout
}

// record adds a delivery to the ledger.
func (in *loader) record(d *Delivery) {
	d.Name, d.Run, d.Time = d.File, in.run.ID, in.run.Time
	in.ledger.Deliveries, in.recorder.entry.Deliveries = append(in.ledger.Deliveries, *d), append(in.recorder.entry.Deliveries, *d)
	in.recorder.report.Rows += d.Rows + d.NotData.Given
	duplicates := in.recorder.entry.Duplicates
	in.deliveries.index(d, true, len(duplicates) > 0 && duplicates[len(duplicates)-1].Short == d.ID)
}
