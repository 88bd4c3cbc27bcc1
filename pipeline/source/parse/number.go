package parse

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// The faults of numbers.
const (
	ErrNotNumber       Fault = "is not a number"
	ErrAmbiguousNumber Fault = `could be a fraction or thousands; set decimal_separator to "." or ","`
)

const (
	floatDigits = 15  // the significant digits that a binary float always keeps
	longDigits  = 13  // or more, and a float's last digits cannot be told from a number's own
	maxExponent = 400 // past a float's range, and small enough to write out
)

// Number is an exact decimal number.
type Number struct {
	Negative bool
	// Whole has no leading zeros. Fraction is as it was written.
	Whole, Fraction string
	// Currency is the sign that stood beside the number, if any.
	Currency rune
	// Code is set if the number is written as identifiers are and amounts are not: 007, +254700, 12E4, 555 123.
	Code bool
	// Percent is set if the number was written with a % sign. Its value is then a hundredth of what was written.
	Percent bool
}

// numeral is a number taken apart, before it is known what its marks mean.
type numeral struct {
	negative, plus, percent, scientific bool
	currency                            rune
	exponent                            int
	digits                              []byte // with marks among them
	decimal                             byte   // the decimal mark that the digits prove, or 0
	ambiguous                           byte   // the only mark, if it could be either kind
	spaced                              bool   // into three groups or more, as a telephone number may be
	unsigned                            bool   // the exponent has no sign
}

// scanNumber accepts a sign, a currency sign, accountants' brackets or a trailing minus around digits, which may be
// grouped and have a fraction and an exponent.
func scanNumber(text []byte) (n numeral, ok bool) {
	isDigits := func(r rune) bool { return r >= '0' && r <= '9' || r == '.' || r == ',' }
	first, last := bytes.IndexFunc(text, isDigits), bytes.LastIndexFunc(text, isDigits)
	if first < 0 || !n.scanAffixes(text[:first], text[last+1:]) {
		return n, false
	}
	n.digits = text[first : last+1]
	if e := bytes.IndexAny(n.digits, "eE"); e >= 0 {
		exponent, err := strconv.Atoi(string(n.digits[e+1:]))
		if err != nil || exponent > maxExponent || exponent < -maxExponent {
			return n, false
		}
		n.unsigned = n.digits[e+1] >= '0'
		n.digits, n.exponent, n.scientific = n.digits[:e], exponent, true
	}
	return n, n.scanMarks()
}

func (n *numeral) scanAffixes(before, after []byte) bool {
	signs, open, closed := 0, 0, 0
	for side, affix := range [2][]byte{before, after} {
		for _, r := range string(affix) {
			switch {
			case r == '-' || r == '−' || r == '–' && side == 0:
				n.negative, signs = true, signs+1
			case r == '+' && side == 0:
				n.plus, signs = true, signs+1
			case r == '(' && side == 0:
				n.negative, signs, open = true, signs+1, open+1
			case r == ')' && side == 1:
				closed++
			case r == '%' && side == 1 && !n.percent:
				n.percent = true
			case unicode.Is(unicode.Sc, r) && r != '¢' && n.currency == 0:
				n.currency = r
			case !unicode.IsSpace(r):
				return false
			}
		}
	}
	return signs <= 1 && open == closed
}

// scanMarks checks the grouping of the digits, and works out what it proves.
func (n *numeral) scanMarks() bool {
	var markBuffer [8]rune
	var runBuffer [9]int
	marks, runs := markBuffer[:0], append(runBuffer[:0], 0) // the digits between the marks
	for _, r := range string(n.digits) {
		switch {
		case r >= '0' && r <= '9':
			runs[len(runs)-1]++
		case r == '.' || r == ',' || r == '\'' || r == '’' || unicode.Is(unicode.Zs, r):
			marks, runs = append(marks, r), append(runs, 0)
		default:
			return false
		}
	}
	if len(marks) == 0 {
		return runs[0] > 0
	}
	last := marks[len(marks)-1]
	if (last == '.' || last == ',') && (len(marks) == 1 || marks[0] != last) {
		if len(marks) == 1 {
			if runs[0] >= 1 && runs[0] <= 3 && n.digits[0] != '0' && runs[1] == 3 && !n.scientific {
				n.ambiguous = byte(last)
			} else {
				n.decimal = byte(last)
			}
			return runs[0]+runs[1] > 0
		}
		n.decimal, marks, runs = byte(last), marks[:len(marks)-1], runs[:len(runs)-1]
	}
	switch marks[0] {
	case ',':
		n.decimal = '.'
	case '.':
		n.decimal = ','
	default:
		n.spaced = n.decimal == 0 && marks[0] == ' ' && len(marks) > 1
	}
	return n.digits[0] != '0' && wellGrouped(marks, runs)
}

// wellGrouped accepts thousands, and India's 12,34,567.
func wellGrouped(marks []rune, runs []int) bool {
	size := 3
	if marks[0] == ',' && len(runs) > 2 && runs[1] == 2 {
		size = 2
	}
	for i, mark := range marks {
		if mark != marks[0] || i > 0 && runs[i] != size {
			return false
		}
	}
	return runs[0] >= 1 && runs[0] <= size && runs[len(runs)-1] == 3
}

func (n numeral) hints() Hints {
	switch n.decimal {
	case '.':
		return SawDecimalPoint
	case ',':
		return SawDecimalComma
	}
	return 0
}

// ReadNumber reads a number. Only one that could mean two things depends on separator.
func ReadNumber(text string, separator Separator) (Number, error) {
	if !isASCII(text) {
		text = width.Fold.String(text)
	}
	n, ok := scanNumber([]byte(text))
	if !ok {
		return Number{}, ErrNotNumber
	}
	if n.ambiguous != 0 {
		switch {
		case separator == DecimalComma:
			n.decimal = ','
		case separator == DecimalPoint, separator == LikelyPoint && n.ambiguous == '.':
			n.decimal = '.'
		default:
			return Number{}, ErrAmbiguousNumber
		}
	}
	digits, point := make([]byte, 0, 32), -1
	for _, c := range n.digits {
		if c >= '0' && c <= '9' {
			digits = append(digits, c)
		} else if c == n.decimal {
			point = len(digits)
		}
	}
	bare := point < 0
	if bare {
		point = len(digits)
	}
	code := point > 1 && digits[0] == '0' || n.spaced || bare && (n.plus && point > 6 || n.unsigned)
	point += n.exponent
	if n.percent {
		point -= 2
	}
	number := placePoint(string(digits), point)
	number.Negative, number.Currency, number.Code, number.Percent = n.negative, n.currency, code, n.percent
	return number, nil
}

// ReadUnscaled reads a decimal as Kafka Connect writes it: the base64 of a big-endian two's complement integer.
func ReadUnscaled(text string, scale int) (Number, error) {
	raw, err := strictBase64.DecodeString(text)
	if err != nil || len(raw) == 0 || len(raw) > maxExponent || scale > maxExponent || scale < -maxExponent {
		return Number{}, ErrNotNumber
	}
	unscaled := new(big.Int).SetBytes(raw)
	negative := raw[0]&0x80 != 0
	if negative {
		unscaled.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))), unscaled)
	}
	digits := unscaled.String()
	number := placePoint(digits, len(digits)-scale)
	number.Negative = negative
	return number, nil
}

// scaledPattern is a decimal that carries its scale, with its two keys in either order.
var scaledPattern = regexp.MustCompile(`^\{(?:\s*(?:"scale"\s*:\s*(-?\d+)|"value"\s*:\s*"([^"]+)")\s*,?){2}\}$`)

// ReadScaled reads a decimal as Debezium writes one whose column has no fixed scale: {"scale":2,"value":"AJw="}.
func ReadScaled(text string) (Number, error) {
	parts := scaledPattern.FindStringSubmatch(text)
	if parts == nil {
		return Number{}, ErrNotNumber
	}
	scale, err := strconv.Atoi(parts[1])
	if err != nil {
		return Number{}, ErrNotNumber
	}
	return ReadUnscaled(strings.ReplaceAll(parts[2], `\/`, "/"), scale)
}

// OnlyBase64 reports whether text is base64, and not also a number as Debezium would write one.
func OnlyBase64(text []byte) bool {
	const longest = 24 // the 16 bytes of a 38-digit decimal
	if len(text) > longest || len(text)%4 != 0 || len(bytes.TrimLeft(text, "0123456789")) == 0 {
		return false
	}
	var raw [longest]byte
	_, err := strictBase64.Decode(raw[:], text)
	return err == nil
}

var strictBase64 = base64.StdEncoding.Strict()

// placePoint puts the decimal point after so many digits, adding zeros if that is outside them.
func placePoint(digits string, point int) Number {
	if point < 0 {
		digits, point = strings.Repeat("0", -point)+digits, 0
	} else if point > len(digits) {
		digits += strings.Repeat("0", point-len(digits))
	}
	return Number{Whole: strings.TrimLeft(digits[:point], "0"), Fraction: digits[point:]}
}

// WithoutNoise returns n rounded to 15 significant digits if the digits after those may be a binary float's noise:
// they end a run of zeros or nines, as in 0.30000000000000004, or n is just what a program prints of a float.
func (n Number) WithoutNoise() Number {
	if rounded := n.rounded(); !rounded.IsLong() || n.FitsFloat() {
		return rounded
	}
	return n
}

// IsLong reports whether n has nearly all the significant digits that a float keeps, or more.
func (n Number) IsLong() bool { return len(n.significant()) >= longDigits }

// FitsFloat reports whether the nearest float gives back all of n's digits.
func (n Number) FitsFloat() bool {
	if len(n.significant()) <= floatDigits {
		return true
	}
	text := n.String()
	nearest, _ := strconv.ParseFloat(text, 64) // out of range, it is an infinity, which has other digits
	return strconv.FormatFloat(nearest, 'f', -1, 64) == text || strconv.FormatFloat(nearest, 'f', n.Scale(), 64) == text
}

func (n Number) significant() string { return strings.TrimLeft(n.Whole+n.Fraction[:n.Scale()], "0") }

// rounded returns n with 15 significant digits if it has the 16 to 19 that programs print of a float. Digits before the
// point are never noise.
func (n Number) rounded() Number {
	significant := len(n.significant())
	if significant <= floatDigits || significant > 19 || len(n.Whole) >= longDigits {
		return n
	}
	digits := n.Whole + n.Fraction[:n.Scale()]
	kept := len(digits) - (significant - floatDigits)
	rounded := []byte("0" + digits[:kept])
	if digits[kept] >= '5' {
		i := kept
		for ; rounded[i] == '9'; i-- {
			rounded[i] = '0'
		}
		rounded[i]++
	}
	result := placePoint(string(rounded), len(n.Whole)+1)
	n.Whole, n.Fraction = result.Whole, strings.TrimRight(result.Fraction, "0")
	return n
}

// Scale returns the number of decimal places that n needs.
func (n Number) Scale() int { return len(strings.TrimRight(n.Fraction, "0")) }

// String writes n as SQL does, without trailing zeros.
func (n Number) String() string {
	text := n.Whole
	if text == "" {
		text = "0"
	}
	if scale := n.Scale(); scale > 0 {
		text += "." + n.Fraction[:scale]
	}
	if n.Negative && text != "0" {
		return "-" + text
	}
	return text
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
