package duckdb

/*
void tarnBindTable(void *);
void tarnStartTable(void *);
void tarnScanTable(void *, void *);
void tarnRelease(void *);
*/
import "C"

import (
	"fmt"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A Table is rows that Go holds, and that queries read without a statement to store them first.
type Table struct {
	Columns []Member
	Rows    int
	Claimed int // further rows that the optimizer is told of
	// Fill gives an output the values of a column, from the row first on. Several queries may call it at once.
	Fill func(column, first int, out *Output)
}

// RegisterTables gives all of the database's connections a table function, which takes a number and reads the table
// that find gives for it. That is nil if there is none.
func (c *Conn) RegisterTables(name string, find func(id int64) *Table) error {
	function := capi.CreateTableFunction()
	defer capi.DestroyTableFunction(&function)
	id := BigInt.logical()
	defer capi.DestroyLogicalType(&id)
	capi.TableFunctionSetName(function, name)
	capi.TableFunctionAddParameter(function, id)
	capi.TableFunctionSupportsProjectionPushdown(function, true)
	capi.TableFunctionSetExtraInfo(function, newHandle(find), C.tarnRelease)
	capi.TableFunctionSetBind(function, C.tarnBindTable)
	capi.TableFunctionSetInit(function, C.tarnStartTable)
	capi.TableFunctionSetFunction(function, C.tarnScanTable)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handle.Ptr == nil || capi.RegisterTableFunction(c.handle, function) == capi.StateError {
		return fmt.Errorf("DuckDB refused to define %s", name)
	}
	return nil
}

//export tarnBindTable
func tarnBindTable(infoPointer unsafe.Pointer) {
	info := capi.BindInfo{Ptr: infoPointer}
	id := capi.BindGetParameter(info, 0)
	defer capi.DestroyValue(&id)
	table := fromHandle[func(int64) *Table](capi.BindGetExtraInfo(info))(capi.GetInt64(id))
	if table == nil {
		capi.BindSetError(info, "no such rows")
		return
	}
	for _, column := range table.Columns {
		logical := column.Type.logical()
		capi.BindAddResultColumn(info, column.Name, logical)
		capi.DestroyLogicalType(&logical)
	}
	capi.BindSetCardinality(info, capi.IdxT(table.Rows+table.Claimed), false)
	capi.BindSetBindData(info, newHandle(table), C.tarnRelease)
}

// A tableScan is one reading of a Table, by one thread at a time.
type tableScan struct {
	table   *Table
	columns []capi.IdxT // those that the query uses
	next    int
}

//export tarnStartTable
func tarnStartTable(infoPointer unsafe.Pointer) {
	info := capi.InitInfo{Ptr: infoPointer}
	scan := &tableScan{table: fromHandle[*Table](capi.InitGetBindData(info))}
	for i := range capi.InitGetColumnCount(info) {
		scan.columns = append(scan.columns, capi.InitGetColumnIndex(info, i))
	}
	capi.InitSetMaxThreads(info, 1)
	capi.InitSetInitData(info, newHandle(scan), C.tarnRelease)
}

//export tarnScanTable
func tarnScanTable(infoPointer, output unsafe.Pointer) {
	info, chunk := capi.FunctionInfo{Ptr: infoPointer}, capi.DataChunk{Ptr: output}
	defer func() {
		if bug := recover(); bug != nil { // a panic cannot unwind DuckDB's stack
			capi.FunctionSetError(info, fmt.Sprint("internal error: ", bug))
		}
	}()
	scan := fromHandle[*tableScan](capi.FunctionGetInitData(info))
	rows := min(int(capi.VectorSize()), scan.table.Rows-scan.next)
	for i, column := range scan.columns {
		// A query that only counts rows asks for a column that the table does not have.
		if rows > 0 && column < capi.IdxT(len(scan.table.Columns)) {
			scan.table.Fill(int(column), scan.next, &Output{Rows: rows, vector: capi.DataChunkGetVector(chunk, capi.IdxT(i))})
		}
	}
	capi.DataChunkSetSize(chunk, capi.IdxT(rows))
	scan.next += rows
}
