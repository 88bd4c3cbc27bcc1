package bronze

import "testing"

func TestFirstDate(t *testing.T) {
	for record, want := range map[string]string{
		"17,4512,2026-03-14 10:00:00,2026-04-01": "2026-03-14",
		`{"n":12.5,"at":"2026-03-14T10:00:00Z"}`: "2026-03-14",
		"1234567.89;99/99/99;14.03.26":           "14.03.26",
		"Marta,14 MAR 2026":                      "14 MAR 2026",
		`x,"March 14th, 2026"`:                   "March 14th, 2026",
		"20260101,1st Apr 2026":                  "1st Apr 2026",
		"20269999,20260314,20260315":             "20260314",
		"a2026-03-14,120260314,x_20260314":       "",
	} {
		if got := firstDate([]byte(record)); got != want {
			t.Errorf("%s: got %q, want %q", record, got, want)
		}
	}
}
