package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/decode"
	"tarn/pipeline/project"
	"tarn/pipeline/spelling"
	"tarn/warehouse/engine"
)

// proposer turns what is known of a set of files into a source.
type proposer struct {
	*fileSet
	*Proposal
	separator spelling.Separator
	hints     spelling.Hints // of all the columns of numbers and dates
}

func (f *fileSet) propose(given *project.Source) *Proposal {
	p := proposer{fileSet: f, Proposal: &Proposal{Name: sourceName(f.files), Files: f.files, Rows: f.rows, source: *given}}
	p.source.Records, p.source.Header = f.found.Records, !f.found.NoHeader
	p.source.NullValues = slices.Clone(given.NullValues)
	if !f.implied {
		p.source.Format = string(f.found.Format)
	}
	p.chooseConventions()
	profiles := f.leaves()
	for i, name := range columnNames(profiles) {
		p.Columns = append(p.Columns, p.column(profiles[i], name))
	}
	p.chooseKey(profiles)
	if f.found.NoHeader && given.Header {
		p.notef("the first row looks like data, so the columns have numbers for names; give each its own, with `from:`")
	}
	p.source.ShortRows, p.source.Escape = f.found.ShortRows, f.found.Escape
	if f.found.ShortRows && !given.ShortRows {
		p.notef("some rows have fewer fields than the header, so short_rows takes the last ones for empty")
	}
	if f.found.Escape != given.Escape {
		p.notef(`the text has \" or \N, so escape reads each backslash as an escape`)
	}
	if lines := f.notData.String(); lines != "" {
		p.notef("%s", lines)
	}
	if f.faulty > 0 {
		p.notef("%d of the rows cannot be read, and will be quarantined (%s)", f.faulty, f.fault)
	}
	return p.Proposal
}

func (p *proposer) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// leaves returns the columns less the JSON objects that their own values stand for. An object with very many keys is
// a map rather than a record, and stays whole.
func (f *fileSet) leaves() []*profile {
	const mostKeys = 64
	keys, whole := map[string]int{}, map[string]bool{}
	for _, c := range f.columns {
		keys[c.Parent]++
	}
	return slices.DeleteFunc(slices.Clone(f.columns), func(c *profile) bool {
		if c.Parent != "" && whole[c.Parent] {
			whole[c.Name] = true
			return true
		}
		whole[c.Name] = c.Name == "" || keys[c.Name] == 0 || keys[c.Name] > mostKeys || c.objects < c.filled()
		return !whole[c.Name]
	})
}

// isNumeric is false of IP addresses, which would pass for numbers with points between their thousands.
func (t *tally) isNumeric() bool {
	return t.numbers > t.addresses && t.numbers+t.errors == t.filled()
}

func (t *tally) isTime() bool { return t.times > 0 && t.times+t.errors == t.filled() }

// chooseConventions settles what holds for the whole source, so that a later file with less to go by is read the same.
func (p *proposer) chooseConventions() {
	for _, c := range p.columns {
		if c.isNumeric() || c.isTime() {
			p.hints |= c.Hints
		}
		for _, marker := range c.markers {
			isCertain := marker == "NULL" || marker == `\N` || marker == "null" && (c.isNumeric() || c.isTime())
			if isCertain && p.found.Format != decode.Debezium && !slices.Contains(p.source.NullValues, marker) {
				p.source.NullValues = append(p.source.NullValues, marker)
			}
		}
	}
	usual := spelling.SeparatorOf(p.found.Delimiter)
	p.separator = p.hints.Separator(usual)
	if given := p.source.DecimalSeparator; given != "" {
		p.separator = map[string]spelling.Separator{".": spelling.DecimalPoint, ",": spelling.DecimalComma}[given]
	} else if p.separator == spelling.DecimalComma {
		p.source.DecimalSeparator = ","
	} else if p.separator == spelling.DecimalPoint && usual == spelling.UnknownSeparator {
		p.source.DecimalSeparator = "."
	}
}

const likelyPersonal = "likely personal: true keeps it out of gold"

func (p *proposer) column(c *profile, name string) Column {
	column := Column{Name: name, Type: cmp.Or(c.Type, "varchar")}
	if c.hasTwin || spelling.Fold(name) != c.fold || c.Parent != "" {
		column.From = c.Name
	}
	// Writers of JSON often leave out a key whose value is null.
	column.Optional = c.files < len(p.files) || p.isJSON() && p.found.Format != decode.Debezium &&
		c.filled() < p.rows-p.faulty
	column.contacts = cmp.Or(c.contactsShown(name), c.sample.contactsShown(name))
	switch {
	case c.Type != "":
	case column.contacts != "" && c.objects+c.arrays < c.filled(): // as a number, a phone's would lose its +
	case c.isNumeric():
		p.number(c, &column)
	case c.isTime():
		p.moment(c, &column)
	case c.truths > 0 && c.truths == c.filled() && (c.has(saidTrueOrFalse) || c.has(saidYes) && c.has(saidNo)):
		column.Type = "boolean"
	case p.isJSON() && c.filled() > 0 && c.objects+c.arrays == c.filled():
		column.Type = "json"
	default:
		p.explainText(c, &column)
	}
	if column.Type != "varchar" && c.Type == "" {
		column.NullValues = slices.DeleteFunc(slices.Clone(c.markers), func(m string) bool {
			return slices.Contains(p.source.NullValues, m)
		})
		if c.errors > 0 {
			p.notef("%s: %d of its values are errors or infinite, and will be quarantined", name, c.errors)
		}
	}
	if column.contacts != "" {
		column.comments = append(column.comments, "it holds "+column.contacts+"; false lets it into gold")
		p.notef("%s holds %s, so it has `pii: true`, which keeps it out of gold", name, column.contacts)
	} else if looksPersonal(name) || c.contacts.emails+c.sample.contacts.emails > 0 {
		column.personal = true
		column.comments = append(column.comments, likelyPersonal)
	}
	return column
}

// explainText says why a column that is mostly numbers or dates is text. Its other values may be mistakes, but may as
// well be like the C of a cancelled invoice, so none is given up.
func (p *proposer) explainText(c *profile, column *Column) {
	kind, most := "numbers", c.numbers
	if c.times > c.numbers {
		kind, most = "dates", c.times
	}
	if most >= 3*c.texts && c.texts > 0 && !c.has(isCode) && !isIdentifier(column.Name) && !isCodeName(column.Name) {
		reason := fmt.Sprintf("text, as not all of its values are %s (see row %d)", kind, c.firstText)
		column.comments = append(column.comments, reason)
		p.notef("%s is %s", column.Name, reason)
	}
}

func (p *proposer) number(c *profile, column *Column) {
	if c.has(isCode) || isCodeName(column.Name) && c.scale == 0 {
		return
	}
	if !c.has(isNotCompactDate) && hasWord(column.Name, "date", "day", "dt") {
		column.Type = "date"
		return
	}
	whole, scale, money := max(c.whole, 6), c.scale, c.has(hasCurrency) || isMoney(column.Name)
	separator := c.Hints.Separator(p.separator)
	if p.source.DecimalSeparator == "," && p.found.Format == decode.CSV {
		separator = spelling.DecimalComma
	}
	points, commas := c.doubtful[0] > 0, c.doubtful[1] > 0
	ambiguous := separator == spelling.UnknownSeparator && points || commas &&
		(separator == spelling.UnknownSeparator || separator == spelling.LikelyPoint)
	if ambiguous || points && separator != spelling.DecimalComma || commas && separator == spelling.DecimalComma {
		scale = max(scale, 3)
	}
	if ambiguous {
		column.comments = append(column.comments, `fractions or thousands? Set decimal_separator to "." or ","`)
		p.notef(`%s has numbers like 1.234 or 1,234 that could be fractions or thousands: set decimal_separator`, column.Name)
	}
	unit := map[int]string{5: "excel", 10: "epoch_s", 13: "epoch_ms", 16: "epoch_us"}[c.whole]
	if unit != "" && hasWord(column.Name, "date", "day", "at", "time", "timestamp", "ts") {
		advice := "if these numbers are dates or times, make it a timestamp with format: " + unit
		column.comments = append(column.comments, advice)
		p.notef("%s: %s", column.Name, advice)
	}
	if c.has(hasPercent) {
		column.comments = append(column.comments, "15% is read as 0.15")
	}
	if scale > 0 || c.written > 1 || c.has(hasCurrency) || money && c.written > 0 {
		if scale = max(scale, c.written); money {
			scale = max(scale, 2)
		}
	}
	switch {
	case scale == 0 && c.has(isWide):
	case scale == 0:
		column.Type = "bigint"
	case whole+scale > 38 || c.has(isFloat) && !money:
		if column.Type = "double"; c.whole > 15 {
			column.Type = "varchar"
		}
	case whole+scale > 18:
		column.Type = fmt.Sprintf("decimal(38,%d)", scale)
	default:
		column.Type = fmt.Sprintf("decimal(18,%d)", scale)
	}
}

func (p *proposer) moment(c *profile, column *Column) {
	switch {
	case c.has(hasZone):
		column.Type = "timestamptz"
	case c.has(hasClock):
		column.Type = "timestamp"
	default:
		column.Type = "date"
	}
	if c.has(hasNanos) {
		column.Expr = fmt.Sprintf(`regexp_replace(%s, '(\.\d{6})\d+', '\1')`, engine.Ident(column.Name))
		column.comments = append(column.comments, "a timestamp keeps microseconds")
	}
	if c.layout == "" {
		return
	}
	monthFirst := strings.NewReplacer("%d", "%m", "%m", "%d").Replace(c.layout)
	switch order := cmp.Or(c.Hints&(spelling.SawDayFirst|spelling.SawMonthFirst), p.hints).DateOrder(); {
	case order == spelling.DayFirst:
		column.Format = c.layout
	case order == spelling.MonthFirst:
		column.Format = monthFirst
	case c.unordered > 0:
		choice := fmt.Sprintf("format: %q or format: %q", c.layout, monthFirst)
		column.comments = append(column.comments, "day or month first? Add "+choice)
		p.notef("%s has dates that could have the day or the month first: add %s", column.Name, choice)
	}
}

func (p *proposer) chooseKey(profiles []*profile) {
	if p.found.Format == decode.Debezium {
		p.chooseEventKey()
		return
	}
	sound := p.rows - p.faulty
	complete := func(i int) bool { return profiles[i].filled() == sound && sound > 1 }
	for i, column := range p.Columns {
		if complete(i) && !profiles[i].distinct.repeated && isIdentifier(column.Name) {
			p.Proposal.key = []string{column.Name}
			return
		}
	}
	if len(profiles) > 1 && profiles[0] == p.columns[0] && profiles[1] == p.columns[1] && complete(0) && complete(1) &&
		!p.pairs.repeated && isIdentifier(p.Columns[0].Name) && isIdentifier(p.Columns[1].Name) {
		p.Proposal.key = []string{p.Columns[0].Name, p.Columns[1].Name}
	}
}

// chooseEventKey names the key that Debezium's events cannot do without.
func (p *proposer) chooseEventKey() {
	named := func(name string) int {
		return slices.IndexFunc(p.Columns, func(c Column) bool { return spelling.Fold(c.Name) == spelling.Fold(name) })
	}
	for _, name := range p.fileSet.key {
		if at := named(name); at >= 0 {
			p.Proposal.key = append(p.Proposal.key, p.Columns[at].Name)
		}
	}
	if len(p.Proposal.key) == 0 && named("id") >= 0 {
		p.Proposal.key = []string{p.Columns[named("id")].Name}
	} else if len(p.Proposal.key) == 0 {
		p.notef("the events do not say which columns are the table's primary key: add `key:`")
	}
}

func typeName(t format.Type) string {
	if t.Kind == format.Timestamp {
		return "timestamptz"
	} else if t.Nested() {
		return engine.SQLType(t)
	}
	return strings.ToLower(engine.SQLType(t))
}

// widerType holds the values of two types that files declare for one column.
func widerType(a, b string) string {
	integers := []string{"tinyint", "smallint", "integer", "bigint"}
	numbers := append(slices.Clone(integers), "float", "double")
	switch {
	case slices.Contains(integers, a) && slices.Contains(integers, b):
		return "bigint"
	case slices.Contains(numbers, a) && slices.Contains(numbers, b):
		return "double"
	case a == "" || b == "":
		return "" // some files do not say, so the values decide
	}
	return "varchar"
}

// LacksHeader reports whether the files' first row was taken for data, so that the columns have numbers for names.
func (p *Proposal) LacksHeader() bool { return !p.source.Header }
