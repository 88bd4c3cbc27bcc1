package api_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"tarn/web/api"
)

const checkBoard = "GET /api/dashboards/board/check"

func (f *fixture) writeBoard(panels ...string) {
	f.Helper()
	f.check(os.MkdirAll(f.workspace.Project.Path("dashboards"), 0o700))
	f.write("dashboards/board.yml", "panels:\n  - "+strings.Join(panels, "\n  - "))
}

func TestAMistakeCostsOnlyItsPanel(t *testing.T) {
	f := start(t, "grants: {reader: [silver]}")
	f.run()
	f.writeBoard(
		"{type: figure, metric: revenue}",
		"{type: figure, sql: select sum(amount) from sales where day::timestamp + interval 1 hour between $from and $to}",
		"{type: bar, metric: revenue, by: prodcut}",
		"{type: figure, sql: select count(*) from silver_orders}",
		"{type: figure, sql: select sum(amount) from sales where day between $from and $to}",
	)
	ofPanels := []scenario{
		{f.operator, checkBoard, "", 200, "dashboards/board.yml:3: $to is a date"},
		{f.operator, checkBoard, "", 200, "::date between $from and $to"},
		{f.operator, checkBoard, "", 200, "`file`:`dashboards/board.yml`,`line`:4"},
		{f.reader, checkBoard, "", 200, "dashboards/board.yml:3; "},
		{f.reader, checkBoard, "", 200, "`index`:3"},
		{f.reader, checkBoard, "", 200, "!$to"},
		{f.reader, checkBoard, "", 200, "!`index`:0"},
		{f.reader, checkBoard, "", 200, "!`index`:4"},
	}
	f.expect(ofPanels...)
	f.expect([]scenario{
		{f.reader, sql, "{`sql`: `select note from silver_orders where order_id = 1`}", 200, "lower-one"},
		{f.operator, "GET /api/deliveries/rows?source=orders", "", 200, "lower-ten"},
	}...)

	f.write("models/silver/contacts.sql", "select nonsense")
	f.expect(ofPanels...)
}

func TestWhatAMarkHasClosedNamesTheMark(t *testing.T) {
	f := start(t, "")
	f.run()
	f.writeBoard("{type: figure, metric: orders}", "{type: figure, sql: select max(amount) from sales}")
	digest := func() string { return f.do(f.reader, checkBoard, "").Header.Get("Tarn-Definitions") }
	before := digest()
	f.write("sources/orders.yml", strings.Replace(f.read("sources/orders.yml"),
		"amount: decimal(18,2)", "amount: {type: 'decimal(18,2)', pii: true}", 1))
	const named = "mark in a source has closed sales.amount"
	f.expect([]scenario{
		{f.reader, "POST /api/metrics/query", "{`metric`: `revenue`}", 400, named},
		{f.reader, "POST /api/metrics/query", "{`metric`: `revenu`}", 400, "!" + named},
		{f.reader, checkBoard, "", 200, named},
		{f.reader, checkBoard, "", 200, "!`index`:0"},
	}...)
	if digest() == before {
		t.Error("open pages are not told of the mark")
	}
}

func TestAPanelsDayBeginsAtItsFirstMidnight(t *testing.T) {
	// There is a row an hour. The Azores' 27th of October has 25 hours, of which the first two begin at midnight.
	const hours = "(from range(timestamptz '2024-10-20 00:00:00Z', timestamptz '2024-11-01 00:00:00Z', interval 1 hour) r(ts))"
	conditions := []string{
		"ts >= $from and ts < $to::date + 1",
		"$from <= ts and $to::date + interval 1 day > ts",
		"ts between $from and $to::date + interval 1 day - interval 1 second",
		"ts >= (select $from::date) and ts::date <= $to",
	}
	var panels []string
	for _, condition := range conditions {
		panels = append(panels, `{type: figure, sql: "select count(*) from `+hours+` where `+condition+`"}`)
	}
	queries := func(f *fixture) []api.PanelQuery {
		f.run()
		f.writeBoard(append(panels, "{type: figure, sql: select count(*) from sales where day between $from and $to}")...)
		var check api.DashboardCheck
		f.check(json.Unmarshal([]byte(f.do(f.reader, checkBoard, "").body), &check))
		return check.Queries
	}
	if found := queries(start(t, "timezone: America/New_York")); len(found) > 0 {
		t.Errorf("New York has one midnight a day, but got %v", found)
	}
	f := start(t, "timezone: Atlantic/Azores")
	found := queries(f)
	if len(found) != len(conditions) {
		t.Fatalf("got %v", found)
	}
	for _, panel := range found {
		for day, want := range map[string]string{"2024-10-26": "[[24]]", "2024-10-27": "[[25]]"} {
			body, err := json.Marshal(map[string]any{"sql": panel.SQL, "params": map[string]string{"from": day, "to": day}})
			f.check(err)
			f.expect(scenario{f.reader, sql, string(body), 200, want})
		}
	}
}

func TestAMistakenMetricLeavesTheRestOfTheLineage(t *testing.T) {
	f := start(t, "")
	f.run()
	const impact = "GET /api/lineage/impact?column=silver_orders.amount"
	f.expect(scenario{f.reader, impact, "", 200, "!incomplete"})
	for _, mistaken := range []string{"{table: sales, metrics: {lost: sum(amont)}}", "{table: sales, metrics: ["} {
		f.write("metrics/more.yml", mistaken)
		f.expect([]scenario{
			{f.reader, "GET /api/lineage", "", 200, "`incomplete`:true"},
			{f.reader, impact, "", 200, "`incomplete`:true"},
			{f.reader, impact, "", 200, "`id`:`metrics/sales.revenue`"},
		}...)
	}
}
