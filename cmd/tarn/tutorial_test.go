package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A command goes on over the lines that start with the shell's second prompt.
	exchange = regexp.MustCompile(`(?m)^\$ (.*\n(?:> .*\n)*)((?:[^$\n].*\n|\n)*)`)
)

// TestTutorial types the commands of docs/tutorial.md into one shell. Each line that the page shows must be among what
// the command prints, in order; … stands for any text, and spaces for any number of them.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	const separator = "\x1e"
	var steps [][]string
	var script strings.Builder
	for _, block := range consoleBlock.FindAllSubmatch(page, -1) {
		for _, step := range exchange.FindAllStringSubmatch(string(block[1]), -1) {
			steps = append(steps, step)
			script.WriteString(strings.ReplaceAll(step[1], "\n> ", "\n") + "echo " + separator + "$?\n")
		}
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script.String())
	shell.Dir = t.TempDir()
	output, err := shell.CombinedOutput()
	if err != nil || len(steps) == 0 {
		t.Fatalf("%d steps: %v\n%s", len(steps), err, output)
	}
	rest := string(output)
	for _, step := range steps {
		var printed, status string
		printed, rest, _ = strings.Cut(rest, separator)
		status, rest, _ = strings.Cut(rest, "\n")
		want := "0"
		if _, stated, ok := strings.Cut(step[1], "# exits with "); ok {
			want = strings.TrimSpace(stated)
		}
		if status != want || !shows(printed, step[2]) {
			t.Fatalf("$ %sexited with %s and printed\n%s\nThe page has %s and\n%s", step[1], status, printed, want, step[2])
		}
	}
}

func shows(printed, shown string) bool {
	var lines []string
	for line := range strings.Lines(shown) {
		if words := strings.Fields(regexp.QuoteMeta(line)); len(words) > 0 {
			lines = append(lines, "^ *"+strings.ReplaceAll(strings.Join(words, " +"), "…", ".*")+" *$")
		}
	}
	return regexp.MustCompile("(?m)" + strings.Join(lines, "(?s:.*?)")).MatchString(printed)
}
