package infer

import (
	"fmt"
	"strings"

	"tarn/pipeline/source/decode"
	"tarn/pipeline/source/parse"
)

// fractions finds two numbers that differ only in the zeros after their fractions, as versions 1.1 and 1.10 do.
// Such a column has few values, so only its start is looked at.
type fractions struct {
	places  map[string]int // as written, by a number's value
	sampled int
	collide bool
}

const fractionSamples = 10_000

func (f *fractions) add(whole, fraction string) {
	if needed := strings.TrimRight(fraction, "0"); needed != "" {
		f.sampled++
		f.see(whole+"."+needed, len(fraction))
	}
}

func (f *fractions) settled() bool { return f.collide || f.sampled >= fractionSamples }

func (f *fractions) see(value string, places int) {
	if f.places == nil {
		f.places = map[string]int{}
	}
	if before, seen := f.places[value]; seen {
		f.collide = f.collide || before != places
	} else if len(f.places) < fractionSamples {
		f.places[value] = places
	}
}

func (f *fractions) merge(other *fractions) {
	f.collide = f.collide || other.collide
	for value, places := range other.places {
		f.see(value, places)
	}
}

// chooseSeparator settles how the source reads 1.234 and 1,234. It writes that down unless any file would be read the
// same without it.
func (p *proposer) chooseSeparator() {
	var points, commas bool
	for _, c := range p.columns {
		if c.isNumeric() {
			points, commas = points || c.ambiguous[0] > 0, commas || c.ambiguous[1] > 0
		}
	}
	usual := parse.SeparatorOf(p.found.Delimiter)
	p.separator = p.hints.Separator(usual)
	shown := p.hints&(parse.SawDecimalPoint|parse.SawDecimalComma) != 0
	switch {
	case p.source.DecimalSeparator == ".":
		p.separator = parse.DecimalPoint
	case p.source.DecimalSeparator == "," || p.separator == parse.DecimalComma:
		p.separator, p.source.DecimalSeparator = parse.DecimalComma, ","
	case p.separator == parse.UnknownSeparator || p.separator == parse.LikelyPoint && commas:
	case !shown && (points || commas):
		p.separator, p.source.DecimalSeparator, p.separatorAssumed = parse.DecimalPoint, ".", true
	case usual == parse.UnknownSeparator || usual == parse.LikelyPoint && commas:
		p.source.DecimalSeparator = "."
	}
}

func (p *proposer) number(c *profile, column *Column) {
	name := column.Name
	money := c.has(hasCurrency) || isMoney(name)
	switch {
	case c.has(isCode) || isCodeName(name) && c.scale == 0:
		return
	case !c.has(isNotCompactDate) && hasWord(name, "date", "day", "dt"):
		column.Type = "date"
		return
	case len([]rune(c.Currencies)) > 1:
		p.assume(column, "is text, as its amounts have different currency signs: keep the sign in a column of its own")
		return
	case c.fractions.collide && !money:
		p.assume(column, "is text, as values such as 1.1 and 1.10 would become equal; if they are, make it a decimal")
		return
	case isVersion(name) && c.has(hasFraction): // the next file may have 1.10
		return
	}
	p.noteEpochNumbers(c, column)
	if c.has(hasPercent) {
		column.comments = append(column.comments, "15% is read as 0.15")
	}
	scale := max(c.scale, p.ambiguousScale(c, column))
	if scale > 0 || c.written > 1 || c.has(hasCurrency) || money && c.written > 0 {
		scale = max(scale, c.written)
		if money {
			scale = max(scale, cents)
		}
	}
	switch {
	case scale == 0 && c.has(isWide):
	case scale == 0:
		column.Type = "bigint"
		p.allowForFractions(c, column)
	case c.whole+scale > widestDecimal || c.has(isFloat) && !c.has(exceedsFloat) && !money:
		if c.whole > floatDigits {
			p.assume(column, "is text, as no type of number keeps all of its digits")
			return
		}
		column.Type = "double"
		if c.has(exceedsFloat) {
			p.assume(column, "is a double, as no decimal keeps all of its digits")
		}
	default:
		column.Type = decimalType(c.whole, scale)
	}
}

// allowForFractions widens a column of whole numbers that is likely to get fractions later, and tells the user of one
// that might.
func (p *proposer) allowForFractions(c *profile, column *Column) {
	switch {
	case isIdentifier(column.Name): // programs write whole ids as 17850.0 when some are missing
	case c.has(hasFraction) || isPrice(column.Name):
		column.futureType = decimalType(c.whole, cents)
	case mayHaveFractions(column.Name) && p.found.Format != decode.Debezium: // a database's integers stay whole
		p.addAssumption(column.Name, "is a bigint, as its values are whole; if later ones may have fractions, make it a decimal")
	}
}

const (
	cents         = 2  // decimal places
	floatDigits   = 15 // that a double keeps
	int64Digits   = 18 // digits that fit in 64 bits
	widestDecimal = 38
)

func decimalType(whole, scale int) string {
	const minWhole = 6
	if max(whole, minWhole)+scale > int64Digits {
		return fmt.Sprintf("decimal(%d,%d)", widestDecimal, scale)
	}
	return fmt.Sprintf("decimal(%d,%d)", int64Digits, scale)
}

// ambiguousScale returns the decimal places that a column's numbers such as 1.234 and 1,234 need, and tells the user
// if the data does not show what they mean.
func (p *proposer) ambiguousScale(c *profile, column *Column) int {
	const places = 3
	separator := c.Hints.Separator(p.separator)
	if p.source.DecimalSeparator == "." || p.source.DecimalSeparator == "," && p.found.Format == decode.CSV {
		separator = p.separator
	}
	points, commas := c.ambiguous[0] > 0, c.ambiguous[1] > 0
	switch {
	case separator == parse.UnknownSeparator && (points || commas) || separator == parse.LikelyPoint && commas:
		column.comments = append(column.comments, `fractions or thousands? Set decimal_separator to "." or ","`)
		p.addAssumption(column.Name, "has numbers like 1.234 or 1,234 that could be fractions or thousands, and will be quarantined "+
			"until you add it again with --decimal-separator")
		return places
	case c.Hints&parse.SawDecimalPoint != 0 && c.Hints&parse.SawDecimalComma != 0 && p.source.DecimalSeparator == "":
		p.assume(column, "has some numbers written like 1,234.5 and others like 1.234,5, and each is read as it is written; "+
			"in a text file, those like 1.234.567 will be quarantined, as a spreadsheet may have garbled them")
	case p.separatorAssumed && commas:
		p.assume(column, `has numbers like 1,234, which are read as thousands; if they are fractions, add it again with `+
			`--decimal-separator ,`)
	case p.separatorAssumed && points:
		p.assume(column, `has numbers like 1.234, which are read as fractions; if they are thousands, set `+
			`decimal_separator: ","`)
	}
	if points && separator != parse.DecimalComma || commas && separator == parse.DecimalComma {
		return places
	}
	return 0
}

// noteEpochNumbers points out numbers that read as dates, or have the size and the name of days or seconds since an epoch.
func (p *proposer) noteEpochNumbers(c *profile, column *Column) {
	if p.found.Format == decode.Debezium {
		p.noteEventTimes(c, column)
		return
	}
	if !c.has(isNotCompactDate) && !isIdentifier(column.Name) {
		p.assume(column, "is read as numbers, though they look like dates; if they are, make its type date")
		return
	}
	unit := map[int]string{5: "excel", 10: "epoch_s", 13: "epoch_ms", 16: "epoch_us"}[c.whole]
	if c.hours == c.numbers {
		unit = `"%Y%m%d%H"`
	}
	if unit != "" && hasWord(column.Name, "date", "day", "at", "time", "timestamp", "ts") {
		p.assume(column, "is read as numbers; if they are dates or times, make it a timestamp with format: %s", unit)
	}
}

// widenTypes makes decimals of the columns that are whole so far, but whose next values may well not be.
func (p *Proposal) widenTypes() {
	for i, c := range p.Columns {
		if c.futureType != "" {
			p.Columns[i].Type = c.futureType
		}
	}
}
