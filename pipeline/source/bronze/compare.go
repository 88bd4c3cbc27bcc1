package bronze

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"tarn/format"
	"tarn/pipeline/project"
	"tarn/pipeline/source/parse"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
)

// A sharedRows describes the rows that two files have in common.
type sharedRows struct {
	rows      int64 // in both
	shortRows int64 // in the shorter
	longRows  int64
	// unique counts the shared rows that each file has exactly once. A row that repeats within a file is no evidence.
	unique       int64
	starts       bool // the longer starts with the shorter
	chained      bool // one ends with the rows that the other starts with
	agreeOnDates bool
	// agreeOnPeriods never drops a file, as agreeOnDates may: a year may be that of a model or a birth.
	agreeOnPeriods bool
	filtered       bool // on the dates that both cover, one has only rows of the other
	dated          bool // the rows that they share have dates
	readsNames     bool // silver takes something from the names of files
	nameEvidence
}

// A nameEvidence is what the names of two files say of them.
type nameEvidence struct {
	datedApart bool // they have different dates
	periods    bool // those are two days or two months, not a day and a month
	versions   bool // one is named after the other, as sales_v2.csv is after sales.csv beside it
	series     bool // they are versions, or differ only in their dates, counters and random ids
	parts      bool // they are parts that two jobs wrote, as Spark does, spreading the rows over them anew
}

func compareNames(a, b string) nameEvidence {
	names := ReadNames(a, b)
	x, y := names.parsed[a].dates, names.parsed[b].dates
	apart := x != y && x != [2]int{} && y != [2]int{}
	isDay := func(dates [2]int) bool { return max(dates[0], dates[1])%100 > 0 }
	yearless := !apart && names.Relate(a, b) == Unclear                        // as Jan.csv and Feb.csv are
	redownloaded := slices.Equal(names.parsed[a].words, names.parsed[b].words) // as sales (1).csv and sales (2).csv are
	versions := path.Dir(a) == path.Dir(b) && (isNamedAfter(a, b) || isNamedAfter(b, a) || redownloaded)
	return nameEvidence{
		datedApart: apart || yearless, periods: apart && isDay(x) == isDay(y) || yearless,
		versions: versions, series: versions || slices.Equal(names.parsed[a].stem(), names.parsed[b].stem()),
		parts: areOfTwoJobs(a, b),
	}
}

type matchKind int

const (
	unrelatedRows  matchKind = iota // both files reach silver
	partialOverlap                  // the source must say what to do
	duplicateRows                   // the shorter file does not reach silver
)

const (
	// Two files agree if this percentage of their rows is the same. A few may have changed, as pending payments do.
	agreeingPercent = 60
	// This many unique rows do not all match by chance.
	minSignificant = 10
)

func mostOf(part, whole int64) bool { return part > 0 && 100*part >= agreeingPercent*whole }

func (s sharedRows) kind() matchKind {
	contained := s.rows == s.shortRows && s.rows > 1
	again := contained && (s.starts || s.agreeOnDates || s.isSignificant())
	// If only the file's name dates a row, the same row may rightly come again, as a monthly fee does.
	mayRecur := s.periods && (!s.dated || s.readsNames)
	switch {
	case again && !mayRecur:
		return duplicateRows
	case again || s.agreeOnDates || s.agreeOnPeriods,
		(s.chained || s.filtered || s.parts || s.revised()) && s.isSignificant(),
		contained && s.mostlyUnique() && !s.datedApart:
		return partialOverlap
	}
	return unrelatedRows
}

func (s sharedRows) mostlyUnique() bool  { return mostOf(s.unique, s.rows) }
func (s sharedRows) isSignificant() bool { return s.mostlyUnique() && s.unique >= minSignificant }

// revised reports whether one file seems to be the other with some rows corrected.
func (s sharedRows) revised() bool {
	// A date in a name may be that of a dump of the whole table, which grows. It dates the rows only if silver reads it.
	if !s.dated && !s.readsNames {
		return mostOf(s.rows, s.longRows) || mostOf(s.rows, s.shortRows) && (s.series || s.datedApart)
	}
	return mostOf(s.rows, s.longRows) && (s.dated || s.versions) && !s.datedApart
}

// A rowComparer queries the staged rows of bronze to compare deliveries.
type rowComparer struct {
	ctx     context.Context
	session *engine.Session
	source  *project.Source
	ledger  *Ledger
	fields  *fieldRules
	tx      *format.Transaction
	staged  *format.Snapshot // of tx; nil until a query needs it
	cuts    map[int64]Cut
}

// rowsOf returns a subquery for the well-formed rows of some deliveries. It may leave out those that a lookup does not find.
func (c *rowComparer) rowsOf(ids []int64, lookups ...engine.Lookup) (_ string, err error) {
	if c.staged == nil {
		if c.staged, err = c.tx.Staged(c.ctx); err != nil {
			return "", err
		}
	}
	var numbers []string
	conditions := []string{ErrorColumn + " is null"}
	for _, id := range ids {
		numbers = append(numbers, strconv.FormatInt(id, 10))
		if cut, ok := c.cuts[id]; ok {
			conditions = append(conditions, fmt.Sprintf("not (_batch_id = %d and _row >= %d)", id, cut.From))
		}
	}
	keep := c.staged.Matcher(format.Condition{Column: BatchColumn, Op: format.In, Values: numbers})
	scan, err := c.session.Scanner.Scan(c.ctx, c.staged, engine.ScanOptions{Keep: keep, Lookups: lookups, Seldom: true})
	conditions = append(conditions, "_batch_id in ("+strings.Join(numbers, ", ")+")")
	return "(from (" + scan + ") where " + strings.Join(conditions, " and ") + ")", err
}

// classify compares two files in all their columns. If they seem unrelated, it compares only the columns that silver
// uses. The unused ones may be all that tells two rows apart, so a match there stops the run, and never drops a row.
func (c *rowComparer) classify(short, long *Delivery) (sharedRows, matchKind, error) {
	columns := c.ledger.columnsOf(short)
	shared, err := c.compare(short, long, columns)
	used := c.fields.usedOf([]int64{short.ID, long.ID}, columns)
	if err != nil || shared.kind() != unrelatedRows || len(used) == len(columns) || !short.Days.overlaps(long.Days) {
		return shared, shared.kind(), err
	}
	shared, err = c.compare(short, long, used)
	if shared.agreeOnDates && shared.isSignificant() {
		return shared, partialOverlap, err
	}
	return shared, unrelatedRows, err
}

// distinctRows has each distinct row of two files, with how often each has it, and in which places.
const distinctRows = `
	select {columns}, count(*) filter (__tarn_short) as in_short, count(*) filter (not __tarn_short) as in_long,
		list_sort(list(__tarn_place) filter (__tarn_short)) as short_places,
		list_sort(list(__tarn_place) filter (not __tarn_short)) as long_places
	from (
		select *, _batch_id in ({short}) as __tarn_short,
			row_number() over (partition by __tarn_short order by _batch_id, _row) as __tarn_place
		from {rows})
	group by all`

const sharedTotals = `
	select coalesce(sum(least(in_short, in_long)), 0)::bigint as shared, coalesce(sum(in_short), 0)::bigint,
		count(*) filter (in_short = 1 and in_long = 1),
		count(*) filter (in_short > 0 and short_places is distinct from long_places[:in_short]) = 0,
		coalesce(sum(in_short) - shared = min(short_places[1] - long_places[1]) or
			sum(in_long) - shared = min(long_places[1] - short_places[1]), false)
	from {distinct}`

// compare finds what the files of two deliveries share, in some columns of the shorter.
func (c *rowComparer) compare(short, long *Delivery, names []string) (s sharedRows, err error) {
	s.nameEvidence, s.longRows = compareNames(short.Name, long.Name), long.records()
	s.readsNames = c.fields.readsNames()
	parts := c.ledger.Parts(short.ID)
	ids := slices.Concat(parts, c.ledger.Parts(long.ID))
	rows, err := c.rowsOf(ids)
	if err != nil || len(names) == 0 {
		return s, err
	}
	columns, err := c.valuesOf(names, ids, true)
	if err != nil {
		return s, err
	}
	for i, name := range names {
		if short.records() > smallRows && short.Layout == long.Layout && short.fuzzyKey() != long.fuzzyKey() {
			columns[i] = c.fields.textOf(name) // they were seen to share a record, written the same
		}
		columns[i] += " as c" + strconv.Itoa(i)
	}
	distinct, _, err := c.session.Materialize(c.ctx, duckdb.SQL(distinctRows, duckdb.Fragments{
		"columns": strings.Join(columns, ", "), "rows": rows,
		"short": duckdb.Join(parts, ", ", func(id int64) string { return strconv.FormatInt(id, 10) }),
	}))
	if err != nil {
		return s, err
	}
	defer c.session.Exec(c.ctx, "drop table "+distinct) //nolint:errcheck // it ends with the session anyway
	err = c.session.Row(c.ctx, duckdb.SQL(sharedTotals, duckdb.Fragments{"distinct": distinct}),
		&s.rows, &s.shortRows, &s.unique, &s.starts, &s.chained)
	if err != nil || s.rows == 0 {
		return s, err
	}
	dates, err := c.dateColumns(distinct, short, long, names)
	s.dated = slices.ContainsFunc(dates, func(d dateColumn) bool { return !d.periods })
	for _, column := range dates {
		if err == nil && !s.agreeOnDates {
			err = c.compareDates(&s, distinct, column)
		}
	}
	return s, err
}

// A dateColumn is a column of distinctRows that holds dates or times.
type dateColumn struct {
	text    string // SQL
	order   parse.DateOrder
	periods bool // it holds years, or parts of years that are longer than a day
}

func (d dateColumn) read(text string) (int64, bool) {
	if d.periods {
		return readPeriod(text)
	}
	t, err := parse.ReadTime(text, d.order)
	return t.UnixMicro(), err == nil
}

// dateColumns returns the columns in which a row that both files have holds a date or a period.
func (c *rowComparer) dateColumns(distinct string, short, long *Delivery, names []string) ([]dateColumn, error) {
	fields := c.ledger.Layouts[short.Layout].Fields
	hints := c.ledger.PoolHints([]int64{short.ID, long.ID})[short.Layout]
	columns := make([]dateColumn, len(names))
	texts, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i, name := range names {
		at := slices.IndexFunc(fields, func(f Field) bool { return f.Column == name })
		columns[i] = dateColumn{text: c.fields.unformatted("c"+strconv.Itoa(i), name), order: hints.Of(at).DateOrder()}
		targets[i] = &texts[i]
	}
	values := duckdb.Join(columns, ", ", func(d dateColumn) string { return "max(" + d.text + ")" })
	err := c.session.Row(c.ctx, "select "+values+" from "+distinct+" where in_short > 0 and in_long > 0", targets...)
	var dates []dateColumn
	for i, column := range columns {
		if _, ok := column.read(texts[i].String); ok {
			dates = append(dates, column)
		} else if _, ok := readPeriod(texts[i].String); ok {
			dates = append(dates, dateColumn{text: column.text, periods: true})
		} else if column.order == parse.UnknownOrder { // no day is past the 12th, so either order may be right
			for _, column.order = range []parse.DateOrder{parse.DayFirst, parse.MonthFirst} {
				if _, ok := column.read(texts[i].String); ok {
					dates = append(dates, column)
				}
			}
		}
	}
	return dates, err
}

// rowsByDate does not count a row as shared if each file has it many times, but not equally many.
const rowsByDate = `
	select {date} as date, sum(in_short)::bigint, sum(in_long)::bigint,
		sum(if(in_short = in_long or least(in_short, in_long) = 1, least(in_short, in_long), 0))::bigint,
		coalesce(sum(greatest(in_short, in_long)) filter (greatest(in_short, in_long) > 1), 0)::bigint
	from {distinct} where date is not null group by date`

// isByChance reports whether a day has so many repeated rows that the few shared ones may be a coincidence.
func isByChance(shared, repeats, rows int64) bool {
	const plausible = 0.05
	return repeats >= minSignificant && math.Pow(float64(repeats)/float64(rows), float64(shared)) > plausible
}

// compareDates notes whether two files have the same rows over the span of dates that both cover.
func (c *rowComparer) compareDates(s *sharedRows, distinct string, column dateColumn) error {
	type day struct {
		time   int64
		rows   [2]int64 // of each file
		shared int64
		common int64 // rows that come more than once in a file
	}
	var days []day
	var text string
	var d day
	unread := false
	first, last := [2]int64{math.MaxInt64, math.MaxInt64}, [2]int64{math.MinInt64, math.MinInt64}
	err := c.session.Each(c.ctx, duckdb.SQL(rowsByDate, duckdb.Fragments{"date": column.text, "distinct": distinct}),
		func() error {
			var ok bool
			if d.time, ok = column.read(text); !ok {
				unread = unread || text != ""
				return nil
			}
			days = append(days, d)
			for file, rows := range d.rows {
				if rows > 0 {
					first[file], last[file] = min(first[file], d.time), max(last[file], d.time)
				}
			}
			return nil
		}, &text, &d.rows[0], &d.rows[1], &d.shared, &d.common)
	from, to := max(first[0], first[1]), min(last[0], last[1])
	if first[0] == last[0] && first[1] == last[1] { // the date tells no row of either from another
		return err
	}
	if column.periods && (unread || !s.mostlyUnique()) { // such as prices, some of which look like years
		return err
	}
	var shared, rows int64
	var own [2]int64
	for _, d := range days {
		byChance := isByChance(d.shared, d.common, max(d.rows[0], d.rows[1]))
		switch {
		case d.time < from || d.time > to:
			continue
		case (d.time == from || d.time == to) && !byChance: // an export may start or end within a day
			rows += min(d.rows[0], d.rows[1])
		default:
			rows += max(d.rows[0], d.rows[1])
		}
		shared, own = shared+d.shared, [2]int64{own[0] + d.rows[0], own[1] + d.rows[1]}
	}
	if column.periods {
		s.agreeOnPeriods = s.agreeOnPeriods || mostOf(shared, rows) && s.shortRows+s.longRows >= minSignificant
	} else {
		s.agreeOnDates = mostOf(shared, rows)
	}
	s.filtered = s.filtered || shared >= minSignificant && shared == min(own[0], own[1])
	return err
}
