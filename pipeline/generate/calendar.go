package generate

import (
	"math"
	"time"
)

// Times are seconds since 1970.
const (
	minute int64 = 60
	hour         = 60 * minute
	day          = 24 * hour
)

// A calendar spreads events over time: each day takes a number of them in proportion to how busy it is.
type calendar struct {
	Start, End int64   // of the history
	Events     int64   // in the history
	Pace       float64 // events on a day whose busyness is 1

	Today        int64   // midnight, UTC
	Before, Upto float64 // how many events come before today, and before tomorrow
}

func newCalendar(until time.Time, events int64) calendar {
	const fewestADay = 50
	end := until.UTC().Truncate(24 * time.Hour)
	start := time.Date(end.Year()-2, end.Month(), 1, 0, 0, 0, 0, time.UTC)
	c := calendar{Start: max(start.Unix(), end.Unix()-day*max(1, events/fewestADay)), End: end.Unix(), Events: events}
	total := 0.0
	for midnight := c.Start; midnight < c.End; midnight += day {
		total += c.busyness(midnight)
	}
	c.Pace, c.Today = float64(events)/total, c.Start
	c.Upto = c.Pace * c.busyness(c.Today)
	return c
}

var (
	byMonth   = [...]float64{0.86, 0.84, 0.95, 1.04, 0.97, 0.93, 0.98, 1.08, 0.97, 1, 1.16, 1.38}
	byWeekday = [...]float64{1.02, 0.86, 0.88, 0.92, 0.97, 1.12, 1.26} // from Sunday
	// byHour is in UTC, three hours behind Nairobi.
	byHour = [...]float64{1, 1, 1, 2, 3, 4, 5, 6, 7, 8, 8, 6, 6, 6, 7, 8, 7, 5, 4, 2, 1, 1, 0.5, 0.5}
)

const hoursTotal = 100 // of byHour

// busyness is growth, times the season, the day of the week, pay day and Black Friday, times a little noise.
func (c *calendar) busyness(midnight int64) float64 {
	date := time.Unix(midnight, 0).UTC()
	busy := (1 + 0.45*c.yearsAt(midnight)) * byMonth[date.Month()-1] * byWeekday[date.Weekday()]
	switch {
	case date.Month() == time.November && date.Weekday() == time.Friday && date.Day() >= 23 && date.Day() <= 29:
		busy *= 2.4
	case date.Day() >= 28 || date.Day() <= 2:
		busy *= 1.1
	}
	return busy * (0.94 + 0.12*fraction(midnight, 0))
}

func (c *calendar) yearsAt(t int64) float64 { return float64(t-c.Start) / float64(365*day) }

// turnDay moves on by a day if so many events fill this one.
func (c *calendar) turnDay(events int64) bool {
	if float64(events) < c.Upto {
		return false
	}
	c.Today += day
	c.Before, c.Upto = c.Upto, c.Upto+c.Pace*c.busyness(c.Today)
	return true
}

// timeAt is the time today when so many events have happened.
func (c *calendar) timeAt(events int64) int64 {
	left := hoursTotal * (float64(events) - c.Before) / (c.Upto - c.Before)
	for h, share := range byHour {
		if left < share {
			return c.Today + int64((float64(h)+left/share)*float64(hour))
		}
		left -= share
	}
	return c.Today + day - 1
}

// hasCoupons reports whether the orders feed has gained its last column, which it does two thirds through the history.
func (c *calendar) hasCoupons(t int64) bool { return t >= c.Start+(c.End-c.Start)*2/3 }

// rateDigits is the scale of an exchange rate, and rateUnit a rate of 1.
const (
	rateDigits = 8
	rateUnit   = 100_000_000
)

// shillingRate is what a Kenyan shilling is worth in dollars on the day of t.
func shillingRate(t int64) int64 {
	days := t / day
	perDollar := 131 + 5*math.Sin(float64(days)/140) + 1.5*math.Sin(float64(days)/23) + 0.4*fraction(days, 1)
	return int64(rateUnit / perDollar)
}

// publishRates delivers today's exchange rates ahead of today's orders.
func (s *simulation) publishRates() {
	today := s.Calendar.Today
	rate := func(currency string, toUSD int64) {
		r := s.row().date(today).text(currency).decimal(toUSD, rateDigits)
		s.schedule(event{Due: today - hour, Feed: fxFeed, Row: r.String()})
	}
	rate("KES", shillingRate(today))
	rate("USD", rateUnit)
}

// fraction is a number in [0, 1) that looks random and depends only on its arguments. What must be the same whenever
// it is asked for, such as a customer's name, is drawn from it and need not be stored. It is SplitMix64's finaliser.
func fraction(id int64, trait uint64) float64 {
	x := (uint64(id)<<4 | trait) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return float64((x^x>>31)>>11) / (1 << 53)
}

// choose is the choice that fraction makes for an id.
func choose[T any](choices []T, id int64, trait uint64) T {
	return choices[int(fraction(id, trait)*float64(len(choices)))]
}
