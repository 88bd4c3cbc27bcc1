package bronze

import (
	"fmt"
	"slices"

	"tarn/pipeline/project"
)

// A name such as stock_Mon.csv comes round every week. If that file has the rows that it had before, it may be the old
// file, touched or fetched again, or a new export of a table that has returned to that state. Nothing in it says which.

// mayRecur reports whether a file was written again under a weekday's name, after another weekday's file had taken
// over. If that one was written again too, the folder was only copied.
func (c *copyDetector) mayRecur(a Arrival, previous *Delivery) bool {
	isRewritten := func(name string) bool {
		file, present := c.present[name]
		return present && file.stamp() != c.ledger.seen[name].stamp()
	}
	if c.source.Mode == project.Append || a.Pulled || previous.Withdrawn || !isRewritten(a.Name) {
		return false
	}
	for id := c.firstNew - 1; id > previous.ID; id-- {
		if latest := c.ledger.Delivery(id); !latest.Withdrawn && c.ledger.containersOf(id) == nil {
			return latest.Hash != previous.Hash && !isRewritten(latest.Name) && areWeekdays(a.Name, latest.Name)
		}
	}
	return false
}

// areWeekdays reports whether two names differ only in a day of the week.
func areWeekdays(a, b string) bool {
	x, y := parseName(a), parseName(b)
	return !slices.Equal(x.words, y.words) && slices.EqualFunc(x.words, y.words, func(v, w string) bool {
		return v == w || isWeekday(v) && isWeekday(w)
	})
}

// recordRecurring takes such a file for a new export, if the source says what a rewritten file means.
func (in *loader) recordRecurring(d, previous *Delivery) error {
	switch in.source.OnRewrite {
	case "":
		return fmt.Errorf("it was written again with the rows that it had before, and other days' files have come since: "+
			"if it is a new export, set on_rewrite: append in %s; if it is the old file, remove it", in.source.File.Path)
	case "replace":
		d.ReplacesFrom = 1
	}
	d.Rewrites = previous.ID
	in.fresh = append(in.fresh, d.File)
	in.record(d)
	return nil
}
