package bronze

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"tarn/pipeline/decode"
)

// An Arrival is a file that a source offers. Whatever fetches rows from elsewhere leaves them in such files too.
type Arrival struct {
	Name     string // its rows' _file: the same name is the same file
	Path     string // on this machine
	Size     int64
	Modified time.Time
	Pulled   bool // it is complete, and its rows are new even if its bytes are those of another
	Backfill bool // it was pulled for a range of days, so it may have rows that were withdrawn
}

// Landed returns the files that a path or glob matches, in natural order. It ignores letter case, so that a project
// means the same on every file system. A folder stands for the data files in and below it.
func Landed(dir, pattern string) ([]Arrival, error) {
	var w walker
	for _, pattern := range alternatives(filepath.ToSlash(pattern)) {
		dir, name, pattern := dir, "", path.Clean(pattern)
		if filepath.IsAbs(pattern) {
			name = filepath.ToSlash(filepath.VolumeName(pattern)) + "/"
			dir, pattern = filepath.FromSlash(name), strings.TrimPrefix(pattern, name)
		}
		w.dataOnly = false
		if err := w.walk(dir, name, strings.Split(pattern, "/"), true); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(w.found, func(a, b Arrival) int { return CompareNatural(a.Name, b.Name) })
	return slices.CompactFunc(w.found, func(a, b Arrival) bool { return a.Name == b.Name }), nil
}

// alternatives takes apart a pattern that is a list as a whole, such as {2025/a.csv,2026/b.csv}. Braces within one
// folder's or file's name are left to the matcher.
func alternatives(pattern string) []string {
	if !strings.HasPrefix(pattern, "{") || strings.IndexAny(pattern[1:], "{}") != len(pattern)-2 {
		return []string{pattern}
	}
	return strings.Split(pattern[1:len(pattern)-1], ",")
}

type walker struct {
	found []Arrival
	// dataOnly leaves out the files whose names imply no format.
	dataOnly bool
}

// walk finds what the segments match in dir, whose name is name. literal is set until a segment has been a pattern.
func (w *walker) walk(dir, name string, segments []string, literal bool) error {
	if len(segments) == 0 {
		return w.take(dir, name, literal)
	}
	segment, rest := segments[0], segments[1:]
	if _, err := os.Lstat(filepath.Join(dir, segment)); err == nil && !strings.Contains(segment, "*") {
		return w.walk(filepath.Join(dir, segment), path.Join(name, segment), rest, literal)
	}
	entries, err := readDir(dir)
	if segment == "**" && err == nil {
		// A Delta table, such as one of the project's own, is not a folder of exports: some of its files are dead.
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "_delta_log" }) {
			return nil
		}
		if len(rest) == 0 {
			segments, rest = []string{"**", "*"}, []string{"*"}
		}
		err = w.walk(dir, name, rest, false)
	}
	lower := strings.ToLower(segment)
	for _, entry := range entries {
		if err != nil || IsScratch(entry.Name()) {
			continue
		}
		child, childName := dir+string(filepath.Separator)+entry.Name(), joinName(name, entry.Name())
		if segment == "**" {
			if entry.IsDir() {
				err = w.walk(child, childName, segments, false)
			}
		} else if doublestar.MatchUnvalidated(lower, strings.ToLower(entry.Name())) {
			err = w.walk(child, childName, rest, false)
		}
	}
	return err
}

func (w *walker) take(file, name string, literal bool) error {
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir() && literal:
		w.dataOnly = true
		return w.walk(file, name, []string{"**"}, false)
	case info.Mode().IsRegular() && (!w.dataOnly || decode.FormatOf(name) != ""):
		w.found = append(w.found, Arrival{
			Name: strings.ToValidUTF8(name, "\uFFFD"), Path: file, Size: info.Size(), Modified: info.ModTime(),
		})
	}
	return nil
}

// readDir does not sort, as os.ReadDir does. A folder that is not there yet is empty.
func readDir(dir string) ([]fs.DirEntry, error) {
	folder, err := os.Open(dir)
	var entries []fs.DirEntry
	if err == nil {
		defer folder.Close()
		entries, err = folder.ReadDir(-1)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, err
}

func joinName(folder, name string) string {
	switch folder {
	case "", ".":
		return name
	case "/":
		return folder + name
	}
	return folder + "/" + name
}

// IsScratch reports whether a name is one that programs give to lock files, markers and unfinished downloads.
func IsScratch(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".tmp", ".part", ".partial", ".crdownload", ".filepart", ".crc":
		return true
	}
	return name[0] == '.' || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{"_SUCCESS", "_temporary", "_delta_log", "__MACOSX", "Thumbs.db"}, name)
}

// CompareNatural orders names as people do: 9.csv before 10.csv, and sales.csv before "sales (1).csv".
func CompareNatural(a, b string) int {
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	number := func(text string) (digits, rest string) {
		end := 0
		for end < len(text) && isDigit(text[end]) {
			end++
		}
		return strings.TrimLeft(text[:end], "0"), text[end:]
	}
	weight := func(c byte) int {
		if c >= 'A' && c <= 'Z' {
			return int(c) + 'a' - 'A'
		}
		return int(c) - 256*strings.Count("./", string(c))
	}
	common := 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	for common > 0 && isDigit(a[common-1]) {
		common--
	}
	x, y := a[common:], b[common:]
	for x != "" && y != "" {
		order := 0
		if isDigit(x[0]) && isDigit(y[0]) {
			var m, n string
			m, x = number(x)
			n, y = number(y)
			order = cmp.Or(cmp.Compare(len(m), len(n)), strings.Compare(m, n))
		} else {
			order, x, y = cmp.Compare(weight(x[0]), weight(y[0])), x[1:], y[1:]
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(a, b))
}

// Label returns what a source's delivery pattern captures from a file's name, or from its path if the name does not
// match. Without a pattern every label is empty.
func Label(pattern *regexp.Regexp, file string) (label string, ok bool) {
	if pattern == nil {
		return "", true
	}
	match := pattern.FindStringSubmatch(path.Base(file))
	if match == nil {
		match = pattern.FindStringSubmatch(file)
	}
	if len(match) > 1 {
		match = match[1:]
	}
	return strings.Join(match, "-"), match != nil
}
