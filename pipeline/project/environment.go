package project

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var variablePattern = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// shortestSecret keeps values such as a retry count from being hidden wherever their digits occur.
const shortestSecret = 5

// environment expands ${VAR}, and remembers what it handed out so that it can be hidden again.
type environment struct {
	lookup  func(string) (string, bool)
	secrets map[string]string // value → ${VAR}
}

// expand also returns the name of a variable that is not set, if there is one.
func (e *environment) expand(text string) (expanded, missing string) {
	expanded = variablePattern.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[len("${") : len(reference)-len("}")]
		value, ok := e.lookup(name)
		if !ok {
			missing = name
		}
		if len(value) >= shortestSecret {
			e.secrets[value] = reference
			e.secrets[url.QueryEscape(value)] = reference
		}
		return value
	})
	return expanded, missing
}

func (e *environment) redact(text string) string {
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(e.secrets), longestFirst) {
		text = strings.ReplaceAll(text, secret, e.secrets[secret])
	}
	return text
}

// Redact puts ${VAR} back wherever text holds a value that the project read from the environment.
// Everything that is printed, logged or recorded about a failure passes through it.
func (p *Project) Redact(text string) string { return p.environment.redact(text) }
