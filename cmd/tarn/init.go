package main

import (
	"github.com/spf13/cobra"

	"tarn/pipeline/project"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Start a project",
		Example: "  tarn init shop",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := a.dir
			if len(args) == 1 {
				dir = a.path(args[0])
			}
			if err := project.Create(dir); err != nil {
				return err
			}
			notef(`Started a project in %s. From there:
  tarn add exports/*.csv   describes your files under sources/
  models/gold/NAME.sql     is one SELECT over silver_SOURCE, published as NAME
  tarn run                 builds, checks and publishes`, dir)
			return nil
		},
	}
}
