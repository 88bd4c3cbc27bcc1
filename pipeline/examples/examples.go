// Package examples holds the example projects. They are ordinary ones, in YAML and SQL alone.
package examples

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"tarn/pipeline/project"
)

// The examples' names.
const (
	Retail = "retail"
	Energy = "energy"
)

//go:embed retail energy
var projects embed.FS

// Create starts a project in dir as a copy of an example. It replaces none of the files that are there.
func Create(dir, name string) error {
	example, err := fs.Sub(projects, name)
	if err != nil {
		return err
	}
	var files []string
	err = fs.WalkDir(example, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		files = append(files, path)
		if _, err := os.Lstat(filepath.Join(dir, path)); err == nil && !project.Exists(dir) {
			return project.Diagnostics{{
				File: path, Message: fmt.Sprintf("the %s example has a file of this name too", name),
				Hint: "start the example in an empty folder",
			}}
		}
		return nil
	})
	if err == nil {
		err = project.Create(dir)
	}
	for _, path := range files {
		if err == nil {
			err = copyFile(example, path, filepath.Join(dir, path))
		}
	}
	return err
}

// IsCopy reports whether the project in dir has all of an example's sources, edited or not.
func IsCopy(dir, name string) bool {
	sources, err := projects.ReadDir(name + "/sources")
	for _, source := range sources {
		if _, err := os.Stat(filepath.Join(dir, "sources", source.Name())); err != nil {
			return false
		}
	}
	return err == nil
}

func copyFile(example fs.FS, path, target string) error {
	content, err := fs.ReadFile(example, path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return os.WriteFile(target, append([]byte(project.SchemaLine(path)), content...), 0o666)
}
