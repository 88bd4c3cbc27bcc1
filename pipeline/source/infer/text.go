package infer

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"tarn/pipeline/source/parse"
)

// lookalikes counts, among the first texts of a column, those that a person would take for dates or amounts.
type lookalikes struct {
	sampled, dates, money int64
	byAffix               map[affix]affixed // the other numbers, by what stands beside them
}

// An affix is the text on either side of a number.
type affix struct{ before, after string }

// affixed counts the numbers that have one affix.
type affixed struct {
	count  int64
	first  string
	varies bool
}

// amounts counts the numbers with a sign of money, and those with the commonest other affix, such as a unit. A text that
// only repeats, as 4K may, is no amount.
func (l *lookalikes) amounts() int64 {
	var most int64
	for _, numbers := range l.byAffix {
		if numbers.varies || numbers.count == 1 {
			most = max(most, numbers.count)
		}
	}
	return l.money + most
}

func (l *lookalikes) addAffix(a affix, more affixed) {
	if l.byAffix == nil {
		l.byAffix = map[affix]affixed{}
	}
	known := l.byAffix[a]
	first := cmp.Or(known.first, more.first)
	l.byAffix[a] = affixed{known.count + more.count, first, known.varies || more.varies || more.first != first}
}

const (
	textSamples      = 100
	longestLookalike = 48 // bytes
)

var (
	likeDate = regexp.MustCompile(`(?i)^(?:` + strings.Join([]string{
		`(?:\d\d?|\d{4})[-/]\d\d?[-/](?:\d\d?|\d{4})(?:[ T].*)?`,                          // 14-03-26, 2026-03-14 10:00 CST
		`(?:\d\d|\d{4})\. ?\d\d?\. ?(?:\d\d|\d{4})\.?(?: .*)?`,                            // 99.03.14
		`(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0[1-9]|1[0-2])[-/](?:19|20)\d\d`,           // 2026-03
		`(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(?:\.\d+)?(?:Z|\[.*\])`,           // 20260314100000[0:GMT]
		`\d{4} ?[年년] ?\d\d? ?[月월].*`,                                                      // 2026年3月14日
		`\d\d?\.?[ -](?:de )?\pL{3,10}\.?[ -](?:de )?(?:19|20)\d\d(?:[ ,].*)?`,            // 14 mars 2026
		`\d\d?/\pL{3,5}\.?/(?:\d\d|\d{4})(?: [\d:]+(?: [ap]\.? ?m\.?)?)?`,                 // 14/dic/26 9:53 AM
		`(?:\w{3},? )?` + englishMonth + `[ -](?:\d\d|[\d :,]*(?:\w+ )?\d{4}(?:[ ,].*)?)`, // Mar-26, Sat Mar 14 10:00 CET 2026
	}, "|") + `)$`)
	// likeAmount captures a number and the words on either side of it.
	likeAmount = regexp.MustCompile(`^[-+(]?\s*([^\d\s]*?)\s*[-+]?(\d[\d.,'’\s\x{a0}\x{202f}]*)([^\d\s]*?)\)?$`)
	// likeName matches plain digits that number a thing: INV-7, Shop 7, #7, **7, '7' and 7.png.
	likeName = regexp.MustCompile(`^\D*[\pL#*']\D*\d+\D*$|^\d+[-.@_]\pL`)
	// likeAbbreviated needs a fraction, since 12B may be a seat or a flat.
	likeAbbreviated = regexp.MustCompile(`^[-+]?\d+[.,]\d+ ?[kKMB]$`)
	// moneyWord matches what stands beside amounts, other than ISO codes: R$, $1.2M, CR and DR, and local signs.
	moneyWord = regexp.MustCompile(`(?i)\p{Sc}|^(?:cr|dr|kr|zł|kč|ft|fr|rs|lei|руб|円|元|원)\.?$`)
)

const englishMonth = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}`

func (l *lookalikes) add(value []byte) {
	if l.sampled >= textSamples {
		return
	}
	l.sampled++
	if len(value) > longestLookalike || !bytes.ContainsAny(value, "0123456789") {
		return
	}
	words := likeAmount.FindSubmatch(value)
	switch {
	case likeDate.Match(value):
		l.dates++
	case words == nil:
	case isMoneyWord(words[1]) || isMoneyWord(words[3]) || likeAbbreviated.Match(value):
		l.money++
	case len(words[1])+len(words[3]) > 0 && !likeName.Match(value):
		digits := string(bytes.TrimSpace(words[2]))
		if n, err := parse.ReadNumber(digits, parse.DecimalPoint); err == nil && !n.Code {
			l.addAffix(affix{string(words[1]), string(words[3])}, affixed{count: 1, first: digits})
		}
	}
}

func isMoneyWord(word []byte) bool { return parse.IsCurrencyCode(word) || moneyWord.Match(word) }

func (l *lookalikes) merge(other lookalikes) {
	l.sampled, l.dates, l.money = l.sampled+other.sampled, l.dates+other.dates, l.money+other.money
	for a, numbers := range other.byAffix {
		l.addAffix(a, numbers)
	}
}

// isMost reports whether a part of a column's values is enough to say what the column is meant to hold.
func isMost(part, all int64) bool {
	const leastPercent = 75
	return part > 0 && 100*part >= leastPercent*all
}

// explainText says why a column that looks like dates or amounts is text. Its other values may be mistakes, but may as
// well be like the C of a cancelled invoice, so none is given up.
func (p *proposer) explainText(t *valueStats, column *Column) {
	if isIdentifier(column.Name) || isCodeName(column.Name) || isVersion(column.Name) {
		return
	}
	place := ""
	if t.firstText > 0 {
		place = fmt.Sprintf(" (see row %d)", t.firstText)
	}
	share := func(alike int64) int64 { return t.texts * alike / max(t.alike.sampled, 1) }
	switch all := t.filled(); {
	case t.errors > 0 && t.errors == all:
		p.assume(column, "is text, as it has only errors such as #DIV/0!, or formulas that were saved without their values")
	case isMost(t.times, all):
		p.assume(column, "is text, as not all of its values are dates%s", place)
	case isMost(t.numbers-t.addresses, all) && !t.has(isCode):
		p.assume(column, "is text, as not all of its values are numbers%s; if such a text means no value, add it again "+
			"with --null-values", place)
	case isMost(t.times+share(t.alike.dates), all):
		p.assume(column, "is text, though it looks like dates%s; to read them, give it a type and a format", place)
	case t.alike.amounts() > 0 && isMost(t.numbers+share(t.alike.amounts()), all):
		p.assume(column, "is text, though it looks like amounts%s; to read them, give it a type and an expr", place)
	case t.times > 0 && isMost(t.times+t.numbers, all):
		p.assume(column, "is text, as it has both dates and numbers")
	}
}

// explainDeclaredText points out a column that a Parquet file holds as text, though it need not.
func (p *proposer) explainDeclaredText(sample *valueStats, column *Column) {
	if sample.isTime() {
		p.assume(column, "is text in the file, though it looks like dates; to read them, change its type")
	} else if sample.isNumeric() && sample.has(hasFraction|hasCurrency) && !sample.has(isCode) && !isVersion(column.Name) {
		p.assume(column, "is text in the file, though it looks like amounts; to read them, change its type")
	}
}
