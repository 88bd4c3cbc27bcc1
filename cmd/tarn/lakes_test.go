package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestEarlierLakes opens and refreshes lakes that earlier versions of Tarn wrote. If it fails, mend the code, never
// the lake.
func TestEarlierLakes(t *testing.T) {
	archives, _ := filepath.Glob("testdata/lakes/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("testdata/lakes has no lake")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Files: []string{"testdata/lakes/refresh.script", "testdata/lakes/resaved.script"},
				Cmds:  scriptCommands,
				Setup: func(env *testscript.Env) error { return unpack(archive, env.WorkDir) },
			})
		})
	}
}

func TestEarlierLakeWithMarks(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/lakes/marked/serve.script", "testdata/lakes/marked/upgrade.script"},
		Cmds:  scriptCommands,
		Setup: func(env *testscript.Env) error {
			env.Values["t"] = env.T()
			return unpack("testdata/lakes/marked/format-1.tar.gz", env.WorkDir)
		},
	})
}

// unpack keeps the files' times, by which a source knows them.
func unpack(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		path := filepath.Join(dir, entry.Name)
		if entry.Typeflag == tar.TypeDir {
			err = os.MkdirAll(path, 0o777)
		} else {
			content, readErr := io.ReadAll(entries)
			err = errors.Join(readErr, os.WriteFile(path, content, 0o666), os.Chtimes(path, entry.ModTime, entry.ModTime))
		}
		if err != nil {
			return err
		}
	}
}
