package bronze

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tarn/pipeline/project"
	"tarn/pipeline/source/parse"
	"tarn/warehouse/duckdb"
)

// A date such as 14032026 or 1773446400 shows in a record only to one who knows its column's format. If the source's
// first date is like that, the files' days are read from bronze.

// formattedDays has the days of some deliveries, as a format reads them. They take the place of Fingerprint.Days.
type formattedDays struct {
	Format string              `json:"format"`
	Days   map[int64]dateRange `json:"days"` // by ID; zero if the format reads none
}

func (l *Ledger) addDays(found formattedDays) {
	for id, days := range found.Days {
		d := l.Delivery(id)
		if days != (dateRange{}) {
			d.Days = days
		}
		d.daysFormat = found.Format
	}
}

var (
	timeType = regexp.MustCompile(`(?i)^(date|timestamp)`)
	// plainFormat matches the formats whose dates firstDate finds and reads.
	plainFormat = regexp.MustCompile(`^(%Y[-/.]%m[-/.]%d|(%d[-/.]%m|%m[-/.]%d)[-/.]%[Yy])`)
)

// formattedDate returns the source's first column of dates or times, if only its format can read them.
func (r *fieldRules) formattedDate() (project.Column, bool) {
	at := slices.IndexFunc(r.source.Columns, func(c project.Column) bool { return timeType.MatchString(c.Type) && c.Expr == "" })
	if at < 0 {
		return project.Column{}, false
	}
	column := r.source.Columns[at]
	return column, column.Format != "" && !plainFormat.MatchString(column.Format)
}

// timeOf returns SQL for the timestamp that a format reads from some text, or NULL. It returns "" if the format is not
// one of times.
func timeOf(text, format string) string {
	if strings.Contains(format, "%") {
		return "try_strptime(" + text + ", " + duckdb.Literal(format) + ")::timestamp"
	}
	unit, counted := parse.CountUnits[format]
	if !counted {
		return ""
	}
	epoch := "1970-01-01"
	if format == "excel" {
		epoch = "1899-12-30"
	}
	return duckdb.SQL("try(timestamp {epoch} + to_microseconds(({text}::double * {nanos} / 1000)::bigint))", duckdb.Fragments{
		"epoch": duckdb.Literal(epoch), "text": text, "nanos": strconv.FormatInt(unit.Nanoseconds(), 10),
	})
}

const daysByDelivery = `
	select _batch_id, min(day), max(day)
	from (select _batch_id, {time}::date - date '1970-01-01' as day from {rows}) where abs(day) < 3_000_000 group by all`

// readFormattedDays finds the days of the files that the format has not yet read: all the new ones, and some old ones.
func (c *overlapCheck) readFormattedDays() error {
	column, formatted := c.fields.formattedDate()
	if !formatted {
		return nil
	}
	found := formattedDays{column.Format, map[int64]dateRange{}}
	byColumn, budget := map[string][]int64{}, int64(maxBackfilledRows)
	for i := range slices.Backward(c.ledger.Deliveries) {
		d := &c.ledger.Deliveries[i]
		fields := c.ledger.Layouts[d.Layout].Fields
		at := slices.IndexFunc(fields, func(f Field) bool { return reads(column, f) })
		if at < 0 || d.daysFormat == column.Format || !c.live[i] || c.deliveries.wholeFile(d.ID) != d.ID {
			continue
		}
		if d.ID < c.recorder.firstNew {
			if budget <= 0 {
				break
			}
			budget -= d.records()
		}
		byColumn[fields[at].Column] = append(byColumn[fields[at].Column], d.ID)
	}
	for name, ids := range byColumn {
		if err := c.readDays(ids, name, found); err != nil {
			return err
		}
	}
	if len(found.Days) > 0 {
		c.recorder.entry.Days = found
		c.ledger.addDays(found)
	}
	return nil
}

// readDays adds to found the days that the files of some deliveries have in a column of bronze.
func (c *overlapCheck) readDays(ids []int64, column string, found formattedDays) error {
	fileOf := map[int64]int64{}
	for _, id := range ids {
		found.Days[id] = dateRange{}
		for _, part := range c.ledger.Parts(id) {
			fileOf[part] = id
		}
	}
	rows, err := c.rows.rowsOf(slices.Sorted(maps.Keys(fileOf)))
	time := timeOf(c.fields.textOf(column), found.Format)
	if err != nil || time == "" {
		return err
	}
	var part, first, last int64
	return c.rows.session.Each(c.rows.ctx, duckdb.SQL(daysByDelivery, duckdb.Fragments{"time": time, "rows": rows}), func() error {
		found.Days[fileOf[part]] = found.Days[fileOf[part]].with(int32(first)).with(int32(last))
		return nil
	}, &part, &first, &last)
}
