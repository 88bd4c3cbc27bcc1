package silver

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"tarn/pipeline/spelling"
	"tarn/warehouse/engine"
)

// The slow path of a cast is in Go. Both functions take a value's text and a style, as style.String writes it.
const (
	respellFunction = "__tarn_respell" // the spelling that DuckDB casts exactly, or NULL
	faultFunction   = "__tarn_fault"   // why there is none, or NULL
)

func defineFunctions(s *engine.Session) error {
	return errors.Join(
		s.Define(respellFunction, func(text, style string) (string, bool) {
			plain, err := parseStyle(style).respell(text)
			return plain, err == nil
		}),
		s.Define(faultFunction, func(text, style string) (string, bool) {
			_, err := parseStyle(style).respell(text)
			return fmt.Sprint(err), err != nil
		}),
	)
}

// style is all that decides what a text means for a column.
type style struct {
	kind      castKind
	scale     int // of an exact number; for a float, its bits
	sent      int // the scale at which Debezium sends a decimal in base64, or unknownScale
	separator spelling.Separator
	order     spelling.DateOrder
	unit      string // of a time that is written as a count, of Debezium's decimals, or "-"
	debezium  bool
	from, to  *time.Location // of a time without an offset, and of the project
}

// Without its schema, Debezium sends a decimal as a number or as base64, and 1234 can be either. The other values of
// the column in the same delivery decide.
const (
	allUnscaled   = "unscaled" // some are certainly base64, and none certainly a number
	someUnscaled  = "padded"   // some are certainly numbers
	maybeUnscaled = "unknown"
)

const unknownScale = -1

// sentScale returns the scale that a format such as scale_2 gives, or unknownScale.
func sentScale(format string) int {
	digits, ok := strings.CutPrefix(format, "scale_")
	if scale, err := strconv.ParseUint(digits, 10, 8); ok && err == nil {
		return int(scale)
	}
	return unknownScale
}

func unscaledUnit(hints spelling.Hints) string {
	switch {
	case hints&spelling.SawDecimalPoint != 0:
		return someUnscaled
	case hints&spelling.SawBase64 != 0:
		return allUnscaled
	}
	return maybeUnscaled
}

func (s style) String() string {
	return fmt.Sprintf("%s %d %d %d %d %s %t %s %s",
		s.kind, s.scale, s.sent, s.separator, s.order, s.unit, s.debezium, s.from, s.to)
}

var styles sync.Map // text → *style

func parseStyle(text string) *style {
	if known, ok := styles.Load(text); ok {
		return known.(*style)
	}
	var s style
	var from, to string
	// What String did not write gives the zero style, which reads nothing.
	_, _ = fmt.Sscan(text, &s.kind, &s.scale, &s.sent, &s.separator, &s.order, &s.unit, &s.debezium, &from, &to)
	s.from, _ = spelling.LoadZone(from)
	s.to, _ = spelling.LoadZone(to)
	if s.from == nil || s.to == nil {
		s = style{}
	}
	styles.Store(strings.Clone(text), &s)
	return &s
}

func (s *style) respell(text string) (string, error) {
	switch s.kind {
	case asExact:
		return s.exact(text)
	case asFloat:
		return s.float(text)
	case asBoolean:
		value, err := spelling.Boolean(text)
		return strconv.FormatBool(value), err
	case asOp:
		return isDelete(text)
	case asDate, asTimestamp, asInstant:
		return s.moment(text)
	case asOrdinal:
		return s.ordinal(text)
	}
	return "", spelling.Fault("is not valid for its type")
}

func isDelete(op string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(op)) {
	case "i", "u", "c", "r", "insert", "update", "upsert", "create", "read":
		return "false", nil
	case "d", "delete":
		return "true", nil
	}
	return "", spelling.Fault("is not one of I, U, D, c, r, insert, update and delete")
}

func (s *style) exact(text string) (string, error) {
	n, err := spelling.ParseNumber(text, s.separator)
	if s.unit == allUnscaled || s.unit == someUnscaled && strings.HasSuffix(text, "=") ||
		s.unit == maybeUnscaled && spelling.OnlyBase64([]byte(text)) {
		if n, err = spelling.ParseUnscaled(text, s.sent); err == nil && s.sent == unknownScale {
			err = spelling.Fault("is in base64, and its event has no schema to say where the point goes; " +
				"give the column the database's scale, as in format: scale_2")
		}
	}
	if n.Scale() > s.scale {
		n = n.WithoutNoise()
	}
	switch {
	case err != nil:
		return "", err
	case n.Scale() > s.scale && s.scale == 0:
		return "", spelling.Fault("is not a whole number")
	case n.Scale() > s.scale:
		return "", spelling.Fault(fmt.Sprintf("has more than %d decimal places", s.scale))
	}
	return n.String(), nil
}

func (s *style) float(text string) (string, error) {
	switch word := strings.ToLower(strings.TrimSpace(text)); strings.TrimLeft(word, "+-") {
	case "nan", "inf", "infinity":
		return word, nil
	}
	n, err := spelling.ParseNumber(text, s.separator)
	if err != nil {
		return "", err
	}
	plain := n.String()
	held, err := strconv.ParseFloat(plain, s.scale)
	if err != nil {
		return "", spelling.Fault("is too large for a float")
	}
	// A fraction's digits past the fifteenth are noise, but those of a long whole number tell one id from another.
	wide, _ := strconv.ParseFloat(plain, 64)
	shortest := strconv.FormatFloat(held, 'f', -1, s.scale)
	if shortest != plain && strconv.FormatFloat(held, 'f', 0, 64) != plain && (held != wide || n.Scale() == 0) {
		return "", spelling.Fault("has more digits than a float keeps")
	}
	return plain, nil
}

func (s *style) moment(text string) (string, error) {
	t, err := s.parseTime(text)
	if err != nil {
		return "", err
	}
	const layout = "2006-01-02 15:04:05.999999"
	moment := t.Time
	if !t.Zoned && t.HasClock && s.from != s.to && s.kind != asDate || !t.Zoned && s.kind == asInstant {
		moment, t.Zoned = spelling.InZone(moment, s.from), true
	}
	switch {
	case moment.Nanosecond()%1000 != 0:
		return "", spelling.Fault("is finer than the microseconds that a timestamp keeps; cut it short with expr")
	case s.kind == asDate && (moment.Hour()+moment.Minute()+moment.Second()+moment.Nanosecond() != 0):
		return "", spelling.Fault("has a time of day, which a date would lose")
	case s.kind == asDate:
		return moment.Format(time.DateOnly), nil
	case s.kind == asInstant:
		return moment.UTC().Format(layout), nil
	case t.Zoned:
		return moment.In(s.to).Format(layout), nil
	}
	return moment.Format(layout), nil
}

func (s *style) parseTime(text string) (spelling.Time, error) {
	_, counted := spelling.CountUnits[s.unit]
	if !counted && !s.debezium {
		return spelling.ParseTime(text, s.order)
	}
	count, err := spelling.ParseNumber(text, cmp.Or(s.separator, spelling.DecimalPoint))
	if err != nil {
		return spelling.ParseTime(text, s.order)
	} else if counted {
		return spelling.ParseCount(count, s.unit)
	}
	// Without its schema, only the size of Debezium's count shows its unit. It counts as if the wall clock were UTC.
	unit := "epoch_ns"
	switch digits := len(count.Whole); {
	case s.kind == asDate:
		unit = "epoch_days"
	case digits <= 13:
		unit = "epoch_ms"
	case digits <= 16:
		unit = "epoch_us"
	}
	t, err := spelling.ParseCount(count, unit)
	t.Zoned = s.kind == asInstant
	return t, err
}

var (
	// logPosition is PostgreSQL's, such as 0/16B3748, which does not sort as text.
	logPosition  = regexp.MustCompile(`^([0-9A-F]{1,8})/([0-9A-F]{1,8})$`)
	monthAndYear = regexp.MustCompile(`^\d\d?/\d{1,4}$`)
)

// ordinal reads a number or a log position as itself, and a time as its seconds since 1970.
func (s *style) ordinal(text string) (string, error) {
	if n, err := spelling.ParseNumber(text, s.separator); err == nil && n.Scale() <= ordinalScale {
		return n.String(), nil
	}
	if parts := logPosition.FindStringSubmatch(text); parts != nil && !monthAndYear.MatchString(text) {
		position, err := strconv.ParseUint(fmt.Sprintf("%s%08s", parts[1], parts[2]), 16, 64)
		return strconv.FormatUint(position, 10), err
	}
	t, err := spelling.ParseTime(text, s.order)
	if errors.Is(err, spelling.ErrAmbiguousDate) {
		return "", err
	} else if err != nil {
		return "", spelling.Fault("is neither a number nor a time; to order it as text, declare it under columns")
	}
	if !t.Zoned {
		t.Time = spelling.InZone(t.Time, s.from)
	}
	const before1970 = 100_000_000_000 // keeps every year's count positive
	return fmt.Sprintf("%d.%09d", t.Unix()+before1970, t.Nanosecond()), nil
}
