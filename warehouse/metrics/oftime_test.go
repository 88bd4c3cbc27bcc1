package metrics_test

import (
	"strings"
	"testing"

	"tarn/warehouse/metrics"
)

// Cups are absent from the last count of 2022, and from all later ones. Nothing is counted in 2023.
const counts = `
	create table stock as select day::TYPE as day, year(day) as stored, strftime(day, '%Y%m%d')::int as date_key, product, n
	from (values (date '2021-06-30', 'tea', 1), ('2021-12-31', 'tea', 2), ('2021-12-31', 'cups', 10),
		('2022-03-31', 'cups', 20), ('2022-03-31', 'tea', 3), ('2022-09-30', 'tea', 4), ('2024-02-29', 'tea', 5)) v(day, product, n);
	create table calendar as select d::TYPE as date, nullif(year(d + interval 6 month), 2022) as fiscal
	from range(date '2021-01-01', date '2025-01-01', interval 1 day) r(d)`

const balances = `metrics: {closing: {expr: sum(n), over_time: last}, opening: {expr: sum(n), over_time: first},
  kinds: {expr: count(*), over_time: last}, held: {expr: sum(n), over_time: last, per: product}}}`

func TestADimensionOfTimeChoosesABalancesMoment(t *testing.T) {
	const in2022 = `'filters': [{'dimension': 'year', 'value': 2022}]`
	for _, timeType := range []string{"date", "timestamp", "timestamptz"} {
		f := compile(t, strings.ReplaceAll(counts, "TYPE", timeType), map[string]string{"stock": `{table: stock, time: day,
  joins: [{table: calendar, key: day, references: date}],
  dimensions: {product: product, year: year(day), fiscal: fiscal, stored: {of_time: true}, mixed: year(day) || product},
  ` + balances})
		for _, c := range [][2]string{
			{`{'metrics': ['closing', 'opening'], 'dimensions': ['year']}`, "2021,12,1; 2022,4,23; 2024,5,5"},
			{`{'metric': 'closing', 'dimensions': ['stored']}`, "2021,12; 2022,4; 2024,5"},
			{`{'metric': 'closing', 'dimensions': ['fiscal']}`, "2021,1; 2023,4; 2024,5; ,23"},
			{`{'metric': 'closing', 'dimensions': ['year'], 'to': '2022-06-30'}`, "2021,12; 2022,23"},
			{`{'metric': 'closing', ` + in2022 + `}`, "4"},
			{`{'metric': 'closing', 'dimensions': ['product']}`, "tea,5"},
			{`{'metric': 'closing', 'dimensions': ['mixed']}`, "2024tea,5"},
			{`{'metric': 'closing', 'dimensions': ['product'], ` + in2022 + `}`, "tea,4"},
			{`{'metric': 'closing', 'dimensions': ['year'], 'filters': [{'dimension': 'product', 'value': 'cups'}]}`, "2021,10"},
			{`{'metric': 'kinds', 'filters': [{'dimension': 'year', 'value': 2023}]}`, ""},
			{`{'metrics': ['kinds', 'held'], 'dimensions': ['year']}`, "2021,2,12; 2022,1,24; 2023,,24; 2024,1,25"},
			{`{'metric': 'kinds', 'dimensions': ['year'], 'grain': 'year', 'to': '2022-12-31', 'fill': true}`,
				"2021-01-01,2021,2; 2021-01-01,2022,; 2022-01-01,2021,; 2022-01-01,2022,1"},
			{`{'metric': 'closing', 'dimensions': ['fiscal', 'year']}`, "2021,2021,1; 2023,2022,4; 2024,2024,5; ,2021,12; ,2022,23"},

			{`{'metric': 'held', 'dimensions': ['fiscal']}`, "2021,1; 2023,24; 2024,25; ,23"},
			{`{'metric': 'held', 'dimensions': ['stored']}`, "2021,12; 2022,24; 2024,25"},
			{`{'metric': 'held', 'dimensions': ['product'], 'filters': [{'dimension': 'year', 'value': 2023}]}`, "cups,20; tea,4"},
			{`{'metric': 'held', 'filters': [{'dimension': 'year', 'value': 2020}]}`, ""},
			{`{'metric': 'held', 'grain': 'quarter', ` + in2022 + `}`, "2022-01-01,23; 2022-04-01,23; 2022-07-01,24; 2022-10-01,24"},
			{`{'metric': 'held', 'from': '2022-07-01', 'to': '2022-12-31', 'compare': 'previous_range', ` + in2022 + `}`,
				"24,23,1,4.347826086957"},
			{`{'metric': 'held', 'from': '2022-01-01', 'to': '2022-12-31', 'compare': 'previous_year', 'fill': true, ` + in2022 + `}`, "24,,,"},
		} {
			f.expect(c[0], c[1])
		}
		expectRowsOf2022(t, f, map[string]string{"closing": "4", "held": "24"})
	}
}

func TestADimensionFollowsATimeThatIsMadeFromAKey(t *testing.T) {
	f := compile(t, strings.ReplaceAll(counts, "TYPE", "date"), map[string]string{"stock": `{table: stock,
  time: "strptime(date_key::varchar, '%Y%m%d')", dimensions: {year: date_key // 10000}, ` + balances})
	f.expect(`{'metrics': ['closing', 'held'], 'dimensions': ['year']}`, "2021,12,12; 2022,4,24; 2024,5,25")
}

func TestADimensionThatPassesChoosesARunningTotalsDay(t *testing.T) {
	const in2022 = `'filters': [{'dimension': 'year', 'value': 2022}]`
	const fridays = `'filters': [{'dimension': 'weekday', 'value': 'Friday'}]`
	for _, timeType := range []string{"date", "timestamp", "timestamptz"} {
		f := compile(t, strings.ReplaceAll(counts, "TYPE", timeType), map[string]string{"stock": `{table: stock, time: day,
  joins: [{table: calendar, key: day, references: date}],
  dimensions: {product: product, year: year(day), quarter: quarter(day), week: week(day), weekday: dayname(day),
    fiscal: fiscal, stored: {of_time: true}, payday: "if(isodow(day) = 5, true, null)", date: day::date,
    feast: "if(day(day) = 30 and month(day) > 3, monthname(day), null)"},
  metrics: {ever: {expr: sum(n), cumulative: all}, ytd: {expr: sum(n), cumulative: year},
    seen: {expr: count(distinct product), cumulative: all}, middle: {expr: median(n), cumulative: all}}}`})
		for _, c := range [][2]string{
			{`{'metrics': ['ever', 'ytd', 'seen', 'middle'], 'dimensions': ['year']}`,
				"2021,13,13,2,2; 2022,40,27,2,3.5; 2023,40,,2,3.5; 2024,45,5,2,4"},
			{`{'metric': 'ever', 'dimensions': ['stored']}`, "2021,13; 2022,40; 2024,45"},
			{`{'metric': 'ever', 'dimensions': ['fiscal']}`, "2021,1; 2023,40; 2024,45; ,36"},
			{`{'metric': 'ytd', 'dimensions': ['quarter'], 'from': '2022-01-01', 'to': '2022-12-31'}`, "1,23; 2,23; 3,27; 4,27"},
			{`{'metric': 'ytd', 'dimensions': ['week'], 'from': '2022-09-20', 'to': '2022-10-03'}`, "38,23; 39,27; 40,27"},
			{`{'metric': 'ever', 'dimensions': ['quarter'], ` + in2022 + `}`, "1,36; 2,36; 3,40; 4,40"},
			{`{'metric': 'ever', 'dimensions': ['product'], ` + in2022 + `}`, "cups,30; tea,10"},
			{`{'metric': 'ever', 'grain': 'year', ` + in2022 + `}`, "2022-01-01,40"},
			{`{'metric': 'ytd', ` + in2022 + `}`, "27"},
			{`{'metric': 'ever', 'filters': [{'dimension': 'year', 'value': 2020}]}`, ""},

			// What recurs divides the rows.
			{`{'metric': 'ever', 'dimensions': ['quarter']}`, "1,28; 2,1; 3,4; 4,12"},
			{`{'metric': 'ever', 'dimensions': ['payday'], ` + in2022 + `}`, "true,16; ,24"},
			{`{'metric': 'ytd', 'dimensions': ['weekday'], ` + in2022 + `}`, "Friday,4; Thursday,23"},
			{`{'metric': 'ever', 'dimensions': ['year'], ` + fridays + `}`, "2021,12; 2022,16; 2023,16; 2024,16"},
			{`{'metric': 'ever', 'from': '2025-01-01', ` + fridays + `}`, "16"},
			{`{'metric': 'ytd', 'dimensions': ['date'], 'from': '2022-09-30', 'to': '2022-09-30', ` + fridays + `}`, "2022-09-30,4"},
			{`{'metric': 'ytd', 'dimensions': ['week'], 'from': '2022-09-20', 'to': '2022-10-03', ` + fridays + `}`, "39,4; 40,4"},
			{`{'metric': 'ever', 'dimensions': ['year', 'quarter'], 'from': '2022-04-01', 'to': '2022-09-30', ` + fridays + `}`,
				"2022,2,12; 2022,3,16"},
			{`{'metric': 'ytd', 'dimensions': ['feast'], 'to': '2022-12-31'}`, "September,4; ,23"},

			// A total is not 0 at a time that is left out.
			{`{'metric': 'ytd', 'grain': 'year', 'fill': true, ` + in2022 + `}`, "2021-01-01,; 2022-01-01,27; 2023-01-01,; 2024-01-01,"},
			{`{'metric': 'ytd', 'dimensions': ['year'], 'grain': 'year', 'to': '2022-12-31', 'fill': true}`,
				"2021-01-01,2021,13; 2021-01-01,2022,; 2022-01-01,2021,; 2022-01-01,2022,27"},
			{`{'metrics': ['ever', 'ytd'], 'dimensions': ['year'], 'fill': true}`, "2021,13,13; 2022,40,27; 2023,40,0; 2024,45,5"},
			{`{'metric': 'ytd', 'grain': 'year', 'fill': true, ` + fridays + `}`, "2021-01-01,12; 2022-01-01,4; 2023-01-01,0; 2024-01-01,0"},
			{`{'metric': 'ever', 'from': '2022-01-01', 'to': '2022-12-31', 'compare': 'previous_year', 'fill': true, ` + in2022 + `}`, "40,,,"},
		} {
			f.expect(c[0], c[1])
		}
		expectRowsOf2022(t, f, map[string]string{"ever": "40", "ytd": "27"})
	}
}

func TestNothingRisesFromDaysThatAFilterLeavesOut(t *testing.T) {
	const request = `{'metric': 'total', 'from': '2022-07-01', 'to': '2022-12-31', 'compare': 'previous_range', 'fill': true, 'filters': [`
	for _, timeType := range []string{"timestamp", "timestamptz"} {
		f := compile(t, strings.ReplaceAll(counts, "TYPE", timeType), map[string]string{"stock": `{table: stock, time: day,
  dimensions: {month: month(day), weekday: dayname(day), hour: hour(day)}, metrics: {total: sum(n)}}`})
		f.expect(request+`{'dimension': 'month', 'value': 9}]}`, "4,,,")
		f.expect(request+`{'dimension': 'month', 'op': 'in', 'values': [3, 9]}]}`, "4,23,-19,-82.608695652174")
		f.expect(request+`{'dimension': 'weekday', 'value': 'Friday'}]}`, "4,0,4,")
		f.expect(request+`{'dimension': 'hour', 'value': 7}]}`, "0,0,0,")
		f.expect(request+`{'dimension': 'month', 'op': 'in', 'values': [5, 9]}], 'grain': 'quarter'}`,
			"2022-07-01,4,,,,2022-01-01,2022-03-31; 2022-10-01,0,0,0,,2022-04-01,2022-06-30")
		f.expect(`{'metric': 'total', 'to': '2021-12-31', 'grain': 'quarter', 'compare': 'previous_period', 'fill': true,
			'filters': [{'dimension': 'month', 'value': 12}], 'order': ['period desc'], 'limit': 1}`, "2021-10-01,12,,,,2021-07-01,2021-09-30")
	}
}

func TestALimitedComparisonOfRunningTotalsNeedsLittleMemory(t *testing.T) {
	f := compile(t, strings.ReplaceAll(counts, "TYPE", "timestamp"), map[string]string{"stock": `{table: stock, time: day,
  dimensions: {quarter: quarter(day)}, metrics: {ytd: {expr: sum(n), cumulative: year}, qtd: {expr: sum(n), cumulative: quarter}}}`})
	f.check(f.session.Exec(f.Context(), "set memory_limit = '200MB'"))
	f.expect(`{'metrics': ['ytd', 'qtd'], 'dimensions': ['quarter'], 'from': '2022-01-01', 'to': '2022-12-31',
		'compare': 'previous_year', 'fill': true, 'rank': 'largest', 'limit': 2}`, "3,27,4,1,26,2600,0,4,; 4,27,0,13,14,107.692307692308,12,-12,-100")
}

// expectRowsOf2022 requires that the rows behind each metric, in that year, add up to a total.
func expectRowsOf2022(t *testing.T, f *fixture, totals map[string]string) {
	t.Helper()
	for metric, want := range totals {
		plan, _, err := f.layer.PlanRows(metrics.RowsRequest{Metric: metric, Filters: []metrics.Filter{{Dimension: "year", Value: "2022"}}})
		f.check(err)
		if got := f.rows("select sum(n) from ("+plan.SQL+")", plan.Params); got != want {
			t.Errorf("the rows behind %s add up to %s, want %s", metric, got, want)
		}
	}
}
