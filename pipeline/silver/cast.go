package silver

import (
	"cmp"
	"strings"
	"time"

	"tarn/format"
	"tarn/pipeline/spelling"
	"tarn/warehouse/engine"
)

// cast is the SQL that gives a column its value from text.
//
// DuckDB's own casts are fast but round, truncate and guess. So a cast is first tried, and kept if a cheap test shows
// that the text was in the one spelling that DuckDB reads exactly. Only other text goes to Go, to be respelt.
type cast struct {
	attempt string // over {text}
	value   string // over {text} and {attempt}
}

// The cheap tests. A decimal prints with all its places, so text that is a prefix of that has lost none.
const (
	plainInteger   = `{attempt}::varchar = {text}`
	pandasInteger  = `{attempt}::varchar || '.0' = {text}`
	plainDecimal   = `starts_with({attempt}::varchar, {digits})`
	plainDouble    = `abs({attempt}) < 1e15 and not contains({text}, '_')`
	plainDate      = `{text} like '____-__-__' and {attempt} >= date '1000-01-01'`
	plainTimestamp = `{text} like '____-__-_____:__:__' and {attempt} >= timestamp '1000-01-01'`
	zuluTimestamp  = `{text} like '____-__-_____:__:__Z' and {attempt} >= timestamp '1000-01-01'`
	zonedTimestamp = `regexp_full_match({text}, '` + isoTimestamp + `(?:Z|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)')`
	fineTimestamp  = `regexp_full_match({text}, '` + isoTimestamp + `')`
	isoTimestamp   = `[1-9]\d{3}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,6}0*)?`
	plainFormatted = `{attempt} >= timestamp '1000-01-01'` // strptime's %Y also takes two digits
)

// cleanText makes text from a spreadsheet or a hand-made file equal to what looks the same. Most text needs no change.
const cleanText = `
	case when {text} < '!' or suffix({text}, ' ') or strlen({text}) <> length({text})
		then nullif(nfc_normalize(trim({text})), '') else {text} end`

// castOf returns the cast of a column's text in a style. tidy is set for the formats that people edit by hand.
func castOf(c *column, s style, tidy, keepEmpty bool) cast {
	attempt := "try_cast({text} as " + c.sqlType + ")"
	switch c.kind {
	case asText:
		if tidy && !c.Verbatim {
			return cast{value: cleanText}
		} else if keepEmpty || c.Verbatim && !tidy {
			return cast{value: "{text}"}
		}
		return cast{value: "nullif({text}, '')"}
	case asExact, asOrdinal, asFloat:
		return numberCast(c, s)
	case asBoolean:
		return guarded(attempt, c.sqlType, s, "{text} in ('true', 'false', 'True', 'False', 'TRUE', 'FALSE', '1', '0')")
	case asOp:
		return guarded("{text} in ('D', 'd', 'delete')", c.sqlType, s,
			"{text} in ('I', 'U', 'c', 'u', 'r', 'insert', 'update') or {attempt}")
	case asBinary:
		if s.debezium {
			return cast{value: "try(from_base64({text}))"}
		}
		return cast{value: "encode(nullif({text}, ''))"}
	case asOther:
		return otherCast(c)
	}
	return timeCast(c, s)
}

// guarded keeps an attempt that passes any of the tests, and otherwise casts the respelt text.
func guarded(attempt, sqlType string, s style, tests ...string) cast {
	branches := make([]string, len(tests))
	for i, test := range tests {
		branches[i] = test + " then {attempt}"
	}
	return cast{attempt, firstOf(branches, respelt("{text}", sqlType, s))}
}

// firstOf is a CASE of branches, which goes the slow way for any other text.
func firstOf(branches []string, slow string) string {
	return "case when " + strings.Join(append(branches, "{text} is not null then "+slow), " when ") + " end"
}

func respelt(text, sqlType string, s style) string {
	return "try_cast(" + respellFunction + "(" + text + ", " + engine.Literal(s.String()) + ") as " + sqlType + ")"
}

func numberCast(c *column, s style) cast {
	if c.stored.IsInteger() {
		return guarded("try_cast({text} as "+c.sqlType+")", c.sqlType, s, plainInteger, pandasInteger)
	}
	if s.unit == allUnscaled {
		return cast{value: respelt("{text}", c.sqlType, s)}
	}
	digits := "{text}"
	switch s.separator {
	case spelling.DecimalComma:
		digits = "case when not contains({text}, '.') then replace({text}, ',', '.') end"
	case spelling.UnknownSeparator:
		digits = "case when {text} not like '%.___' then {text} end"
	}
	attempt, test := "try_cast("+digits+" as "+c.sqlType+")", engine.SQL(plainDecimal, engine.Holes{"digits": digits})
	switch {
	case c.kind == asOrdinal: // wide decimals are slow to parse
		attempt, test = "try_cast({text} as bigint)", plainInteger
	case c.stored.Kind == format.Double:
		test = plainDouble
	}
	return guarded(attempt, c.sqlType, s, test)
}

// timeCast lets DuckDB read ISO 8601 and the column's own format, and move between zones.
func timeCast(c *column, s style) cast {
	attempt, text := "try_cast({text} as timestamp)", "{text}"
	formatted := strings.Contains(c.Format, "%")
	if formatted {
		attempt = "try_strptime({text}, " + engine.Literal(c.Format) + ")"
		text = "case when " + plainFormatted + " then {attempt}::varchar else {text} end"
	}
	var branches []string
	switch {
	case strings.Contains(strings.ToLower(c.Format), "%z") || strings.Contains(c.Format, "%n"):
		attempt, text = attempt+"::varchar", "coalesce({attempt}, {text})" // it is not a plain timestamp
	case formatted && c.kind == asDate:
		branches = []string{plainFormatted + " and {attempt}::date = {attempt} then {attempt}::date"}
	case formatted:
		branches = []string{plainFormatted + " then " + s.fromWall("{attempt}")}
	case c.kind == asDate:
		attempt, branches = "try_cast({text} as date)", []string{plainDate + " then {attempt}"}
	default:
		wall, instant := s.fromWall("{attempt}"), s.fromInstant("try_cast({text} as timestamptz)")
		branches = []string{
			plainTimestamp + " then " + wall, zuluTimestamp + " then " + instant,
			zonedTimestamp + " then " + instant, fineTimestamp + " then " + wall,
		}
	}
	slow := respelt(text, "TIMESTAMP", s)
	switch c.kind {
	case asDate:
		slow = respelt(text, "DATE", s)
	case asInstant:
		slow = fromUTC(slow)
	}
	return cast{attempt, firstOf(branches, slow)}
}

// fromUTC is many times quicker than naming the zone.
func fromUTC(wall string) string { return "make_timestamptz(epoch_us(" + wall + "))" }

func inZone(zone *time.Location, moment string) string {
	return "timezone(" + engine.Literal(zone.String()) + ", " + moment + ")"
}

// fromWall turns a time in the source's zone into the column's kind of time.
func (s style) fromWall(wall string) string {
	switch {
	case s.kind == asTimestamp && s.from == s.to:
		return wall
	case s.from == time.UTC:
		return s.fromInstant(fromUTC(wall))
	}
	return s.fromInstant(inZone(s.from, wall))
}

func (s style) fromInstant(instant string) string {
	switch {
	case s.kind == asInstant:
		return instant
	case s.to == time.UTC:
		return "make_timestamp(epoch_us(" + instant + "))"
	}
	return inZone(s.to, instant)
}

// otherCast leaves the cast to DuckDB. For a nested type, it checks that no number inside was rounded.
func otherCast(c *column) cast {
	if c.sqlType == "TIME" { // a cast to it would drop a date or an offset
		const clock = `regexp_full_match(trim({text}), '\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?')`
		return cast{value: "case when " + clock + " then try_cast({text} as time)::varchar end"}
	} else if !c.stored.Nested() {
		return cast{value: "try_cast(nullif(trim({text}), '') as " + c.sqlType + ")::varchar"}
	}
	stored, wide := engine.SQLType(c.stored), engine.SQLType(widened(c.stored))
	return cast{
		attempt: "try({text}::json::" + c.sqlType + "::" + stored + ")",
		value:   "case when {attempt}::" + wide + " is not distinct from try({text}::json::" + wide + ") then {attempt} end",
	}
}

// widened returns a type with doubles in place of its exact numbers.
func widened(t format.Type) format.Type {
	switch {
	case t.IsInteger() || t.Kind == format.Decimal:
		return format.Type{Kind: format.Double}
	case t.Kind == format.Array:
		t.Element = new(widened(*t.Element))
	case t.Kind == format.Map:
		t.Value = new(widened(*t.Value))
	case t.Kind == format.Struct:
		fields := make([]format.Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i], fields[i].Type = f, widened(f.Type)
		}
		t.Fields = fields
	}
	return t
}

// baseStyle returns what the source's file says of a column's style.
func (d *definition) baseStyle(c *column) style {
	s := style{kind: c.kind, scale: c.stored.Scale, sent: sentScale(c.Format), unit: "-", debezium: d.source.IsDebezium()}
	s.to = d.location
	s.from, _ = spelling.LoadZone(cmp.Or(d.source.Timezone, d.location.String())) // loading the project has checked it
	day, month := strings.Index(c.Format, "d"), strings.Index(c.Format, "m")
	switch _, counted := spelling.CountUnits[c.Format]; {
	case counted:
		s.unit = c.Format
	case c.kind == asFloat:
		s.scale = map[format.Kind]int{format.Float: 32, format.Double: 64}[c.stored.Kind]
	case day < 0 || month < 0 || strings.HasPrefix(strings.ToLower(c.Format), "%y"):
	case day < month:
		s.order = spelling.DayFirst
	default:
		s.order = spelling.MonthFirst
	}
	return s
}
