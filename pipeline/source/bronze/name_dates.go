package bronze

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dateNames finds the date in each name, trying the file name and then the whole path, and then the hour.
func dateNames(names []*name) {
	dateBy(names, func(n *name) []string { return n.base })
	dateBy(names, func(n *name) []string { return n.words })
	dateSeries(names)
	dateWithoutYears(names)
	endRanges(names)
	for _, n := range names {
		n.hour = hourOf(n.afterDate)
	}
}

// endRanges finds the second date in each name, which ends a range. It drops that date if similar names show it to be
// a time or a counter.
func endRanges(names []*name) {
	counters := map[string]bool{}
	for _, n := range names {
		n.until, _ = cutDate(n.afterDate)
		if max(n.until[0], n.until[1])%1_00 == 0 {
			counters[shapeOf(n.afterDate)] = true
		}
	}
	for _, n := range names {
		if n.until != [2]int{} && counters[shapeOf(n.afterDate)] {
			n.until = [2]int{}
		}
	}
}

// dateBy looks for a date in one part of each name that has none yet. A counter can look like a date, as in
// INV-2026-53 and 10012099. Such a date is dropped if another name of the same pattern has no date.
func dateBy(names []*name, part func(*name) []string) {
	counters := map[string]bool{}
	var ambiguous []*name
	for _, n := range names {
		if n.isDated() {
			continue
		}
		n.dates, n.afterDate = cutDate(part(n))
		if !n.isDated() {
			counters[shapeOf(part(n))] = true
		} else if max(n.dates[0], n.dates[1])%1_00 == 0 || slices.ContainsFunc(part(n), isLongNumber) {
			ambiguous = append(ambiguous, n)
		}
	}
	for _, n := range ambiguous {
		if len(counters) > 0 && counters[shapeOf(part(n))] {
			n.dates, n.afterDate = [2]int{}, nil
		}
	}
}

func isLongNumber(word string) bool { return len(word) >= len("20260314") && isNumber(word) }

// shapeOf returns what names share that differ only in their numbers.
func shapeOf(words []string) string {
	shape := slices.Clone(words)
	for i, word := range words {
		if isLongNumber(word) {
			shape[i] = strconv.Itoa(len(word))
		} else if isNumber(word) {
			shape[i] = "#"
		}
	}
	return strings.Join(shape, " ")
}

// cutDate returns the first date among some words, read day first and month first, and the words after it.
func cutDate(words []string) (dates [2]int, after []string) {
	dateIn := func(words []string) [2]int { return [2]int{findDate(words, dayFirst), findDate(words, monthFirst)} }
	dates = dateIn(words)
	if dates == [2]int{} {
		return dates, nil
	}
	end := 1
	for dateIn(words[:end]) != dates {
		end++
	}
	return dates, words[end:]
}

// hourOf reads a time with AM or PM among the words after a date.
func hourOf(words []string) int {
	half := slices.IndexFunc(words, func(word string) bool { return word == "am" || word == "pm" })
	start := half
	for start > 0 && isNumber(words[start-1]) {
		start--
	}
	if start == half {
		return 0
	}
	digits := words[start]
	hour := smallNumber(digits[:2-len(digits)%2]) // of 9, 930 or 113000
	if hour < 1 || hour > 12 {
		return 0
	} else if words[half] == "pm" {
		return 1 + hour%12 + 12
	}
	return 1 + hour%12
}

// zonedTime matches a time with an offset. Most of what follows a minus sign is a counter, so only real zones match.
var zonedTime = regexp.MustCompile(
	`\d{4}(-?)\d\d-?\d\d[Tt]\d\d([-:._]?)\d\d[-:._]?\d\d(\.\d+)?(\+[01]\d|-0[2-9]|-1[01])[-:_]?(00|30|45)(\D|$)`)

// timesInUTC rewrites a name's times that have an offset, so that they sort as instants through a clock change.
func timesInUTC(text string) string {
	return zonedTime.ReplaceAllStringFunc(text, func(match string) string {
		parts := zonedTime.FindStringSubmatch(match)
		inDate, inTime, fraction, offset, rest := parts[1], parts[2], parts[3], parts[4]+parts[5], parts[6]
		const layout = "20060102T150405"
		digits := strings.NewReplacer("-", "", ":", "", ".", "", "_", "", "t", "T").Replace(match)[:len(layout)]
		t, err := time.Parse(layout+"-0700", digits+offset)
		if err != nil {
			return match
		}
		t = t.UTC()
		date := strings.ReplaceAll(t.Format(time.DateOnly), "-", inDate)
		return date + "T" + strings.ReplaceAll(t.Format(time.TimeOnly), ":", inTime) + fraction + "Z" + rest
	})
}

// abbreviates reports whether a word is three or more letters of a name.
func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}

// monthOf returns the number of the month that a word names, or 0.
func monthOf(word string) int {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return int(month)
		}
	}
	return 0
}

// isBeforeYear reports whether one of some words stands where a month's name would, in any language.
func isBeforeYear(words []string, i int) bool {
	return i+1 < len(words) && len(words[i]) >= len("mai") && !isNumber(words[i]) && yearOf(words[i+1]) > 0
}

func isCalendarWord(word string) bool { return isWeekday(word) || monthOf(word) > 0 }

func isWeekday(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			return true
		}
	}
	return false
}

// findDate returns the first date among some words, or 0. It needs a year of four digits, and a day, a month, a week or
// a quarter beside that.
func findDate(words []string, order int) int {
	at := func(i int) string {
		if i < 0 || i >= len(words) {
			return ""
		}
		return words[i]
	}
	for i, word := range words {
		date := 0
		switch {
		case !isNumber(word):
		case len(word) == len("2026"):
			date = dateAround(word, [2]string{at(i - 2), at(i - 1)}, [4]string{at(i + 1), at(i + 2), at(i + 3), at(i + 4)}, order)
		case len(word) == len("20260314") || len(word) == len("20260314093000"):
			date = cmp.Or(dayOf(word[:4], word[4:6], word[6:8]), yearLast(word[:2], word[2:4], word[4:8], order))
		case len(word) >= len("202603140930") && len(word) != len("1773480600000"): // not seconds or milliseconds
			date = dayOf(word[:4], word[4:6], word[6:8])
		}
		if date > 0 {
			return date
		}
	}
	return 0
}

// dateAround reads a year with the words before and after it.
func dateAround(year string, before [2]string, after [4]string, order int) int {
	// In 31-01-2026_09-10 and 1-31-2026 9-10-00, a time of day follows the year. In 1_2_2026-09-10, a date does.
	dayAndMonth := len(before[0]) == 2 && len(before[1]) == 2 || monthOf(before[0])+monthOf(before[1]) > 0 ||
		len(after[0]) == 1 || isTime(after)
	last := yearLast(before[0], before[1], year, order)
	canBeLast := last > 0 || yearLast(before[0], before[1], year, 1-order) > 0
	if first := dayOf(year, after[0], after[1]); first > 0 && (!canBeLast || !dayAndMonth) {
		return first
	} else if canBeLast {
		return last
	}
	if after[0] == "q" || after[0] == "w" {
		after[0] = after[1]
	}
	const maxWeeks = 53
	for _, word := range []string{after[0], before[1]} {
		if period := cmp.Or(monthOf(word), smallNumber(word)); period > 0 && period <= maxWeeks && yearOf(year) > 0 {
			return yearOf(year)*1_00_00 + period*1_00
		}
	}
	return 0
}

// isTime reports whether the words after a year are a time, with its seconds or with AM or PM, and not a month and a day.
func isTime(words [4]string) bool {
	isHalf := func(word string) bool { return word == "am" || word == "pm" }
	return isHalf(words[2]) || len(words[2]) == 2 && isNumber(words[2]) && !isNumber(words[3])
}

func yearLast(first, second, year string, order int) int {
	if monthOf(first) > 0 || order == monthFirst && monthOf(second) == 0 {
		return dayOf(year, first, second)
	}
	return dayOf(year, second, first)
}

// dayOf returns a date as a number such as 20260314, or 0 if the words are none.
func dayOf(year, month, day string) int {
	y, m, d := yearOf(year), cmp.Or(monthOf(month), smallNumber(month)), smallNumber(day)
	if y == 0 || m < 1 || m > 12 || d < 1 || d > 31 {
		return 0
	}
	return y*1_00_00 + m*1_00 + d
}

func yearOf(word string) int {
	if year, _ := strconv.Atoi(word); year >= 1900 && year < 2100 {
		return year
	}
	return 0
}

// smallNumber reads one or two digits, and gives 0 for any other word.
func smallNumber(word string) int {
	if len(word) > 2 || !isNumber(word) {
		return 0
	}
	n, _ := strconv.Atoi(word)
	return n
}
