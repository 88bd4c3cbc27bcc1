package main

import (
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["capture"], scriptCommands["token"] = capture, useToken
	scriptCommands["copytree"], scriptCommands["pause"] = copyTree, pause
}

// capture NAME PATTERN sets a variable to the first group that a pattern finds in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// token ROLE sets $TOKEN.
func useToken(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("tarn", "token", "--role", args[0]))
	ts.Setenv("TOKEN", strings.TrimSpace(ts.ReadFile("stdout")))
}

// copytree FROM TO copies a folder.
func copyTree(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// pause waits for longer than a server lets an edit go unnoticed.
func pause(*testscript.TestScript, bool, []string) { time.Sleep(150 * time.Millisecond) }
