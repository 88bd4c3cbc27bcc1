package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"tarn/pipeline/project"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Find every mistake in the project, without running it",
		Example: "  tarn check",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		summary, err := a.check(cmd)
		mistakes, located := errors.AsType[project.Diagnostics](err)
		switch {
		case *asJSON && (err == nil || located):
			report := map[string]any{"ok": err == nil, "mistakes": append(project.Diagnostics{}, mistakes...)}
			if err := printJSON(report); err != nil || !located {
				return err
			}
			return exitError{status: exitMistake}
		case err == nil:
			fmt.Println(summary)
		}
		return err
	}
	return cmd
}

func (a *app) check(cmd *cobra.Command) (summary string, err error) {
	workspace, err := a.open()
	if err != nil {
		return "", err
	}
	graph, err := workspace.Check(cmd.Context())
	if err != nil {
		return "", err
	}
	for _, table := range graph.Tables {
		if table.Model != nil && table.Schema == nil {
			notef("%s cannot be checked fully until data has landed for the sources that it reads", table.Model.File.Path)
		}
	}
	p := graph.Project
	return fmt.Sprintf("No mistakes in %s and %s.", counted(len(p.Sources), "source"), counted(len(p.Models), "model")), nil
}
