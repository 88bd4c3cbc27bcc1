package project_test

import (
	"strings"
	"testing"
	"time"

	"tarn/pipeline/project"
)

func TestSchedules(t *testing.T) {
	const newYork, spring, autumn = "America/New_York", "2026-03-08T00:40:00-05:00", "2026-11-01T00:40:00-04:00"
	const thursday = "2026-01-01T12:00:00Z"
	for _, test := range []struct{ zone, from, schedule, want string }{
		{newYork, spring, "30 2 * * *", "03-08 03:00-04, 03-09 02:30-04"},
		{newYork, spring, "0,30 2,3 * * *", "03-08 03:00-04, 03-08 03:30-04, 03-09 02:00-04"},
		{newYork, spring, "30 * * * *", "03-08 01:30-05, 03-08 03:30-04"},
		{newYork, spring, "*/30 2 * * *", "03-09 02:00-04"},
		{newYork, "2025-06-01T00:00:00Z", "30 2 8 3 *", "03-08 03:00-04, 03-08 02:30-05"},
		{newYork, autumn, "30 1 * * *", "11-01 01:30-04, 11-02 01:30-05"},
		{newYork, autumn, "0 1-2 * * *", "11-01 01:00-04, 11-01 02:00-05, 11-02 01:00-05"},
		{newYork, "2026-11-01T01:10:00-05:00", "30 1 * * *", "11-02 01:30-05"},
		{newYork, autumn, "*/30 * * * *", "11-01 01:00-04, 11-01 01:30-04, 11-01 01:00-05, 11-01 01:30-05, 11-01 02:00-05"},
		{newYork, autumn, "@hourly", "11-01 01:00-04, 11-01 01:00-05, 11-01 02:00-05"},
		{newYork, autumn, "@every 1h", "11-01 01:40-04, 11-01 01:40-05"},
		{newYork, "2040-12-30T12:00:00Z", "0 6 * * *", "12-31 06:00-05, 01-01 06:00-05"},
		{"America/Santiago", "2026-09-05T12:00:00Z", "@daily", "09-06 01:00-03, 09-07 00:00-03"},
		{"Australia/Lord_Howe", "2026-10-03T00:00:00Z", "15 2 * * *", "10-04 02:30+11, 10-05 02:15+11"},
		{"UTC", thursday, "0 0 * * 7", "01-04 00:00+00, 01-11 00:00+00"},
		{"UTC", thursday, "0 0 * * 6-7", "01-03 00:00+00, 01-04 00:00+00, 01-10 00:00+00"},
		{"UTC", thursday, "0 0 * * Sat-Sun,1", "01-03 00:00+00, 01-04 00:00+00, 01-05 00:00+00, 01-10 00:00+00"},
		{"UTC", thursday, "0 0 * * 1-7/3", "01-04 00:00+00, 01-05 00:00+00, 01-08 00:00+00"},
		{"UTC", thursday, "0 0 * * 2-7/3", "01-02 00:00+00, 01-06 00:00+00"},
	} {
		config := project.Config{Timezone: test.zone}
		if err := config.Schedule.UnmarshalText([]byte(test.schedule)); err != nil {
			t.Fatalf("%s: %v", test.schedule, err)
		}
		at, _ := time.Parse(time.RFC3339, test.from)
		var runs []string
		for range strings.SplitSeq(test.want, ", ") {
			at, _ = config.NextRun(at)
			runs = append(runs, at.Format("01-02 15:04-07"))
		}
		if got := strings.Join(runs, ", "); got != test.want {
			t.Errorf("%s after %s:\ngot  %s\nwant %s", test.schedule, test.from, got, test.want)
		}
	}
	for _, schedule := range []string{
		"0 0 * * 8", "0 0 * * 5-8", "0 0 * * 7-1", "0 0 * * 1-7/0", "0 0 30 2 *", "",
		"@every -5m", "@every 0", "@every 0s", "@every 10ms", "@every",
	} {
		if new(project.Schedule).UnmarshalText([]byte(schedule)) == nil {
			t.Errorf("%q was accepted", schedule)
		}
	}
}
