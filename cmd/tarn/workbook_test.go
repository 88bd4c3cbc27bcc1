package main

import (
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/xuri/excelize/v2"
)

func init() { scriptCommands["workbook"] = writeWorkbook }

// workbook FILE SHEET=CSV… writes a sheet for each file of plain CSV. A ^ is merged with the cell above it.
func writeWorkbook(ts *testscript.TestScript, _ bool, args []string) {
	book := excelize.NewFile()
	for _, arg := range args[1:] {
		sheet, file, _ := strings.Cut(arg, "=")
		_, err := book.NewSheet(sheet)
		ts.Check(err)
		for row, line := range strings.Fields(ts.ReadFile(file)) {
			for column, text := range strings.Split(line, ",") {
				cell, _ := excelize.CoordinatesToCellName(column+1, row+1)
				if number, err := strconv.Atoi(text); err == nil {
					ts.Check(book.SetCellValue(sheet, cell, number))
				} else if text == "^" {
					above, _ := excelize.CoordinatesToCellName(column+1, row)
					ts.Check(book.MergeCell(sheet, above, cell))
				} else {
					ts.Check(book.SetCellValue(sheet, cell, text))
				}
			}
		}
	}
	ts.Check(book.SaveAs(ts.MkAbs(args[0])))
}
