package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"tarn/pipeline"
	"tarn/pipeline/incremental"
	"tarn/pipeline/quality"
)

// printSummary says what a run did: the tasks that had work, what needs attention, and where gold stands.
func printSummary(report *pipeline.Report) error {
	var colors []color
	tasks := grid{numeric: []int{3, 4}, paint: func(row, column int) color {
		return map[int]color{0: colors[row], 4: faint, 5: faint}[column]
	}}
	idle := 0
	for _, task := range report.Tasks {
		if task.Status == pipeline.Succeeded && task.Strategy == incremental.Unchanged {
			idle++
			continue
		}
		mark, hue, how := "✓", green, string(task.Strategy)
		rows, took := rowChange(task), elapsed(time.Duration(task.DurationMs)*time.Millisecond)
		switch task.Status {
		case pipeline.Failed:
			mark, hue, how, rows = "✗", red, string(task.Status), ""
		case pipeline.Blocked, pipeline.Skipped:
			mark, hue, how, rows, took = "•", yellow, string(task.Status), "", ""
		}
		reason := task.Reason
		if task.Quarantined > 0 {
			reason = fmt.Sprintf("%s; %s quarantined", reason, count(task.Quarantined))
		}
		colors = append(colors, hue)
		tasks.add(mark, task.Name, how, rows, took, reason)
	}
	if err := tasks.print(os.Stdout); err != nil {
		return err
	}
	paragraphs := append(attention(report), verdict(report, idle))
	if len(tasks.rows) > 0 {
		fmt.Println()
	}
	_, err := fmt.Println(strings.Join(paragraphs, "\n\n"))
	return err
}

func rowChange(task *pipeline.Task) string {
	if task.RowsRemoved > 0 {
		return fmt.Sprintf("+%s −%s", count(task.RowsOut), count(task.RowsRemoved))
	}
	return "+" + count(task.RowsOut)
}

func attention(report *pipeline.Report) (paragraphs []string) {
	for _, task := range report.Tasks {
		for _, skipped := range task.SkippedFiles {
			paragraphs = append(paragraphs, printable(fmt.Sprintf("Skipped %s: %s", skipped.File, skipped.Reason)))
		}
		if task.Error != "" {
			paragraphs = append(paragraphs, fmt.Sprintf("%s failed: %s", task.Name, task.Error))
		}
	}
	for _, check := range report.Checks {
		if check.Status != quality.Passed {
			text := fmt.Sprintf("Check %s %s: %s\n  %s", check.Name, check.Status, check.Message, check.Remedy)
			paragraphs = append(paragraphs, strings.TrimSpace(text))
		}
	}
	if report.Error != "" {
		paragraphs = append(paragraphs, report.Error)
	}
	return paragraphs
}

func verdict(report *pipeline.Report, idle int) string {
	gold := fmt.Sprintf("Gold stays at release %d.", report.Release)
	if report.Published {
		gold = fmt.Sprintf("Published release %d.", report.Release)
	} else if report.Release == 0 {
		gold = "No gold has been published."
	}
	facts := []string{elapsed(time.Duration(report.DurationMs) * time.Millisecond)}
	if idle > 0 {
		facts = append(facts, counted(idle, "table")+" unchanged")
	}
	status := map[pipeline.Status]string{pipeline.Succeeded: "Done", pipeline.Blocked: "Blocked", pipeline.Failed: "Failed"}
	return fmt.Sprintf("%s (%s). %s", status[report.Status], strings.Join(facts, ", "), gold)
}
