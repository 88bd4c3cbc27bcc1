package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"tarn/pipeline/project"
	"tarn/warehouse/engine"
	"tarn/warehouse/release"
	"tarn/warehouse/results"
)

// tableRows is how many rows --format table shows: more is for a program to read.
const tableRows = 1000

func (a *app) sqlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Query any table of any layer; QUERY may be - for standard input",
		Example: `  tarn sql 'select * from daily_revenue order by day desc limit 7'
  tarn sql --release 3 --format csv 'from daily_revenue' > revenue.csv`,
		Args: cobra.ExactArgs(1),
	}
	number := cmd.Flags().Int64("release", 0, "read gold as of release `N` (default: the newest)")
	as := choiceFlag(cmd, "format", "how to print the rows", "table", "csv", "json", "parquet", "xlsx")
	verbatim := cmd.Flags().Bool("verbatim", false, "in CSV, put no ' before text that a spreadsheet would run")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *asJSON {
			*as = "json"
		}
		if (*as == "parquet" || *as == "xlsx") && isTerminal(os.Stdout) {
			return mistakef("%[1]s is not text: send it to a file, as with > rows.%[1]s", *as)
		}
		query := args[0]
		if query == "-" {
			text, err := io.ReadAll(os.Stdin)
			if query = string(text); err != nil {
				return err
			}
		}
		workspace, err := a.open()
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		err = workspace.Query(ctx, query, *number, func(s *engine.Session, number int64) error {
			if *as == "table" {
				return printRows(ctx, s, query)
			}
			out := bufio.NewWriter(os.Stdout)
			options := results.Options{Format: results.Format(*as), Release: number, Verbatim: *verbatim}
			if _, err := results.Write(ctx, s, out, query, options); err != nil {
				return err
			}
			return out.Flush()
		})
		return queryError(query, err)
	}
	return cmd
}

func printRows(ctx context.Context, s *engine.Session, query string) error {
	table, err := results.Text(ctx, s, query, tableRows)
	if err != nil {
		return err
	}
	if table.Truncated {
		defer notef("These are the first %s rows; --format csv gives them all.", count(tableRows))
	}
	return textGrid(table).print(os.Stdout)
}

func textGrid(table *results.Table) *grid {
	g := &grid{header: table.Columns, paint: func(row, column int) color {
		if table.Rows[row][column] == nil {
			return faint
		}
		return plain
	}}
	for i, numeric := range table.Numeric {
		if numeric {
			g.numeric = append(g.numeric, i)
		}
	}
	for _, row := range table.Rows {
		cells := make([]string, len(row))
		for i, value := range row {
			if cells[i] = "NULL"; value != nil {
				cells[i] = *value
			}
		}
		g.add(cells...)
	}
	return g
}

// queryError tells a mistake in the query, which it points at, from a failure while running it.
func queryError(query string, err error) error {
	if errors.Is(err, release.ErrNotFound) {
		return mistakef("%w", err)
	}
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok || failure.Kind != "Parser" && failure.Kind != "Binder" && failure.Kind != "Catalog" {
		return err
	}
	file := &project.File{Path: "query", Text: query}
	return project.Diagnostics{file.Whole().SQLError(query, err)}
}
