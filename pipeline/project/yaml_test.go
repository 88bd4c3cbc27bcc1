package project

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// flat writes a value on one line, with each text quoted.
func flat(n *node) string {
	var parts []string
	for _, item := range n.items {
		parts = append(parts, flat(item))
	}
	for _, e := range n.entries {
		parts = append(parts, e.key.text+"="+flat(e.value))
	}
	if n.kind == listNode || n.kind == mappingNode {
		return "(" + strings.Join(parts, " ") + ")"
	}
	return fmt.Sprintf("%q", n.text)
}

func TestYAMLAsProgramsAndPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		// As PyYAML and ruamel.yaml do.
		"a: {b: net of\n    tax, c: d}":            `(a=(b="net of tax" c="d"))`,
		"a: [net of\n  tax, b]":                    `(a=("net of tax" "b"))`,
		"--- {a: net\nof tax, b: c}\n...":          `(a="net of tax" b="c")`,
		"a: {b: 'x, (y\n    z)', c: f(x)}":         `(a=(b="x, (y z)" c="f(x)"))`,
		"a: {b: the (user's) name, c: f(x)}":       `(a=(b="the (user's) name" c="f(x)"))`,
		"a: {b: open (, c: f(x))}":                 `(a=(b="open (" c="f(x))"))`,
		"a: \"caf\\xE9 \\\n  \\ au lait\"":         `(a="café  au lait")`,
		"%YAML 1.2\n---\na: &id001 [x]\nb: *id001": `(a=("x") b=("x"))`,
		`{"a": !!bool "true", ? "b" : !!int "7"}`:  `(a="true" b="7")`,
		// As json.dump does.
		`{"a": ["\ud83d\ude00\uD83D\uDE01!", "\\ud83d\\ude00", '\ud83d\ude00']}`: `(a=("😀😁!" "\\ud83d\\ude00" "\\ud83d\\ude00"))`,
		// As people do.
		"a: %d/%m/%Y\nb: {c: %H:%M, d: [%b %Y, 5%]}":      `(a="%d/%m/%Y" b=(c="%H:%M" d=("%b %Y" "5%")))`,
		"a: ?\nb: ? # c\nd:\n  - ?\n  - ,":                `(a="?" b="?" d=("?" ","))`,
		"a:\n  b: ,\n  c: {d: ,\n    e: ,\n  }":           `(a=(b="," c=(d="" e="")))`,
		"a: [:, NA, :]\nb: {c: :}":                        `(a=(":" "NA" ":") b=(c=":"))`,
		"a: \"x\"# c\nb: [y]#c\nd: |\n  e: 'z'#f":         `(a="x" b=("y") d="e: 'z'#f")`,
		"a: [&größe x, &grüße y, *größe, '*größe']":       `(a=("x" "y" "x" "*größe"))`,
		"a: {type: decimal(18,2), e: f(a, ')', g(b, c))}": `(a=(type="decimal(18,2)" e="f(a, ')', g(b, c))"))`,
		"a: [${X}, ${Y:-p,q}]":                            `(a=("${X}" "${Y:-p,q}"))`,
		"a: [-, --, ?, -]":                                `(a=("-" "--" "?" "-"))`,
		"a: , # a comma":                                  `(a=",")`,
		`a: {b:date, c:"x y", u: http://x/y?z}`:           `(a=(b="date" c="x y" u="http://x/y?z"))`,
	} {
		root, err := parseYAML(newFile("a.yml", text), text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := flat(root); got != want {
			t.Errorf("%q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestYAMLMistakesAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		"a: {b: é\n  c, b: d}":                 "a.yml:2:6: mapping key",
		"a: 1\nb: \"x\nc: 2\n":                 "a.yml:2:4: ",
		"a: 1\nb: [x\n":                        "a.yml:2:4: ",
		"a: 1\nb\nc: 2\n":                      "a.yml:2:1: ",
		"a: !!binary eA==":                     "a.yml:1:4: YAML tags",
		`a: [&größe %d, "\ud83d\ude00", !x y]`: "a.yml:1:32: YAML tags",
		"a: 1\n---\nb: 2":                      "a.yml:3:1: a file holds one",
	} {
		if _, err := parseYAML(newFile("a.yml", text), text); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestYAMLSaysWhatToQuote(t *testing.T) {
	for _, value := range []string{"@", "`x`", "- x", ": x", "? x", "*.csv", "& x", "!x", "||", ">= 5", "}", "@it's"} {
		for _, form := range []string{"a: %s # c\n", "a:\n  b: {c: %s, d: e}\n"} {
			text, quoted := fmt.Sprintf(form, value), "'"+strings.ReplaceAll(value, "'", "''")+"'"
			_, err := parseYAML(newFile("a.yml", text), text)
			if mistake, _ := errors.AsType[Diagnostic](err); !strings.HasSuffix(mistake.Hint, "as in "+quoted) {
				t.Errorf("%q: got %v, with the hint %q", text, err, mistake.Hint)
			}
		}
	}
}

// FuzzYAML needs no files, so it goes far deeper into the syntax than FuzzLoad does.
func FuzzYAML(f *testing.F) {
	f.Add("%YAML 1.2\n---\né: &a {b: decimal(9,2), c: [\"x\\n\", 'y', ~]} # z\n" +
		"d:\n  - <<: *a\n  - ? e\n    : |-\n      f\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseYAML(newFile("a.yml", text), text); err != nil && err.Error() == "" {
			t.Error("a mistake has no message")
		}
	})
}
