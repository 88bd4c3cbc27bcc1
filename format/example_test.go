package format_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	parquetgo "github.com/parquet-go/parquet-go"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/format/storage"
)

// must keeps the examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Create a table, delete a row, and look at what changed.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	table := format.NewTable(storage.Local(dir), parquet.Format{}, format.Options{})

	tx := must(table.Latest(ctx)).Begin("WRITE")
	defer tx.Discard(ctx)
	schema := format.Schema{{Name: "city", Type: format.Type{Kind: format.String}}}
	type row struct {
		City string `parquet:"city"`
	}
	// Any Parquet writer will do for the rows.
	name := tx.NewFileName(nil)
	path := must(table.Store().StagePath(name))
	rows := []row{{"Oslo"}, {"Lima"}}
	if err := errors.Join(tx.SetSchema(schema, nil), parquetgo.WriteFile(path, rows, parquet.Portable()...)); err != nil {
		panic(err)
	}
	tx.AddFile(must(tx.DescribeFile(ctx, name, nil)))
	first := must(tx.Commit(ctx))

	tx = first.Begin("DELETE")
	if err := tx.DeleteRows(ctx, first.Files()[0], roaring64.BitmapOf(1)); err != nil {
		panic(err)
	}
	second := must(tx.Commit(ctx))

	removed, _, _ := format.Diff(ctx, must(table.At(ctx, 0)), second)
	fmt.Println("rows:", first.NumRows(), "then", second.NumRows(), "; removed:", removed[0].Rows)
	inRome := format.Condition{Column: "city", Op: format.In, Values: []string{"Rome"}}
	fmt.Println("files that may hold Rome:", len(second.FilesWhere(inRome)))
	// Output:
	// rows: 2 then 1 ; removed: {1}
	// files that may hold Rome: 0
}

// A batch that is delivered twice is written once.
func ExampleTransaction_SetAppVersion() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	table := format.NewTable(storage.Local(dir), parquet.Format{}, format.Options{})

	for _, batch := range []int64{1, 2, 2} {
		snapshot := must(table.Latest(ctx))
		if done, ok := snapshot.AppVersion("loader"); ok && done >= batch {
			fmt.Println("batch", batch, "is already there")
			continue
		}
		tx := snapshot.Begin("WRITE")
		tx.AddFile(must(stage(ctx, tx, batch))) // writes a data file, as in the package's example
		tx.SetAppVersion("loader", batch)
		fmt.Println("batch", batch, "is version", must(tx.Commit(ctx)).Version())
	}
	// Output:
	// batch 1 is version 0
	// batch 2 is version 1
	// batch 2 is already there
}
