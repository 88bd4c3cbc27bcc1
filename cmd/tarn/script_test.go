package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"tarn/internal/testenv"
	"tarn/warehouse/engine"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tarn": main, "upload": upload, "damage": damage})
}

// scriptCommands are what scripts have beyond testscript's own. Other test files may add to them.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"exits":  exits,
	"rows":   rows,
	"data":   copyData,
	"python": python,
	"edit":   edit,
}

// areaServers start what an area's scripts share, and return the variables that say where it is.
var areaServers = map[string]func(*testing.T) []string{}

// areasAsIfLarge refresh their small tables as large ones would be. The other areas take them whole, as a user's are.
var areasAsIfLarge = []string{"models", "sources"}

// TestScripts runs testdata/AREA/NAME.txtar as TestScripts/AREA/NAME. TARN_TEST_UPDATE=1 rewrites what `cmp` expects.
func TestScripts(t *testing.T) {
	areas, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, area := range areas {
		t.Run(area.Name(), func(t *testing.T) {
			t.Parallel()
			var variables []string
			if start := areaServers[area.Name()]; start != nil {
				variables = start(t)
			}
			if slices.Contains(areasAsIfLarge, area.Name()) {
				variables = append(variables, engine.AsIfLargeVariable+"=1")
			}
			testscript.Run(t, testscript.Params{
				Dir:           filepath.Join("testdata", area.Name()),
				Cmds:          scriptCommands,
				UpdateScripts: os.Getenv("TARN_TEST_UPDATE") != "",
				Setup: func(env *testscript.Env) error {
					env.Values["t"], env.Vars = env.T(), slices.Concat(env.Vars, variables, []string{testenv.NoMetadata})
					return nil
				},
			})
		})
	}
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value("t").(testing.TB) }

// exits STATUS COMMAND… runs a command that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// rows QUERY [ROW…] requires exactly these rows, as CSV, from `tarn sql`.
func rows(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("tarn", "sql", "--format", "csv", args[0]))
	_, got, _ := strings.Cut(strings.ReplaceAll(ts.ReadFile("stdout"), "\r\n", "\n"), "\n")
	if want := strings.Join(args[1:], "\n"); strings.TrimSuffix(got, "\n") != want {
		ts.Fatalf("got rows:\n%swant:\n%s", got, want)
	}
}

// data GLOB DIR copies files or folders of the public test data into DIR, or skips the script without them.
func copyData(ts *testscript.TestScript, _ bool, args []string) {
	matches, err := filepath.Glob(filepath.Join(testenv.Data(testOf(ts), "."), args[0]))
	ts.Check(err)
	if len(matches) == 0 {
		ts.Fatalf("no public test data matches %s", args[0])
	}
	ts.Check(os.MkdirAll(ts.MkAbs(args[1]), 0o777))
	for _, match := range matches {
		target := filepath.Join(ts.MkAbs(args[1]), filepath.Base(match))
		if content, err := os.ReadFile(match); err == nil {
			ts.Check(os.WriteFile(target, content, fs.FileMode(0o666)))
		} else {
			ts.Check(os.CopyFS(target, os.DirFS(match)))
		}
	}
}

// python FILE [ARG…] runs a program that has the outside Delta readers, or skips the script without them.
func python(ts *testscript.TestScript, _ bool, args []string) {
	program := "import os; os.chdir(" + strconv.Quote(ts.MkAbs(".")) + ")\n" + ts.ReadFile(args[0])
	_, err := ts.Stdout().Write([]byte(testenv.Python(testOf(ts), program, args[1:]...)))
	ts.Check(err)
}

// edit FILE OLD NEW replaces text that must be in the file. \n stands for a line break, and \xff for a byte.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	text, old, replacement := ts.ReadFile(args[0]), args[1], args[2]
	old, replacement = unescape(old), unescape(replacement)
	if !strings.Contains(text, old) {
		ts.Fatalf("%s does not hold %q", args[0], old)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, old, replacement, 1)), 0o666))
}

func unescape(text string) string {
	return regexp.MustCompile(`\\(n|x[0-9a-f]{2})`).ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := strconv.Unquote(`"` + escape + `"`) // the pattern lets only sound ones through
		return plain
	})
}
