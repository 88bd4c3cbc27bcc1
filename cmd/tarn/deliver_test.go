package main

import (
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["deliver"] = deliver }

// deliver NAME QUERY lands the rows of a query as landing/NAME.csv.
func deliver(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("tarn", "sql", "--format", "csv", args[1]))
	ts.Check(os.WriteFile(ts.MkAbs("landing/"+args[0]+".csv"), []byte(ts.ReadFile("stdout")), 0o666))
}
