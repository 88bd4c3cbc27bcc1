package pipeline

import (
	"time"

	"tarn/pipeline/bronze"
	"tarn/pipeline/incremental"
	"tarn/pipeline/quality"
)

// A Status is how a run or a task stands.
type Status string

// The statuses. A run that has ended has one of the first three.
const (
	Succeeded Status = "succeeded"
	Blocked   Status = "blocked" // by the gate, or by a task that it needs
	Failed    Status = "failed"
	Skipped   Status = "skipped"
	Running   Status = "running"
)

// A Report is what a run did.
type Report struct {
	ID         string           `json:"id"`
	Status     Status           `json:"status"`
	Release    int64            `json:"release"`   // the one that readers see now; 0 if there is none
	Published  bool             `json:"published"` // this run made it
	StartedAt  time.Time        `json:"startedAt"`
	DurationMs int64            `json:"durationMs"`
	Tasks      []*Task          `json:"tasks"`
	Checks     []quality.Result `json:"checks"`
	Error      string           `json:"error,omitempty"` // of the run itself; a task has its own
}

// A Task builds one table, and has its name.
type Task struct {
	Name        string               `json:"name"`
	Status      Status               `json:"status"`
	Strategy    incremental.Strategy `json:"strategy"`
	Reason      string               `json:"reason"`
	RowsIn      int64                `json:"rowsIn"`
	RowsOut     int64                `json:"rowsOut"` // written
	RowsRemoved int64                `json:"rowsRemoved"`
	Quarantined int64                `json:"quarantined"`
	Attempts    int                  `json:"attempts"`
	DurationMs  int64                `json:"durationMs"`
	Error       string               `json:"error,omitempty"`

	SkippedFiles []bronze.Skipped `json:"skippedFiles,omitempty"`
}
