package main

import (
	"archive/zip"
	"bytes"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["pack"] = pack }

// pack DIR ARCHIVE writes the files in and below a folder as a zip archive.
func pack(ts *testscript.TestScript, _ bool, args []string) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	ts.Check(archive.AddFS(os.DirFS(ts.MkAbs(args[0]))))
	ts.Check(archive.Close())
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), content.Bytes(), 0o666))
}
