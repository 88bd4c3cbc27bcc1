package parse_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/pipeline/source/parse"
)

func outcome(value any, err error) string {
	if err != nil {
		return strings.Join(strings.Fields(err.Error())[:3], " ")
	}
	return fmt.Sprint(value)
}

func TestNumbers(t *testing.T) {
	const no, ambiguous = "is not a", "could be a"
	for text, want := range map[string]string{
		"17850.0": "17850", "-0.00": "0", "+5": "5", ".5": "0.5", "007": "7", " 12 ": "12", "１２．５": "12.5",
		"1,234.50": "1234.5", "1.234,50": "1234.5", "1 234,5": "1234.5", "1\u202f234": "1234", "1'234.5": "1234.5",
		"1,234,567": "1234567", "1.234.567": "1234567", "12,34,567.5": "1234567.5", "12,5": "12.5", "0,125": "0.125",
		"$1,200.00": "1200", "-$5": "-5", "$-5": "-5", "12,50 €": "12.5", "(20.25)": "-20.25", "20.25-": "-20.25",
		"−3": "-3", "1.5e3": "1500", "1E-3": "0.001", "1.234E+03": "1234", "12.5%": "0.125",
		"1.234": ambiguous, "1,234": ambiguous, "1234.567": "1234.567",
		"": no, ".": no, "-": no, "0x10": no, "1_000": no, "1,2,3": no, "12 34": no, "--1": no, "(1": no, "1e": no,
		"$101,2000.00": no, "1.2.3": no, "12 kg": no, "1e9999": no, "2026-03-14": no, "$€1": no, "1,234.5.6": no,
	} {
		if got := outcome(parse.ReadNumber(text, parse.UnknownSeparator)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	for separator, want := range map[parse.Separator]string{
		parse.DecimalPoint: "1.234 1234", parse.DecimalComma: "1234 1.234", parse.LikelyPoint: "1.234 " + ambiguous,
	} {
		got := outcome(parse.ReadNumber("1.234", separator)) + " " + outcome(parse.ReadNumber("1,234", separator))
		if got != want {
			t.Errorf("separator %d: got %s, want %s", separator, got, want)
		}
	}
}

func TestOnlyAFloatsNoiseIsDropped(t *testing.T) {
	for text, want := range map[string]string{
		"0.30000000000000004": "0.3", "86.689999999999998": "86.69", "-99.999999999999986": "-100", "1.005": "1.005",
		"12345678901234567.89": "12345678901234567.89", "1.00000000000000000000001": "1.00000000000000000000001",
		"0.3333333333333333": "0.333333333333333", "987654321.12345678": "987654321.12345678", "3.9999999999999999": "4",
	} {
		if n, _ := parse.ReadNumber(text, parse.DecimalPoint); n.WithoutNoise().String() != want {
			t.Errorf("%s: got %s, want %s", text, n.WithoutNoise(), want)
		}
	}
}

func TestTimes(t *testing.T) {
	const no, ambiguous, day = "is not a", "could have the", "2026-03-14T00:00:00Z"
	for text, want := range map[string]string{
		"2026-03-14": day, "2026/3/14": day, "20260314": day, "14.03.2026": day, "14/03/2026": day, "3/14/26": day,
		"14 Mar 2026": day, "14-MAR-26": day, "March 14th, 2026": day, "Sat, 14 March 2026": day, "14. March 2026": day,
		"03.04.2026": "2026-04-03T00:00:00Z", "04/04/2026": "2026-04-04T00:00:00Z", "03/04/2026": ambiguous,
		"2026-03-14T10:20":                "2026-03-14T10:20:00Z",
		"3/14/2026 12:05 AM":              "2026-03-14T00:05:00Z",
		"3/14/2026 1:05:09\u202fPM":       "2026-03-14T13:05:09Z",
		"2026-03-14 10:20:30.123456789Z":  "2026-03-14T10:20:30.123456789Z",
		"2026-03-14T10:20:30+0530":        "2026-03-14T04:50:30Z",
		"2026-03-14 10:20:30 -03":         "2026-03-14T13:20:30Z",
		"20260314T102030Z":                "2026-03-14T10:20:30Z",
		"2026-03-14 10:20 Africa/Nairobi": "2026-03-14T07:20:00Z",
		"2026-03-14 10:20 CST":            "names a time",
		"46095":                           "is a number,",
		"2026-02-30":                      no, "2026-13-01": no, "01-02-03": no, "epoch": no, "infinity": no, "1.2.10": no,
		"Mar 2026": no, "Mar-26": no, "03/2026": no, "Mar 14 10:00": no,
		"2026-03-14 25:00": no, "2026-03-14 10": no, "2026-03": no, "0000-00-00": no, "2026-03-141": no, "": no,
	} {
		moment, err := parse.ReadTime(text, parse.UnknownOrder)
		if got := outcome(moment.UTC().Format(time.RFC3339Nano), err); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestClockChanges(t *testing.T) {
	zone, _ := parse.LoadZone("America/New_York")
	for wall, want := range map[string]string{
		"2024-03-10 01:30": "06:30", "2024-03-10 02:30": "07:30", "2024-03-10 03:30": "07:30",
		"2024-11-03 00:30": "04:30", "2024-11-03 01:30": "06:30", "2024-11-03 02:30": "07:30",
	} {
		moment, _ := parse.ReadTime(wall, parse.UnknownOrder)
		if got := parse.InZone(moment.Time, zone).UTC().Format("15:04"); got != want {
			t.Errorf("%s: got %s, want %s", wall, got, want)
		}
	}
}

func TestHints(t *testing.T) {
	for values, want := range map[string]parse.Hints{
		"1;2;3": 0, "1.234;1,234": 0, "2026-03-14": 0, "a, b;c. d": 0, "03/04/2026": 0,
		"1.234;12.5": parse.SawDecimalPoint, "NULL;1.234;12,5": parse.SawDecimalComma,
		"1.5;1,5":               parse.SawDecimalPoint | parse.SawDecimalComma,
		"03/04/2026;14/03/2026": parse.SawDayFirst, "3/14/26 10:00": parse.SawMonthFirst,
	} {
		var column [][]byte
		for value := range strings.SplitSeq(values, ";") {
			column = append(column, []byte(value))
		}
		var got parse.Hints
		got.Observe([]byte(values), slices.All(column))
		if got != want {
			t.Errorf("%s: got %04b, want %04b", values, got, want)
		}
	}
}

func FuzzNoTextPanics(f *testing.F) {
	f.Add("(1.234,5e-2 €)")
	f.Add("Sat, 14 Mar 2026 10:20:30.5 pm +01:00")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parse.ReadTime(text, parse.UnknownOrder)
		if n, err := parse.ReadNumber(text, parse.DecimalComma); err == nil {
			_, _ = parse.ReadCount(n.WithoutNoise(), "epoch_ms")
			if again, err := parse.ReadNumber(n.String(), parse.DecimalPoint); err != nil ||
				again.String() != n.String() {
				t.Errorf("%q is %s, which is %s (%v)", text, n, again, err)
			}
		}
	})
}
