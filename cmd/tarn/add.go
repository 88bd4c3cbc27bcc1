package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"tarn/pipeline/decode"
	"tarn/pipeline/infer"
	"tarn/pipeline/project"
)

func (a *app) addCommand() *cobra.Command {
	var request infer.Request
	cmd := &cobra.Command{
		Use:   "add FILE_OR_GLOB...",
		Short: "Describe files as sources, from all of their data",
		Long: `Add reads the files, and writes a file under sources/ for each set of them with the same columns.
The files stay where they are. The reading flags are needed only where a file could mean two things.`,
		Example: "  tarn add exports/*.csv\n  tarn add sales.xlsx --sheet '*' --name sales",
		Args:    cobra.MinimumNArgs(1),
	}
	flags, options := cmd.Flags(), &request.Options
	flags.StringVar(&request.Name, "name", "", "call the source `NAME`")
	format := choiceFlag(cmd, "format", "what the files hold", "auto", "csv", "json", "jsonl", "parquet", "xlsx",
		"debezium")
	flags.StringVar(&options.Delimiter, "delimiter", "", "the `TEXT` between fields")
	flags.StringVar(&options.Encoding, "encoding", "", "the `NAME` of the text's encoding, such as windows-1252")
	flags.IntVar(&options.SkipRows, "skip-rows", 0, "pass over `N` lines above the header")
	flags.StringVar(&options.Sheet, "sheet", "", "the `NAME` of a workbook's sheet, or a pattern such as *")
	flags.StringVar(&options.Records, "records", "", "the dotted `PATH` of the JSON array of records")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *format != "auto" {
			options.Format = decode.Format(*format)
		}
		if options.Encoding != "" && !decode.IsEncoding(options.Encoding) {
			return mistakef("unknown encoding %q: use a name such as utf-16le, windows-1252 or shift_jis", options.Encoding)
		}
		var ok bool
		if options.Delimiter, ok = project.ParseDelimiter(options.Delimiter); !ok {
			return mistakef("a delimiter has up to 8 characters, and no quote or line end")
		}
		for _, arg := range args {
			// A shell expands a glob where it is, which with -C is not where the project is.
			if _, err := os.Lstat(a.path(arg)); err != nil {
				if here, err := filepath.Abs(arg); err == nil && exists(here) {
					arg = here
				}
			}
			request.Patterns = append(request.Patterns, arg)
		}
		return a.add(cmd, request)
	}
	return cmd
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (a *app) add(cmd *cobra.Command, request infer.Request) error {
	workspace, err := a.open()
	if err != nil {
		return err
	}
	refreshSchemas(workspace.Project)
	added, left, err := workspace.AddSources(cmd.Context(), request)
	for _, skipped := range left {
		notef("Left out %s: %s.", printable(skipped.File), skipped.Reason)
	}
	for _, source := range added {
		fmt.Printf("%s: %s, %s, %s\n", source.File,
			counted(len(source.Files), "file"), counted(source.Rows, "row"), counted(len(source.Columns), "column"))
		for _, note := range source.Notes {
			notef("  %s", printable(note))
		}
	}
	if _, isMistake := errors.AsType[infer.Mistake](err); isMistake {
		return exitError{exitMistake, err}
	}
	if choice, ok := errors.AsType[*decode.OptionError](err); ok {
		return fmt.Errorf("%w (to `tarn add`, give it as --%s)", err, choice.Option)
	}
	if err == nil && len(added) == 1 {
		notef("Look over %s, then `tarn run`.", added[0].File)
	} else if err == nil && len(added) > 1 {
		notef("Look over these files, then `tarn run`.")
	}
	return err
}
