package decode

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// label says how surely a cell names a total.
type label uint8

const (
	noLabel    label = iota
	looseLabel       // it starts or ends with a word for a total, as do "Total for Alpha" and "Total Wine"
	plainLabel       // it says nothing else
)

var (
	// unspacedWords are those of the scripts that join them to the rest of a label.
	unspacedWords = strings.Fields("合计 合計 总计 總計 小计 小計 합계 총계 소계")
	totalWords    = append(strings.Fields(`total totals subtotal subtotals grandtotal sum overall totale totali
		totaal subtotaal totalt totaux totais summe zwischensumme gesamt gesamtsumme gesamtergebnis insgesamt
		suma soma summa razem celkem yhteensä összesen toplam итого всего разом`), unspacedWords...)
	// qualifiers go with those, as in "Grand total".
	qualifiers = strings.Fields("grand sub sous general général generale geral")
)

// allRows is the label of a pivot table's margin. It starts too many names to be one of totalWords.
const allRows = "all"

func labelOf(cell []byte) label {
	const longest = 120
	cell = trimLabel(cell)
	if len(cell) < len("sum") || len(cell) > longest || labelMarks(cell)&ofTotal == 0 {
		return noLabel
	}
	parts := strings.FieldsFunc(strings.ToLower(string(cell)), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	isTotal := func(word string) bool { return slices.Contains(totalWords, word) }
	isOther := func(word string) bool { return !isTotal(word) && !slices.Contains(qualifiers, word) }
	switch {
	case len(parts) == 1 && parts[0] == allRows:
		return looseLabel
	case len(parts) > 1 && isTotal(parts[0]) && bytes.IndexByte(cell, ':') == len(parts[0]), // Total: Account
		slices.ContainsFunc(parts, isTotal) && !slices.ContainsFunc(parts, isOther):
		return plainLabel
	case len(parts) > 1 && (isTotal(parts[0]) || isTotal(parts[len(parts)-1]) || !isOther(parts[0]) && isTotal(parts[1])):
		return looseLabel
	case len(parts) == 1 && slices.ContainsFunc(unspacedWords, func(word string) bool {
		return strings.HasPrefix(parts[0], word) || strings.HasSuffix(parts[0], word)
	}):
		return looseLabel
	}
	return noLabel
}

// namesGroup reports whether a label is a group's name with a word for a total before or after it.
func namesGroup(label, group []byte) bool {
	name := strings.ToLower(string(bytes.TrimSpace(group)))
	before, after, found := strings.Cut(strings.ToLower(string(label)), name)
	return name != "" && found && labelOf([]byte(before+after)) == plainLabel
}

func trimLabel(cell []byte) []byte {
	if len(cell) == 0 || cell[0] >= 'A' && cell[len(cell)-1] >= '0' && cell[len(cell)-1] != ':' {
		return cell
	}
	return bytes.Trim(cell, " \t:*.()-=")
}

// The kinds of word that a cell may start or end with.
const (
	ofTotal uint8 = 1 << iota
	ofBalance
)

// wordEnds marks the first and last three bytes of the words, so that most cells are ruled out by two lookups.
var wordEnds = markEnds(map[uint8][]string{
	ofTotal: slices.Concat(totalWords, qualifiers, []string{allRows}), ofBalance: balances,
})

func markEnds(kinds map[uint8][]string) (marked [1 << 16]uint8) {
	for mark, words := range kinds {
		for _, word := range words {
			letters := []rune(word)
			letters[0] = unicode.ToUpper(letters[0])
			for _, written := range []string{word, string(letters), strings.ToUpper(word)} {
				marked[hashOfThree([]byte(written))] |= mark
				marked[hashOfThree([]byte(written[len(written)-3:]))] |= mark
			}
		}
	}
	return marked
}

// labelMarks returns the kinds of label that a cell of three bytes or more may be. A balance's label is the whole cell.
func labelMarks(cell []byte) uint8 {
	return wordEnds[hashOfThree(cell)] | wordEnds[hashOfThree(cell[len(cell)-3:])]&ofTotal
}

func hashOfThree(text []byte) uint16 {
	return uint16(text[2]) ^ uint16(text[1])<<5 ^ uint16(text[0])<<9
}

// findLabel returns a record's first label, and its position.
func findLabel(r *record) (label, int) {
	for i, cell := range r.cells {
		if found := labelOf(cell); found != noLabel {
			return found, i
		}
	}
	return noLabel, -1
}
