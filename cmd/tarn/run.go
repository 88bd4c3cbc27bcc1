package main

import (
	"github.com/spf13/cobra"

	"tarn/pipeline"
)

func (a *app) runCommand() *cobra.Command {
	var options pipeline.RunOptions
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Ingest new files, refresh silver and gold, check them and publish",
		Example: "  tarn run\n  tarn run --full --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.Flags().BoolVar(&options.Full, "full", false, "rebuild every table from bronze")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		workspace, err := a.open()
		if err != nil {
			return err
		}
		progress := startProgress()
		options.Observe = progress.observe
		report, err := workspace.Run(cmd.Context(), options)
		progress.stop()
		if err != nil {
			return err
		}
		return finishRun(report, *asJSON)
	}
	return cmd
}

// finishRun prints a run's report and gives the exit status that goes with it.
func finishRun(report *pipeline.Report, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(report)
	} else {
		err = printSummary(report)
	}
	switch {
	case err != nil:
		return err
	case report.Status == pipeline.Blocked:
		return exitError{status: exitBlocked}
	case report.Status == pipeline.Failed:
		return exitError{status: exitFailed}
	}
	return nil
}
