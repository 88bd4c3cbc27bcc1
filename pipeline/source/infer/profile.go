package infer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"tarn/format/parquet"
	"tarn/pipeline/source/decode"
	"tarn/pipeline/source/parse"
)

// profile is what is known of one column.
type profile struct {
	decode.Field
	valueStats
	sample       valueStats // of a Parquet column, whose type is known
	nanoseconds  string     // the type of a Parquet column's timestamps, if bronze holds them as text to keep those
	fold         string
	hasDuplicate bool
	files        int
	distinct     uniqueness
}

func (p *profile) merge(other *profile) {
	p.valueStats.merge(&other.valueStats)
	p.sample.merge(&other.sample)
	p.distinct.merge(&other.distinct)
	p.files, p.Hints, p.hasDuplicate = p.files+other.files, p.Hints|other.Hints, p.hasDuplicate || other.hasDuplicate
	p.Currencies, p.nanoseconds = p.Currencies.With(other.Currencies), cmp.Or(p.nanoseconds, other.nanoseconds)
	if p.Type != other.Type {
		p.Type = widerType(p.Type, other.Type)
	}
}

// observe adds a batch of rows, a column on each core. It passes over the values that are one of nulls.
func (f *fileSet) observe(batch *decode.Batch, nulls []string) {
	faulty := make([]bool, len(batch.Places))
	for row, fault := range batch.Faults.Values(parquet.TextOffset{}) {
		faulty[row] = true
		if bytes.HasPrefix(fault, []byte(decode.NotDataFault)) {
			f.rows--
			continue
		}
		f.faulty++
		f.fault = cmp.Or(f.fault, fmt.Sprintf("row %d of %s: %s", batch.Places[row], f.files[0].Name, fault))
	}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range f.columns {
		column := batch.Column(i)
		workers.Go(func() error {
			for row, value := range column.Values(parquet.TextOffset{}) {
				if faulty[row] || len(nulls) > 0 && slices.Contains(nulls, string(bytes.TrimSpace(value))) {
					continue
				}
				c.add(value, batch.Places[row])
				if !c.distinct.settled() {
					c.distinct.add(keyHash(value, 0))
				}
			}
			return nil
		})
	}
	_ = workers.Wait() // they cannot fail
	if len(f.columns) > 1 && !f.pairs.settled() {
		pairs := make([]uint64, len(batch.Places))
		for i := range 2 {
			for row, value := range batch.Column(i).Values(parquet.TextOffset{}) {
				pairs[row] = keyHash(value, pairs[row])
			}
		}
		for row, pair := range pairs {
			if !faulty[row] {
				f.pairs.add(pair)
			}
		}
	}
	f.rows += int64(len(batch.Places))
}

// feature is a set of flags, each true of at least one value of a column.
type feature uint32

const (
	isCode       feature = 1 << iota // such as 007
	isWide                           // a whole number past 64 bits
	isFloat                          // it has all of a float's digits
	exceedsFloat                     // a float would lose its last digits
	hasFraction                      // it is written with a decimal mark
	hasCurrency
	hasPercent
	hasClock
	hasZone
	hasNanos
	sawYes
	sawNo
	sawTrueOrFalse
	isNotCompactDate // a number other than one like 20260314
)

// valueStats counts values by kind, and keeps what is needed to choose a type for each kind.
type valueStats struct {
	numbers, times, truths, objects, arrays, errors, texts int64
	contacts                                               contacts
	addresses                                              int64 // of the numbers, those that are IPv4 addresses too
	hours                                                  int64 // of the numbers, those like 2026031409, until one is not
	firstText                                              int64 // its place
	markers                                                []string
	features                                               feature

	whole, scale, written int // the most digits before the point, needed after it, and written after it
	// ambiguous counts the numbers such as 1.234 and 1,234, by their mark. They are in none of the other counts.
	ambiguous [2]int64
	// unordered counts the dates such as 03/04/2026, and layout has the format of the first date with its year last,
	// with the day first.
	unordered int64
	layout    string
	short     shortDates
	fractions fractions
	encoded   encodedDecimals
	alike     lookalikes // among the texts
}

func (t *valueStats) merge(other *valueStats) {
	t.numbers, t.times, t.truths = t.numbers+other.numbers, t.times+other.times, t.truths+other.truths
	t.objects, t.arrays, t.errors = t.objects+other.objects, t.arrays+other.arrays, t.errors+other.errors
	t.texts, t.firstText = t.texts+other.texts, cmp.Or(t.firstText, other.firstText)
	t.contacts.merge(other.contacts)
	t.short.merge(other.short)
	t.encoded.merge(other.encoded)
	t.fractions.merge(&other.fractions)
	t.alike.merge(other.alike)
	t.addresses, t.hours = t.addresses+other.addresses, t.hours+other.hours
	t.whole, t.scale, t.written = max(t.whole, other.whole), max(t.scale, other.scale), max(t.written, other.written)
	t.ambiguous = [2]int64{t.ambiguous[0] + other.ambiguous[0], t.ambiguous[1] + other.ambiguous[1]}
	t.unordered, t.layout, t.features = t.unordered+other.unordered, cmp.Or(t.layout, other.layout), t.features|other.features
	for _, marker := range other.markers {
		t.addMarker(marker)
	}
}

func (t *valueStats) has(features feature) bool { return t.features&features != 0 }

// filled counts the values that are neither blank nor markers.
func (t *valueStats) filled() int64 {
	return t.numbers + t.times + t.truths + t.objects + t.arrays + t.errors + t.texts
}

func (t *valueStats) addMarker(marker string) {
	if !slices.Contains(t.markers, marker) {
		t.markers = append(t.markers, marker)
	}
}

func (t *valueStats) add(value []byte, place int64) {
	value = bytes.TrimSpace(value)
	if len(value) == 0 || decode.IsUnavailable(value) {
		return
	}
	t.contacts.add(value)
	t.encoded.add(value)
	if t.addPlainNumber(value) {
		return
	}
	const maxTextValues = 1000 // values after which a column's numbers and dates no longer matter
	if t.texts < maxTextValues || len(value) <= len("(null)") {
		if text := string(value); t.addWord(text) || t.addNumber(text) || t.addTime(text) {
			return
		}
	}
	switch last := value[len(value)-1]; {
	case value[0] == '{' && last == '}':
		t.objects++
	case value[0] == '[' && last == ']':
		t.arrays++
	default:
		t.texts, t.firstText = t.texts+1, cmp.Or(t.firstText, place)
		t.alike.add(value)
	}
}

// addPlainNumber is a short cut for the commonest values: a few digits, perhaps with one or two decimal places.
func (t *valueStats) addPlainNumber(value []byte) bool {
	point := len(value)
	for i, c := range value {
		if c == '.' && point == len(value) && i >= len(value)-3 && i < len(value)-1 {
			point = i
		} else if c < '0' || c > '9' {
			return false
		}
	}
	if point == 0 || point == len("20260314") || point > 13 || point > 1 && value[0] == '0' {
		return false
	}
	if t.hours == t.numbers && isCompactHour(value) {
		t.hours++
	}
	fraction := value[min(point+1, len(value)):]
	t.numbers, t.whole, t.features = t.numbers+1, max(t.whole, point), t.features|isNotCompactDate
	t.written, t.scale = max(t.written, len(fraction)), max(t.scale, len(bytes.TrimRight(fraction, "0")))
	if len(fraction) > 0 {
		t.features |= hasFraction
		if !t.fractions.settled() {
			t.fractions.add(strings.TrimLeft(string(value[:point]), "0"), string(fraction))
		}
	}
	return true
}

func (t *valueStats) addWord(text string) bool {
	if len(text) > len("#UNCALCULATED!") {
		return false
	}
	if parse.IsNullMarker([]byte(text)) {
		t.addMarker(text)
		return true
	}
	switch strings.ToLower(text) {
	case "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#uncalculated!", "inf", "-inf", "infinity",
		"-infinity":
		t.errors++
	case "true", "false":
		t.truths, t.features = t.truths+1, t.features|sawTrueOrFalse
	case "yes", "y":
		t.truths, t.features = t.truths+1, t.features|sawYes
	case "no", "n":
		t.truths, t.features = t.truths+1, t.features|sawNo
	default:
		return false
	}
	return true
}

func (t *valueStats) note(feature feature, shown bool) {
	if shown {
		t.features |= feature
	}
}

func (t *valueStats) addNumber(text string) bool {
	n, err := parse.ReadNumber(text, parse.UnknownSeparator)
	ambiguous := errors.Is(err, parse.ErrAmbiguousNumber)
	if ambiguous {
		t.ambiguous[strings.Count(text, ",")]++
		n, err = parse.ReadNumber(text, parse.DecimalPoint)
	}
	if err != nil {
		return false
	}
	t.numbers++
	if strings.Count(text, ".") == 3 {
		if _, err := netip.ParseAddr(text); err == nil {
			t.addresses++
		}
	}
	t.note(isCode, n.Code)
	t.note(hasCurrency, n.Currency != 0)
	t.note(hasPercent, n.Percent)
	_, notDate := parse.ReadTime(text, parse.UnknownOrder)
	t.note(isNotCompactDate, notDate != nil)
	if ambiguous {
		return true
	}
	t.note(hasFraction, n.Fraction != "")
	if !t.fractions.settled() && !n.Negative && !n.Percent && !strings.ContainsAny(text, "eE") {
		t.fractions.add(n.Whole, n.Fraction)
	}
	if len(n.Whole) > 18 {
		_, err := strconv.ParseInt(n.Whole, 10, 64)
		t.note(isWide, err != nil)
	}
	quiet := n.WithoutNoise()
	if quiet.IsLong() { // nothing shows that its last digits are noise
		quiet = n
		t.note(isFloat, n.Scale() > 6)
		t.note(exceedsFloat, !t.has(exceedsFloat) && !n.FitsFloat())
	}
	t.whole, t.scale = max(t.whole, len(quiet.Whole)), max(t.scale, quiet.Scale())
	if len(n.Fraction) <= 4 && !strings.ContainsAny(text, "eE") {
		t.written = max(t.written, len(n.Fraction))
	}
	return true
}

func (t *valueStats) addTime(text string) bool {
	moment, err := parse.ReadTime(text, parse.UnknownOrder)
	if errors.Is(err, parse.ErrAmbiguousDate) {
		t.unordered++
		moment, err = parse.ReadTime(text, parse.DayFirst)
	}
	if err != nil {
		return false
	}
	t.times++
	t.note(hasClock, moment.HasClock)
	t.note(hasZone, moment.Zoned)
	t.note(hasNanos, moment.Nanosecond()%1000 != 0)
	if moment.ShortYear {
		t.short.add(text, moment)
	}
	if t.layout == "" && moment.Mark != 0 {
		t.layout = layoutOf(text, moment)
	}
	return true
}
