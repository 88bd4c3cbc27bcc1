package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/rowstore"
)

// Fetched rows stay in memory until their scope is closed, outside DuckDB's limit. Past so many bytes, a scope scans.
const mostFetchedBytes = 256 << 20

// A copy may be so many times the size of its data file, or take so many bytes a value, whichever is more.
const (
	mostCopyGrowth  = 4
	smallValueBytes = 4
)

// fetchedFunction is the table function that reads fetched rows.
const fetchedFunction = "__tarn_fetched"

// fetchedRows are rows that have been read from the copies of data files.
type fetchedRows struct {
	schema  format.Schema
	members []duckdb.Member
	columns []rowstore.Column // as in members
}

func newFetchedRows(schema format.Schema) *fetchedRows {
	f := &fetchedRows{schema: schema}
	for _, field := range schema {
		t := valueType(field.Type)
		f.members = append(f.members, duckdb.Member{Name: field.Name, Type: t})
		f.columns = append(f.columns, rowstore.Column{HasBytes: t.Width() == 0})
	}
	return f
}

// fetchRows returns a query for those of some parts that the copies of their files can give, or empty text if there are
// none, and the other parts.
func (s *Scanner) fetchRows(
	ctx context.Context, snapshot *format.Snapshot, parts []format.FileRows, options ScanOptions,
) (query string, rest []format.FileRows, err error) {
	cache, scope := &s.session.engine.rowCache, s.session.scope
	fetched, position := newFetchedRows(slices.DeleteFunc(slices.Clone(snapshot.Schema()), options.leavesOut)), rowstore.Column{}
	for _, part := range parts {
		if part.Rows == nil || !cache.covers(part.File) || !scope.mayFetch(part, len(fetched.columns)) {
			rest = append(rest, part)
			continue
		}
		before := fetched.size()
		numbers, ok := s.fetchPart(ctx, snapshot, part, fetched, !options.Seldom)
		if !ok {
			rest = append(rest, part)
			continue
		}
		scope.fetchedBytes.Add(fetched.size() - before)
		file := slices.IndexFunc(snapshot.Files(), func(f format.File) bool { return f.Path == part.File.Path })
		for _, row := range numbers {
			position.AddNumber(int64(file)<<rowBits + int64(row))
		}
	}
	if position.Len() == 0 {
		return "", rest, nil
	}
	columns := "*"
	if options.Columns != nil {
		columns = duckdb.Join(snapshot.Schema(), ", ", options.selectItem)
		if options.Positions {
			columns += ", " + PositionColumn
		}
	}
	if options.Positions {
		fetched.members = append(fetched.members, duckdb.Member{Name: PositionColumn, Type: duckdb.BigInt})
		fetched.columns = append(fetched.columns, position)
	}
	id, err := scope.hold(&duckdb.Table{Columns: fetched.members, Rows: position.Len(), Fill: fetched.fill})
	return fmt.Sprintf("select %s from %s(%d)", columns, fetchedFunction, id), rest, err
}

func (o ScanOptions) leavesOut(field format.Field) bool {
	return o.Columns != nil && !slices.Contains(o.Columns, field.Name)
}

func (o ScanOptions) selectItem(field format.Field) string {
	if o.leavesOut(field) {
		return "null::" + SQLType(field.Type) + " as " + duckdb.Ident(field.Name)
	}
	return duckdb.Ident(field.Name)
}

// mayFetch reports whether a part is few enough rows to fetch, and likely to fit in what the scope may hold.
func (sc *Scope) mayFetch(part format.FileRows, columns int) bool {
	rows, records := int64(part.Rows.GetCardinality()), part.File.NumRecords()
	rowBytes := mostCopyGrowth*part.File.Size/records + int64(columns)*heldValueBytes
	return rows <= max(records/fetchedShare, fewRows) && sc.fetchedBytes.Load()+rows*rowBytes <= mostFetchedBytes
}

// heldValueBytes is what a rowstore.Column takes for each row, beside its bytes.
const heldValueBytes = 9

func (f *fetchedRows) size() (bytes int64) {
	for _, column := range f.columns {
		bytes += int64(column.Len()*heldValueBytes + len(column.Bytes))
	}
	return bytes
}

// fetchPart adds a part's rows to fetched, and returns their numbers, unless its file has no copy.
func (s *Scanner) fetchPart(
	ctx context.Context, snapshot *format.Snapshot, part format.FileRows, fetched *fetchedRows, mayWrite bool,
) (numbers []uint32, ok bool) {
	for _, row := range part.Rows.ToArray() {
		numbers = append(numbers, uint32(row))
	}
	cache, held := &s.session.engine.rowCache, fetched.columns[0].Len()
	path := cache.path(snapshot, part.File, fetched.schema, "copy")
	fetch := func() error {
		err := rowstore.Fetch(path, numbers, fetched.columns)
		for i := 0; err != nil && i < len(fetched.columns); i++ {
			fetched.columns[i].Truncate(held)
		}
		return err
	}
	var write func() error
	if mayWrite {
		write = func() error { return s.writeCopy(ctx, path, snapshot, part.File, fetched.schema) }
	}
	return numbers, cache.read(path, fetch, write)
}

// fill is a duckdb.Table's.
func (f *fetchedRows) fill(column, first int, out *duckdb.Output) {
	t, c, end := f.members[column].Type, &f.columns[column], first+out.Rows
	switch {
	case !c.HasBytes:
		out.SetNumbers(c.Numbers[first:end], t.Width())
	case t.IsText():
		start, ends := c.Start(first), make([]int, out.Rows)
		for i := range ends {
			ends[i] = int(c.Numbers[first+i]) - start
		}
		out.SetTexts(c.Bytes[start:c.Start(end)], ends)
	default:
		out.SetEncoded(t, c.Bytes[c.Start(first):c.Start(end)])
	}
	for row, isNull := range c.Nulls[first:end] {
		if isNull {
			out.SetNull(row)
		}
	}
}

func (s *Scanner) writeCopy(
	ctx context.Context, path string, snapshot *format.Snapshot, file format.File, schema format.Schema,
) error {
	rows, err := s.readFiles(ctx, snapshot, []format.File{file}, true)
	if err != nil {
		return err
	}
	stream, err := s.session.streamFile(ctx, file, rows, schema)
	if err != nil {
		return err
	}
	defer stream.close()
	columns := newFetchedRows(schema).columns
	limit := max(mostCopyGrowth*file.Size, smallValueBytes*file.NumRecords()*int64(len(columns)))
	err = rowstore.WriteCopy(path, columns, limit, func() (bool, error) {
		count, err := stream.next(ctx)
		for i := range columns {
			addRows(&columns[i], &stream.columns[i], count)
		}
		return count > 0, err
	})
	if errors.Is(err, rowstore.ErrTooLarge) {
		return rowstore.Decline(path)
	}
	return err
}

// addRows adds the first rows of a vector to a column.
func addRows(c *rowstore.Column, v *duckdb.Vector, rows int) {
	width, isText := v.Type.Width(), v.Type.IsText()
	var encoded []byte
	for row := range rows {
		switch {
		case width == 0 && !isText: // the encoding says if it is NULL
			encoded = v.AppendEncoded(encoded[:0], row)
			c.AddBytes(encoded)
		case v.IsNull(row):
			c.AddNull()
		case isText:
			c.AddBytes(v.Bytes(row))
		default:
			c.AddNumber(v.Number(row, width))
		}
	}
}
