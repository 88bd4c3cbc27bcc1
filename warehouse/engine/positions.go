package engine

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/duckdb/duckdb-go/v2"

	"tarn/format"
)

// PositionColumn tells a row from every other in its snapshot. It is a BIGINT: the index of the row's file in
// Snapshot.Files, above the row's number in that file.
const PositionColumn = "__tarn_position"

const rowBits = 40

// localPosition is like PositionColumn, but counts only the files of one scan.
var localPosition = fmt.Sprintf("(file_index::bigint << %d) + file_row_number", rowBits)

func snapshotPosition(snapshot *format.Snapshot, files []format.File) string {
	indexOf := make(map[string]int64, len(snapshot.Files()))
	for i, file := range snapshot.Files() {
		indexOf[file.Path] = int64(i)
	}
	starts := make([]string, len(files))
	for i, file := range files {
		starts[i] = strconv.FormatInt(indexOf[file.Path]<<rowBits, 10)
	}
	return byFile(starts, "BIGINT") + " + file_row_number"
}

// deletedPositions returns a table of the local positions in the files' deletion vectors. Each is loaded once for all
// of an engine's sessions.
func (s *Session) deletedPositions(ctx context.Context, snapshot *format.Snapshot, files []format.File) (string, error) {
	var key strings.Builder
	for i, file := range files {
		if file.DeletionVector != nil {
			description, _ := json.Marshal(file.DeletionVector) // plain fields, which cannot fail
			fmt.Fprintln(&key, i, snapshot.Table(), file.Path, string(description))
		}
	}
	load := sync.OnceValues(func() (table string, err error) {
		rows := make([]*roaring64.Bitmap, len(files))
		for i, file := range files {
			if rows[i], err = snapshot.DeletedRows(ctx, file); err != nil {
				return "", err
			}
		}
		return s.positionTable(ctx, rows)
	})
	shared, _ := s.engine.positions.LoadOrStore(key.String(), load)
	table, err := shared.(func() (string, error))()
	if err != nil {
		s.engine.positions.Delete(key.String())
	}
	return table, err
}

// positionTable stores the rows of the i-th file of a scan, for each i, as local positions in the column __tarn_at.
func (s *Session) positionTable(ctx context.Context, rowsByFile []*roaring64.Bitmap) (string, error) {
	table := s.engine.scratchName()
	if err := s.Exec(ctx, "create table "+table+" (__tarn_at bigint)"); err != nil {
		return "", err
	}
	return table, s.conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppenderFromConn(conn.(driver.Conn), "", table)
		if err != nil {
			return err
		}
		for i, rows := range rowsByFile {
			if rows == nil {
				continue
			}
			for each := rows.Iterator(); each.HasNext() && err == nil; {
				err = appender.AppendRow(int64(i)<<rowBits + int64(each.Next()))
			}
		}
		return errors.Join(err, appender.Close())
	})
}
