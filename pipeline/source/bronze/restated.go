package bronze

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tarn/pipeline/source/parse"
)

// A report has figures for each day and label, such as the clicks of each campaign. Reports of the last few days are
// exported again and again, and the figures of a day change between exports. This file recognizes such exports by
// their grain: the columns that tell one row of a file from another.

// A reportPair is two files that each have one row for each time and set of labels.
type reportPair struct {
	table  *textTable
	rows   rowPair
	grain  []int   // the positions of the column of times and of the labels
	times  []int64 // by the code of a value in the first of those
	labels int     // how many sets of labels there are
	keys   rowKeys // the values of the grain
}

// findRestated returns the grain of two files, if the later one seems to restate rows of the earlier one, and the number
// of those rows.
func (t *textTable) findRestated(rows rowPair, names nameEvidence) (grain []int, restated int) {
	if min(len(rows[0]), len(rows[1])) < 2 || len(rows[0])+len(rows[1]) < minSignificant {
		return nil, 0
	}
	at, readings := t.timeColumn(rows[0][0])
	for _, reading := range readings {
		p := reportPair{table: t, rows: rows, grain: []int{at}, times: t.columns[at].readTimes(rows, reading)}
		if p.times == nil || !p.findLabels() {
			continue
		}
		if restated := p.countRestated(names); restated > 0 {
			return p.grain, restated
		}
	}
	return nil, 0
}

// timeColumn returns the first column in which a row has a time, or else a period, and the ways to read it, if any.
func (t *textTable) timeColumn(row int) (at int, readings []dateColumn) {
	at = slices.IndexFunc(t.columns, func(c textColumn) bool { return parse.IsTime(c.values[c.codes[row]]) })
	if at >= 0 {
		return at, []dateColumn{{order: parse.DayFirst}, {order: parse.MonthFirst}}
	}
	for at, c := range t.columns {
		if _, ok := readPeriod(c.values[c.codes[row]]); ok {
			return at, []dateColumn{{periods: true}}
		}
	}
	return 0, nil
}

// readTimes returns the time of each code that some rows have, or nil if one of them is no time.
func (c *textColumn) readTimes(rows rowPair, reading dateColumn) []int64 {
	times := make([]int64, len(c.values))
	for _, row := range slices.Concat(rows[0], rows[1]) {
		if code := c.codes[row]; times[code] == 0 {
			t, ok := reading.read(c.values[code])
			if !ok {
				return nil
			}
			times[code] = t
		}
	}
	return times
}

func (p *reportPair) timeOf(row int) int64 { return p.times[p.table.columns[p.grain[0]].codes[row]] }

// rowKeys number the combinations of values that the rows of two files have in some columns.
type rowKeys struct {
	of       map[int]int // by row
	count    int
	distinct int // in the one file, plus those in the other
}

// with returns the keys that result from adding a column.
func (k rowKeys) with(rows rowPair, valueOf func(row int) int64) rowKeys {
	next := rowKeys{of: make(map[int]int, len(rows[0])+len(rows[1]))}
	numbers, seen := map[[2]int64]int{}, map[[2]int]bool{}
	for file := range rows {
		for _, row := range rows[file] {
			values := [2]int64{int64(k.of[row]), valueOf(row)}
			if _, known := numbers[values]; !known {
				numbers[values] = len(numbers)
			}
			next.of[row], seen[[2]int{file, numbers[values]}] = numbers[values], true
		}
	}
	next.count, next.distinct = len(numbers), len(seen)
	return next
}

// findLabels adds columns to the grain until it tells the rows of each file apart, and reports whether it does.
func (p *reportPair) findLabels() bool {
	var labels rowKeys
	total := len(p.rows[0]) + len(p.rows[1])
	p.keys, p.labels = labels.with(p.rows, p.timeOf), 1
	for _, at := range p.table.likelyLabels(p.rows) {
		if p.keys.distinct == total {
			break
		}
		codeOf := func(row int) int64 { return int64(p.table.columns[at].codes[row]) }
		if keys := p.keys.with(p.rows, codeOf); keys.distinct > p.keys.distinct {
			labels = labels.with(p.rows, codeOf)
			p.keys, p.labels, p.grain = keys, labels.count, append(p.grain, at)
		}
	}
	return p.keys.distinct == total
}

// likelyLabels returns the positions of the columns, names before numbers. Labels that are numbers stand before figures.
func (t *textTable) likelyLabels(rows rowPair) []int {
	var names, numbers []int
	for i := range t.columns {
		if t.columns[i].holdsNames(rows) {
			names = append(names, i)
		} else {
			numbers = append(numbers, i)
		}
	}
	return append(names, numbers...)
}

var idName = regexp.MustCompile(`(^|[^A-Za-z])(?i:id|no|nr|number|ref)$|[a-z]I[dD]$`)

// holdsNames reports whether a column has ids, dates or words, which say what a row is about, and not figures.
func (c *textColumn) holdsNames(rows rowPair) bool {
	const sampled = 20
	var names, values int64
	for _, row := range rows[0][:min(len(rows[0]), sampled)] {
		text := c.values[c.codes[row]]
		if text == "" || parse.IsNullMarker([]byte(text)) {
			continue
		}
		values++
		_, notNumber := parse.ReadNumber(text, parse.UnknownSeparator)
		if parse.IsTime(text) || notNumber != nil && strings.ContainsFunc(text, unicode.IsLetter) {
			names++
		}
	}
	return mostOf(names, values) || idName.MatchString(c.name)
}

// countRestated returns how many rows of the later file restate one of the earlier, or 0 if they may be further rows.
func (p *reportPair) countRestated(names nameEvidence) int {
	first, last := p.spans()
	pairs, rows := p.pairRows(max(first[0], first[1]), min(last[0], last[1]))
	if !mostOf(int64(len(pairs)), rows) {
		return 0
	}
	const fewPairs = 3 // fewer may be two payments to one payee, on the day that two statements share
	unchanged := p.countUnchanged(pairs)
	if len(pairs) < fewPairs && unchanged == 0 && !p.isDense(first[0], last[0]) {
		return 0
	}
	// Two shops may have reports of the same days. What sets those apart from one shop's two exports is that the days
	// have moved on, or that some figures are the same in both. A number in a name may be the shop's own.
	movedOn := names.series && cmp.Compare(first[0], first[1])*cmp.Compare(last[0], last[1]) > 0 &&
		(names.datedApart || names.versions || !p.areFarApart(pairs))
	differs, agrees := false, names.versions && unchanged >= minSignificant
	for i := range p.table.columns {
		if slices.Contains(p.grain, i) {
			continue
		}
		column := &p.table.columns[i]
		f := column.agreement(pairs)
		distinct, _ := column.countValues(p.rows)
		if f.ids > 0 && !mostOf(f.equal, f.ids) && (column.holdsNames(p.rows) || distinct == [2]int64{1, 1}) {
			return 0 // the rows are about other things
		}
		differs = differs || f.equal < f.ids
		agrees = agrees || f.varies() && f.values > int64(p.labels) && mostOf(f.equal, f.ids) &&
			!f.isDate() && !p.isCalendar(column, pairs)
	}
	if differs && (movedOn || agrees) {
		return len(pairs)
	}
	return 0
}

// countUnchanged counts the pairs that are the same in all columns, and have a figure that no other row has.
func (p *reportPair) countUnchanged(pairs []rowPair) (unchanged int) {
	rows := slices.Concat(p.rows[0], p.rows[1])
	uses := make([][]int, len(p.table.columns)) // by column and code
	for i, column := range p.table.columns {
		uses[i] = make([]int, len(column.values))
		for _, row := range rows {
			uses[i][column.codes[row]]++
		}
	}
	for _, pair := range pairs {
		same, rare := true, false
		for i, column := range p.table.columns {
			code := column.codes[pair[0][0]]
			same = same && code == column.codes[pair[1][0]]
			rare = rare || uses[i][code] == len(pair) && !slices.Contains(p.grain, i)
		}
		if same && rare {
			unchanged++
		}
	}
	return unchanged
}

// areFarApart reports whether the files have unlike figures for many times. A later export changes the figures of the
// last few days at will, but corrects older ones only a little.
func (p *reportPair) areFarApart(pairs []rowPair) bool {
	const correction = 0.1
	times := map[int64]bool{}
	var far, figures int64
	for _, pair := range pairs {
		times[p.timeOf(pair[0][0])] = true
		for i := range p.table.columns {
			was, wasNumber := p.table.columns[i].numberAt(pair[0][0])
			now, nowNumber := p.table.columns[i].numberAt(pair[1][0])
			if !wasNumber || !nowNumber || was == now {
				continue
			}
			figures++
			if math.Abs(now-was) > correction*math.Abs(was) {
				far++
			}
		}
	}
	return len(times) >= minSignificant && mostOf(far, figures) && mostOf(far, int64(len(pairs)))
}

func (c *textColumn) numberAt(row int) (float64, bool) {
	number, err := parse.ReadNumber(c.values[c.codes[row]], parse.UnknownSeparator)
	if err != nil {
		return 0, false
	}
	value, err := strconv.ParseFloat(number.String(), 64)
	return value, err == nil
}

// isCalendar reports whether a column has a part of the rows' times, such as the week, which all reports agree on.
func (p *reportPair) isCalendar(column *textColumn, pairs []rowPair) bool {
	var parts int64
	for _, pair := range pairs {
		t := time.UnixMicro(p.timeOf(pair[0][0])).UTC()
		_, week := t.ISOWeek() // other calendars count from a week earlier or later
		calendar := []int{t.Year(), int(t.Month()), week - 1, week, week + 1, t.YearDay(), t.Day(), t.Hour()}
		value, err := strconv.Atoi(column.values[column.codes[pair[0][0]]])
		if err == nil && slices.Contains(calendar, value) {
			parts++
		}
	}
	return mostOf(parts, int64(len(pairs)))
}

// spans returns the first and the last time of each file.
func (p *reportPair) spans() (first, last [2]int64) {
	byTime := func(a, b int) int { return cmp.Compare(p.timeOf(a), p.timeOf(b)) }
	for file, rows := range p.rows {
		first[file], last[file] = p.timeOf(slices.MinFunc(rows, byTime)), p.timeOf(slices.MaxFunc(rows, byTime))
	}
	return first, last
}

// pairRows returns the rows that have the same key in both files, and how many rows lie between two times in the file
// that has fewer there.
func (p *reportPair) pairRows(from, to int64) (pairs []rowPair, rows int64) {
	byKey := make([]rowPair, p.keys.count)
	var within [2]int64
	for file := range p.rows {
		for _, row := range p.rows[file] {
			if t := p.timeOf(row); from <= t && t <= to {
				within[file]++
				byKey[p.keys.of[row]][file] = []int{row}
			}
		}
	}
	return slices.DeleteFunc(byKey, func(pair rowPair) bool { return pair[0] == nil || pair[1] == nil }), min(within[0], within[1])
}

// isDense reports whether the earlier file has a row for most labels at most steps of time. A list of events has not:
// even if it has one a day, their names vary.
func (p *reportPair) isDense(first, last int64) bool {
	labels := int64(p.labels)
	for i := range p.table.columns {
		if column := &p.table.columns[i]; i != p.grain[0] && column.holdsNames(p.rows) {
			distinct, _ := column.countValues(p.rows)
			labels = max(labels, distinct[0])
		}
	}
	var times []int64
	for _, row := range p.rows[0] {
		times = append(times, p.timeOf(row))
	}
	slices.Sort(times)
	times = slices.Compact(times)
	step := last - first
	for i := 1; i < len(times); i++ {
		step = min(step, times[i]-times[i-1])
	}
	return step > 0 && mostOf(int64(len(times)), (last-first)/step+1) && mostOf(int64(len(p.rows[0])), int64(len(times))*labels)
}
