// Package infer writes the sources that a person would write for some files, having read all of their data.
//
// It reads them with the decoders and the spellings that a run uses, so a type that it proposes holds every value.
package infer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"tarn/pipeline/bronze"
	"tarn/pipeline/decode"
	"tarn/pipeline/project"
	"tarn/pipeline/spelling"
	"tarn/warehouse/engine"
)

// A Proposal is a source for a set of files.
type Proposal struct {
	Name    string
	Files   []bronze.Arrival
	Rows    int64
	Columns []Column
	// Notes are what the person should look at. They hold no value from the files.
	Notes []string

	source project.Source // with the options that its file must state
	key    []string       // likely, or for Debezium certain
}

// A Column is a column of a proposed source.
type Column struct {
	Name, Type   string
	From         string // the files' name for it, if matching by name would not find it
	Format, Expr string
	NullValues   []string
	Optional     bool
	contacts     string // what its values show it to hold, such as "phone numbers"
	marked       bool   // as the lake remembers
	personal     bool   // perhaps, as by its name
	comments     []string
}

// Sources proposes a source for each set of files that have the same columns, and returns the files that are empty.
// given has the options that the person set. The session is needed only for Parquet.
func Sources(
	ctx context.Context, s *engine.Session, files []bronze.Arrival, given *project.Source,
) (proposals []*Proposal, empty []string, err error) {
	options := bronze.ReadingOptions(given)
	r := reader{ctx: ctx, session: s, options: options}
	var sets []*fileSet
	fetcher := bronze.Fetcher{Format: options.Format}
	defer fetcher.Close()
	err = fetcher.Each(ctx, files, func(file bronze.Arrival) error {
		read, err := r.read(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		if len(read.columns) == 0 && read.faulty > 0 {
			return errors.New(read.fault)
		}
		if len(read.columns) == 0 {
			empty = append(empty, file.Name)
		} else if at := slices.IndexFunc(sets, read.belongsWith); at >= 0 {
			sets[at].merge(read)
		} else {
			sets = append(sets, read)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	for _, set := range sets {
		proposals = append(proposals, set.propose(given))
	}
	return proposals, empty, nil
}

// fileSet is what is known of some files with the same columns.
type fileSet struct {
	files   []bronze.Arrival
	found   decode.Options
	implied bool // the files' names imply their format
	rows    int64
	faulty  int64 // rows that could not be taken apart
	fault   string
	columns []*profile
	pairs   distinctness // of the first two columns together
	key     []string     // of Debezium's messages
	likely  decode.Likely
	notData decode.NotData
}

// belongsWith reports whether a file is of a set: it has the same columns, or is named alike and has most of them, as
// when an export gains a column or its records leave out what is null.
func (f *fileSet) belongsWith(set *fileSet) bool {
	if (f.found.Format == decode.Debezium) != (set.found.Format == decode.Debezium) ||
		(f.found.Format == decode.Parquet) != (set.found.Format == decode.Parquet) ||
		(!f.implied || !set.implied) && f.found.Format != set.found.Format || f.found.NoHeader != set.found.NoHeader {
		return false
	}
	shared := 0
	for _, c := range f.columns {
		if set.match(c) != nil {
			shared++
		}
	}
	most := max(len(f.columns), len(set.columns))
	similar := 3*shared >= 2*most || f.isJSON() && 3*shared >= min(len(f.columns), len(set.columns))
	return shared == most || similar && stem(f.files[0].Name) == stem(set.files[0].Name)
}

func (f *fileSet) isJSON() bool {
	return f.found.Format == decode.JSON || f.found.Format == decode.JSONLines || f.found.Format == decode.Debezium
}

func (f *fileSet) match(c *profile) *profile {
	at := slices.IndexFunc(f.columns, func(own *profile) bool { return own.Name == c.Name })
	if at < 0 && !c.hasTwin {
		at = slices.IndexFunc(f.columns, func(own *profile) bool { return own.fold == c.fold })
	}
	if at < 0 {
		return nil
	}
	return f.columns[at]
}

func (f *fileSet) merge(file *fileSet) {
	for _, c := range file.columns {
		if own := f.match(c); own != nil {
			own.merge(c)
		} else {
			f.columns = append(f.columns, c)
		}
	}
	f.files, f.rows, f.faulty = append(f.files, file.files...), f.rows+file.rows, f.faulty+file.faulty
	f.fault = cmp.Or(f.fault, file.fault)
	f.found.ShortRows, f.found.Escape = f.found.ShortRows || file.found.ShortRows, cmp.Or(f.found.Escape, file.found.Escape)
	f.notData.Merge(file.notData)
	f.pairs.merge(&file.pairs)
	if file.found.Records != f.found.Records {
		f.found.Records = "" // each file's are found as it is read
	}
}

// reader profiles one file at a time. It is the decoder's sink.
type reader struct {
	ctx     context.Context
	session *engine.Session
	options decode.Options
	decoder decode.Decoder
	batch   decode.Batch
	set     *fileSet
}

func (r *reader) read(a bronze.Arrival) (*fileSet, error) {
	file, err := os.Open(a.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := func() *io.SectionReader { return io.NewSectionReader(file, 0, a.Size) }
	options := r.options
	if options.Format == "" {
		if options.Format, err = r.decoder.Detect(content(), a.Name, options.Encoding); err != nil {
			return nil, err
		}
	}
	for {
		r.set = &fileSet{files: []bronze.Arrival{a}, found: options, implied: options.Format == decode.FormatOf(a.Name)}
		if options.Format == decode.Parquet {
			return r.set, r.readParquet(a, content())
		}
		if err := r.readText(content(), options); err != nil || !r.set.likely.Apply(&options) {
			return r.set, err
		}
	}
}

func (r *reader) readParquet(a bronze.Arrival, content *io.SectionReader) error {
	if a.Size == 0 {
		return nil
	}
	fields, rows, err := bronze.ParquetFields(r.ctx, r.session, a, content)
	for _, field := range fields {
		r.set.columns[r.Column(field.Name)].Type = typeName(field.Type)
	}
	r.set.rows = rows
	r.set.markTwins()
	if err != nil || rows == 0 {
		return err
	}
	// Only what may be personal is left to find out, so the values count for nothing else.
	samples := make([]tally, len(fields))
	err = bronze.SampleParquet(r.ctx, r.session, a, fields, layoutsJudged, func(column int, value string) {
		samples[column].add([]byte(value), 0)
	})
	for i, sample := range samples {
		r.set.columns[i].sample = sample
	}
	return err
}

func (r *reader) readText(content io.Reader, options decode.Options) error {
	r.batch.Reset()
	result, err := r.decoder.Read(content, options, decode.Mark{}, r)
	if err = cmp.Or(err, r.Flush()); err != nil {
		return err
	}
	set := r.set
	set.found, set.key, set.likely, set.notData = result.Found, result.Key, result.Likely, result.NotData
	for i, field := range result.Fields {
		set.columns[i].Field = field
	}
	if options.Format == decode.Debezium {
		set.columns = set.columns[len(decode.EnvelopeFields):]
	}
	set.markTwins()
	return nil
}

// markTwins notes the columns whose names differ only in case or punctuation.
func (f *fileSet) markTwins() {
	first := map[string]*profile{}
	for _, c := range f.columns {
		if twin := first[c.fold]; twin != nil {
			twin.hasTwin, c.hasTwin = true, true
		}
		first[c.fold] = c
	}
}

func (r *reader) Column(field string) int {
	c := &profile{Field: decode.Field{Name: field}, fold: spelling.Fold(field), files: 1}
	r.set.columns = append(r.set.columns, c)
	return len(r.set.columns) - 1
}

func (r *reader) Batch() *decode.Batch { return &r.batch }

func (r *reader) Flush() error {
	r.set.observe(&r.batch)
	r.batch.Reset()
	return context.Cause(r.ctx)
}
