package bronze

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// periodPattern matches a year, alone or with one of its parts: 2021, 2021-Q3, 2021M07, 202107, 2021 JUL, Q3 2021, 07/2021.
var periodPattern = regexp.MustCompile(
	`^(?:([a-z]{3,9})[- ]|[a-z]?(\d\d?)[-/. ])?((?:1[7-9]|20)\d\d|2100)(?:[- ]([a-z]{3,9})|(?:[-/ ]|[- ]?[a-z])(\d\d?)|(0\d|1[0-2]))?$`)

// readPeriod returns a number by which periods of one length sort.
func readPeriod(text string) (int64, bool) {
	match := periodPattern.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, false
	}
	year, _ := strconv.Atoi(match[3])
	if month := cmp.Or(match[1], match[4]); month != "" {
		return int64(100*year + monthOf(month)), monthOf(month) > 0
	}
	part, _ := strconv.Atoi(cmp.Or(match[2], match[5], match[6]))
	return int64(100*year + part), true
}
