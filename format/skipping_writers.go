package format

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"time"
)

// A file's statistics do not say who wrote them, so each is taken to be as inexact as any known writer leaves it.

// The sides of a bound, as the direction in which it is widened.
const (
	lowerSide = -1
	upperSide = 1
)

// safeBound returns a bound of the log, widened so that it encloses the column's values, or nil if it proves nothing.
func safeBound(t Type, logged any, side int) any {
	switch bound := parseBound(t, logged).(type) {
	case *big.Rat:
		if number, ok := logged.(json.Number); ok && t.Scale > 0 && !strings.ContainsAny(number.String(), ".eE") {
			return nil // early delta-rs wrote 1.50 as 150
		}
		return safeDecimal(bound, t.Scale, side)
	case time.Time:
		return safeTime(bound, side)
	case string:
		return safeText(bound, side)
	default:
		return bound
	}
}

// safeDecimal allows for delta-rs, which computes the bound in a float64, clamps it to an int64 if the scale is 0, and
// cuts it to the scale in a checkpoint.
func safeDecimal(bound *big.Rat, scale, side int) any {
	const relativeError = 1e14 // as one part in so many; each of its several steps may lose one in 5e15
	margin := new(big.Rat).Abs(bound)
	margin.Quo(margin, big.NewRat(relativeError, 1))
	margin.Add(margin, new(big.Rat).SetFrac(big.NewInt(1), powerOfTen(scale)))
	clamp := new(big.Rat).SetInt(new(big.Int).Lsh(big.NewInt(int64(side)), 63))
	if distance := clamp.Sub(clamp, bound); distance.Abs(distance).Cmp(margin) <= 0 {
		return nil
	}
	return margin.Add(bound, margin.Mul(margin, big.NewRat(int64(side), 1)))
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func safeTime(bound time.Time, side int) any {
	const (
		// Before it, a file of Spark's may have another calendar than its bounds. And a delta-rs of 2023 counted days
		// from the year 1, which puts today's dates there.
		firstSureYear = 1900
		// Spark 3 drops the seconds of a zone's offset, and no offset has had any since this year.
		lastOddOffset = 1972
	)
	switch year := bound.Year(); {
	case year < firstSureYear:
		return nil
	case year <= lastOddOffset:
		return bound.Add(time.Duration(side) * (time.Minute + time.Millisecond))
	case side == upperSide: // cut to milliseconds
		return bound.Add(time.Millisecond - 1)
	}
	return bound
}

// safeText allows for an upper bound that is cut to a prefix. Older Spark ends one with U+FFFD, which is below an
// emoji, and leaves a question mark where it cuts through one.
func safeText(bound string, side int) string {
	if side == lowerSide {
		return bound
	}
	if strings.HasSuffix(bound, "\ufffd") {
		bound = strings.TrimRight(bound, "?\ufffd")
	}
	return bound + "\xff" // no UTF-8 has this byte
}

// sharesNullCount reports whether a column's count of NULLs may be that of something else. delta-rs 1.5 logs the count
// for an array's items, or a map's keys or values, under the name that those have in Parquet.
func (s Schema) sharesNullCount(column Field) bool {
	parts := []string{"list", "item", "element", "key", "value", "keys", "values"}
	return slices.Contains(parts, column.PhysicalName()) && s.asType().Holds(Array, Map)
}
