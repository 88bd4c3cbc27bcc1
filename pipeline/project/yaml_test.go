package project

import "testing"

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
