package project

import "crypto/sha256"

// ParseSource reads the text of a source's file that is in no project yet. Its mistakes are Diagnostics.
func ParseSource(text string) (*Source, error) {
	l := &loader{digest: sha256.New()}
	l.environment = &environment{lookup: l.lookupEnv, secrets: map[string]string{}}
	file := newFile("sources/new.yml", text)
	file.environment = l.environment
	source := l.loadSource(file)
	return source, l.mistakes.Err()
}
