package engine

import (
	"context"
	"fmt"

	"tarn/format"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/rowstore"
)

// A scan is quicker than fetching more than one row in fetchedShare of a file, unless they are few anyway.
const (
	fetchedShare = 64
	fewRows      = 256
)

// findInIndex returns the numbers of a file's rows that may have one of some values, unless the file is better scanned.
func (s *Scanner) findInIndex(
	ctx context.Context, snapshot *format.Snapshot, file format.File, values *sought,
) (rows []uint32, ok bool) {
	cache, limit := &s.session.engine.rowCache, max(int(file.NumRecords()/fetchedShare), fewRows)
	if !cache.covers(file) {
		return nil, false
	}
	path := cache.path(snapshot, file, format.Schema{values.field}, "index")
	find := func() (err error) {
		rows, err = rowstore.Find(path, values.keys, limit)
		return err
	}
	ok = cache.read(path, find, func() error { return s.writeIndex(ctx, path, snapshot, file, values.field) })
	return rows, ok && len(rows) <= limit
}

// Each value of a column like a status is in too many rows for finding them to spare anything. A column that has few
// values here because it is in order lets DuckDB pass over row groups.
const hasFewValues = `
	select count(distinct {column}) * 128 < count({column}) from (select {column} from ({rows}) limit 8192)`

func (s *Scanner) writeIndex(
	ctx context.Context, path string, snapshot *format.Snapshot, file format.File, field format.Field,
) error {
	fork, err := s.session.Fork(ctx) // several are written at once
	if err != nil {
		return err
	}
	defer fork.Close()
	rows, err := fork.Scanner.readFiles(ctx, snapshot, []format.File{file}, true)
	if err != nil {
		return err
	}
	var few bool
	fragments := duckdb.Fragments{"column": duckdb.Ident(field.Name), "rows": rows}
	if err := fork.Row(ctx, duckdb.SQL(hasFewValues, fragments), &few); err != nil {
		return err
	} else if few {
		return rowstore.Decline(path)
	}
	stream, err := fork.streamFile(ctx, file, rows, format.Schema{field})
	if err != nil {
		return err
	}
	defer stream.close()
	keys, numbers := make([]int64, 0, file.NumRecords()), make([]uint32, 0, file.NumRecords())
	column := &stream.columns[0]
	for key := keyFunction(column); ; {
		first := stream.rows
		count, err := stream.next(ctx)
		if err != nil {
			return err
		} else if count == 0 {
			return rowstore.WriteIndex(path, keys, numbers)
		}
		for row := range count {
			if !column.IsNull(row) {
				keys, numbers = append(keys, key(row)), append(numbers, uint32(first+int64(row)))
			}
		}
	}
}

// A fileStream reads some columns of every physical row of a file, in order, a chunk at a time.
type fileStream struct {
	statement *duckdb.Statement
	file      format.File
	columns   []duckdb.Vector // with the rows' positions last
	rows      int64           // read so far
}

// streamFile is given the query of readFiles for one file, with positions.
func (s *Session) streamFile(ctx context.Context, file format.File, rows string, columns format.Schema) (*fileStream, error) {
	typed := duckdb.Join(columns, ", ", func(f format.Field) string { return duckdb.Ident(f.Name) + "::" + SQLType(f.Type) })
	statement, err := s.Prepare(ctx, fmt.Sprintf("select %s, %s from (%s)", typed, RowNumberOf(PositionColumn), rows))
	if err != nil {
		return nil, err
	}
	if err := statement.Start(ctx, duckdb.Params{}); err != nil {
		statement.Close()
		return nil, err
	}
	return &fileStream{statement: statement, file: file, columns: duckdb.NewVectors(statement.Columns())}, nil
}

// next returns how many rows the columns now have: none at the end.
func (f *fileStream) next(ctx context.Context) (int, error) {
	count, err := f.statement.Next(ctx, f.columns)
	if err != nil {
		return 0, err
	}
	inOrder := count == 0 || duckdb.At[int64](&f.columns[len(f.columns)-1], 0) == f.rows
	f.rows += int64(count)
	if !inOrder || f.rows > f.file.NumRecords() || count == 0 && f.rows < f.file.NumRecords() {
		return 0, fmt.Errorf("%s does not have the rows that its log says", f.file.Name())
	}
	return count, nil
}

func (f *fileStream) close() { f.statement.Close() }
