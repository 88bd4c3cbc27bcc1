package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tarn/pipeline"
	"tarn/pipeline/project"
)

// clockVariable stops the clock at an RFC 3339 time, to replay a run or to test one that depends on the date.
const clockVariable = "TARN_NOW"

// app is what all commands share.
type app struct {
	dir       string // -C
	started   bool   // the call was understood, so an error from here on is not cobra's
	workspace *pipeline.Workspace
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tarn",
		Short: "A lakehouse in one binary: files in, checked and versioned tables out",
		Long: `Tarn turns files and change events into checked, versioned Delta Lake tables, and serves them.

Exit status: 0 done, 1 failed, 2 a mistake in the call or the project, 3 blocked by the gate.`,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			if err := cmd.ValidateFlagGroups(); err != nil {
				return err
			}
			a.started = true
			return nil
		},
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "work in the project at `DIR`")
	root.AddCommand(
		a.demoCommand(),
		a.initCommand(),
		a.generateCommand(),
		a.checkCommand(),
		a.runCommand(),
		a.backfillCommand(),
		a.runsCommand(),
		a.statusCommand(),
		a.releaseCommand(),
		a.planCommand(),
		a.verifyCommand(),
		a.lineageCommand(),
		a.sqlCommand(),
		a.serveCommand(),
		a.tokenCommand(),
		a.addCommand(),
		a.filesCommand(),
		a.tableCommand(),
	)
	return root
}

// commandGroup is a command that only holds others. Left to itself, cobra answers a mistyped one with help and exit 0.
func commandGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(commands...)
	return group
}

// open returns the workspace that -C names.
func (a *app) open() (*pipeline.Workspace, error) {
	now, err := clock()
	if err != nil {
		return nil, err
	}
	workspace, err := pipeline.Open(a.dir, now)
	if a.workspace = workspace; err != nil {
		return nil, err
	}
	return workspace, workspace.Lake.CheckFormat(context.Background())
}

func clock() (func() time.Time, error) {
	text := os.Getenv(clockVariable)
	if text == "" {
		return time.Now, nil
	}
	stopped, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return nil, mistakef("%s is %q; expected a time such as 2026-03-14T09:30:00Z", clockVariable, text)
	}
	return func() time.Time { return stopped }, nil
}

// path resolves a path on the command line as git does: relative to -C.
func (a *app) path(given string) string {
	if filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(a.dir, given)
}

// redact hides the project's secrets in the text of an error. A workspace knows only those of tarn.yml.
func (a *app) redact(text string) string {
	if a.workspace == nil || text == "" {
		return text
	}
	if whole, _ := project.Load(a.dir); whole != nil { // with mistakes or without
		text = whole.Redact(text)
	}
	return a.workspace.Project.Redact(text)
}

// notef tells the person something that is not the command's result.
func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
