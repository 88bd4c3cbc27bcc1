package quality

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tarn/pipeline/silver"
	"tarn/warehouse/lake"
)

// A Request is an operator's word that what some checks fail on now may pass.
type Request struct {
	Checks     []string
	By, Reason string
}

// maxSubjects is how many failing rows an acceptance knows one by one. It knows more only as a whole, and then lapses
// if any of them changes.
const maxSubjects = 10_000

// An acceptance covers what was failing when it was made, for as long as that goes on failing.
type acceptance struct {
	Digest   string    `json:"digest,omitempty"` // of the check as it was then
	Count    int64     `json:"count"`
	Subjects []string  `json:"subjects,omitempty"` // in order
	Whole    string    `json:"whole,omitempty"`    // their digest, if they are too many to list
	Time     time.Time `json:"time"`
	By       string    `json:"by"`
	Reason   string    `json:"reason"`
}

func (j *Judge) requested(name string) bool { return slices.Contains(j.Request.Checks, name) }

// Granted reports whether an acceptance has been made since the memory was last staged.
func (j *Judge) Granted() bool { return j.granted }

func (j *Judge) acceptanceOf(name, definition string) (acceptance, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a, ok := j.acceptances[name]
	return a, ok && a.Digest == definition
}

// settle narrows a check's acceptance to those of its subjects that are still failing or, with grant, makes one that
// covers them all. It returns what remains, which may be nothing.
func (j *Judge) settle(name, definition string, failing []string, grant bool) acceptance {
	failing = slices.Sorted(slices.Values(failing))
	whole := func() string { return digest(strings.Join(failing, " ")) }
	a, held := j.acceptanceOf(name, definition)
	switch {
	case grant:
		a = acceptance{
			Digest: definition, Count: int64(len(failing)), Time: j.Now, By: j.Request.By, Reason: j.Request.Reason,
		}
		if a.Subjects = failing; len(failing) > maxSubjects {
			a.Subjects, a.Whole = nil, whole()
		}
	case !held || a.Whole != "" && a.Whole != whole():
		a = acceptance{}
	case a.Whole == "":
		a.Subjects = slices.DeleteFunc(slices.Clone(a.Subjects), func(subject string) bool {
			_, stillFails := slices.BinarySearch(failing, subject)
			return !stillFails
		})
		a.Count = int64(len(a.Subjects))
	}
	if held && a.Count < int64(len(failing)) {
		// The check fails anew. What did that may be withdrawn, and should then leave the acceptance as it found it.
		return a
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.acceptances[name], j.granted = a, j.granted || grant; a.Count == 0 {
		delete(j.acceptances, name)
	}
	return a
}

// Finding is the result of a check that typing a source has already measured.
func (j *Judge) Finding(f silver.Finding) Result {
	result := Result{Name: f.Name, Table: f.Table, Layer: lake.Silver, Kind: "delivery", Status: Passed, Rows: f.Rows}
	if f.Rows == 0 {
		j.settle(f.Name, "", nil, false)
		return result
	}
	subjects := f.Subjects
	if len(subjects) == 0 {
		subjects = []string{cmp.Or(f.Message, f.Name)}
	}
	result.Message, result.Remedy = f.Message, f.Remedy
	switch a := j.settle(f.Name, "", subjects, j.requested(f.Name)); {
	case a.Count == int64(len(subjects)):
		result.Status, result.AcceptedBy, result.Reason, result.Remedy = Accepted, a.By, a.Reason, ""
	case f.Warn:
		result.Status = Warned
	default:
		result.Status = Failed
	}
	return result
}
