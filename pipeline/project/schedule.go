package project

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// A Schedule is a cron expression, read in the project's time zone.
type Schedule struct {
	times cron.Schedule
	// fixed is true if it names times of day, with no wildcard for the minute or the hour.
	fixed bool
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Schedule) UnmarshalText(text []byte) error {
	const expected = `expected five cron fields, as in "0 6 * * *", or @hourly, @daily or "@every 15m"`
	if strings.Contains(string(text), "TZ=") {
		return errors.New("a schedule is in the project's time zone: set `timezone`")
	}
	fields := strings.Fields(string(text))
	fixed := !slices.Contains(fields, "@hourly")
	if len(fields) == 5 {
		fixed = !strings.ContainsAny(fields[0]+fields[1], "*?")
		fields[4] = withSundayFirst(fields[4])
	}
	times, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return errors.New(expected + " (" + err.Error() + ")")
	}
	if fields[0] == "@every" { // the library takes any shorter interval for a second
		if interval, _ := time.ParseDuration(fields[1]); interval < time.Second {
			return errors.New(`the interval must be a second or more, as in "@every 15m"`)
		}
	}
	if times.Next(time.Unix(0, 0).UTC()).IsZero() {
		return errors.New("that day never comes")
	}
	*s = Schedule{times, fixed}
	return nil
}

var (
	weekdayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// untilSunday matches 7, and a range that ends in Sunday, with their start and their step.
	untilSunday = regexp.MustCompile(`^(?:7|([0-7]|` + strings.Join(weekdayNames, "|") + `)-(?:7|sun))(?:/([1-9]\d?))?$`)
)

// withSundayFirst rewrites the days of the week for the cron library, in which Sunday can only be 0.
func withSundayFirst(field string) string {
	var days []string
	for item := range strings.SplitSeq(strings.ToLower(field), ",") {
		parts := untilSunday.FindStringSubmatch(item)
		if parts == nil || item == "sun-sun" || item == "0-sun" {
			days = append(days, item)
			continue
		}
		first, err := strconv.Atoi(cmp.Or(parts[1], "7"))
		if err != nil {
			first = slices.Index(weekdayNames, parts[1])
		}
		step, _ := strconv.Atoi(cmp.Or(parts[2], "1")) // it is digits
		for day := first; day <= 7; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	return strings.Join(days, ",")
}

// NextRun returns the first time after now at which the schedule calls for a run, if there is a schedule.
func (c Config) NextRun(now time.Time) (time.Time, bool) {
	if c.Schedule.times == nil {
		return time.Time{}, false
	}
	next := c.Schedule.next(now.In(c.Location()))
	return next, !next.IsZero()
}

// next treats a change of the clocks as cron(8) does. A fixed time is due when the clock first reaches or passes it, so
// it is neither skipped nor repeated. A schedule with a wildcard is due whenever the clock shows a time that matches.
func (s Schedule) next(now time.Time) time.Time {
	if _, isInterval := s.times.(cron.ConstantDelaySchedule); isInterval {
		return s.times.Next(now)
	}
	shown := wallClock(now)
	if changed, _ := now.ZoneBounds(); s.fixed && !changed.IsZero() {
		shown = later(shown, wallClock(changed.Add(-time.Second)))
	}
	// Each pass looks at a stretch of time in which the clocks do not change.
	for start := now; ; {
		due := s.times.Next(shown)
		if due.IsZero() {
			return due
		}
		at := start.Add(max(due.Sub(wallClock(start)), 0))
		_, end := start.ZoneBounds()
		if !end.IsZero() && !end.After(start) { // Go ends a leap year a day early, in years that it derives from a rule
			end = end.Add(24 * time.Hour)
		}
		if end.IsZero() || at.Before(end) {
			return at
		}
		start = end
		if !s.fixed {
			shown = wallClock(start).Add(-time.Second)
		}
	}
}

// wallClock is what a clock shows at t, as a time in UTC, where every day has each hour once.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
