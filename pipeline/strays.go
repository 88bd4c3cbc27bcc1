package pipeline

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"tarn/pipeline/bronze"
	"tarn/pipeline/decode"
	"tarn/pipeline/generate"
	"tarn/pipeline/project"
)

const mostStraysNamed = 3

// strayNote tells of the data files that no source takes, though they lie under landing/ in a folder that one reads,
// as when an export comes under a new name. Folders that no source reads, such as an archive, are the person's own.
func (r *run) strayNote(ctx context.Context) string {
	p, err := r.read.project()
	if err != nil {
		return "" // the run reports that, and a source with a mistake may be the one that takes them
	}
	dir := p.Dir
	var patterns, folders []string
	for _, source := range p.Sources {
		pattern := path.Clean(source.Path)
		patterns = append(patterns, pattern)
		if folder, _ := doublestar.SplitPattern(pattern); strings.HasPrefix(folder+"/", project.LandingFolder+"/") {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	var strays []string
	for _, folder := range slices.Compact(folders) {
		strays = append(strays, unmatched(dir, folder, patterns)...)
	}
	// Matching names is enough for nearly every file, and takes no stat of each. The rest get the full rules.
	for _, pattern := range patterns {
		if len(strays) > 0 && pattern != "." {
			landed, _ := bronze.Landed(ctx, p, pattern) // that source's task reports the error
			taken := map[string]bool{}
			for _, file := range landed {
				taken[path.Clean(file.Path)] = true
			}
			strays = slices.DeleteFunc(strays, func(name string) bool { return taken[path.Join(dir, name)] })
		}
	}
	if len(strays) == 0 {
		return ""
	}
	slices.SortFunc(strays, bronze.CompareNatural)
	if more := len(strays) - mostStraysNamed; more > 0 {
		strays = append(strays[:mostStraysNamed], fmt.Sprintf("and %d more", more))
	}
	return "No source takes " + strings.Join(strays, ", ") + ": widen a source's path, or use `tarn add`"
}

// unmatched lists the data files of a folder whose names match none of the patterns.
func unmatched(dir, folder string, patterns []string) (names []string) {
	opened, err := os.Open(path.Join(dir, folder))
	if err != nil {
		return nil
	}
	defer opened.Close()
	entries, _ := opened.ReadDir(-1)
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }
		if !entry.IsDir() && !slices.ContainsFunc(patterns, matches) && decode.FormatOf(name) != "" &&
			!bronze.IsScratch(entry.Name()) && entry.Name() != generate.StateFile {
			names = append(names, name)
		}
	}
	return names
}
