package incremental_test

import (
	"fmt"
	"strings"
	"testing"

	"tarn/pipeline/incremental"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

// Bounds, floors and totals pass values through text and through the log's statistics. Each type's table starts with
// its first two values, gains the others one by one, and then loses some rows.
func TestValuesAtTheEdgesOfTheirTypes(t *testing.T) {
	long := strings.Repeat("é", 200)
	edges := map[string][]string{
		"date":           {"2026-03-29", "1969-12-31", "290000-01-01", "0044-03-15 (BC)", "12026-01-01"},
		"timestamp":      {"2026-03-29", "1969-12-31 23:59:59.9995", "290000-01-01", "0044-03-15 (BC)", "12026-01-01"},
		"timestamptz":    {"2026-04-05 02:30:00+13", "1850-01-01", "2026-04-05 02:30:00+12", "290000-01-01", "0044-03-15 (BC) 00:00:00+00"},
		"decimal(38,35)": {"1.5", "0", "1e-35", "-1e-35"},
		"bigint":         {"1", "0", "9223372036854775807", "9007199254740993"},
		"varchar":        {"a", long + "b", long + "a", long + "c", ""},
	}
	queries := []string{
		`select a, min(b) as low, count(distinct b) as n from t group by a`,
		`select a, sum(b) as total from t group by a`,
		`select date_trunc('month', b) as a, median(a) as n from t group by 1`,
		`from t qualify row_number() over (partition by a order by b desc) = 1`,
		`select t.a, u.n from t join (select b, count(*) as n from t group by b) u using (b)`,
	}
	for sqlType, values := range edges {
		t.Run(sqlType, func(t *testing.T) {
			t.Parallel()
			l := newLakeOf(t, large)
			l.session = enginetest.Session(t, engine.Options{
				Threads: 1, IndexDir: t.TempDir(), AsIfLarge: true, TimeZone: "Pacific/Auckland",
			})
			rows := func(value string) string {
				return fmt.Sprintf("select range as a, '%s'::%s as b from range(2)", value, sqlType)
			}
			l.overwrite("t", rows(values[0]))
			l.insert("t", rows(values[1]))
			var models []*model
			for i, query := range queries {
				if l.session.Exec(t.Context(), "describe "+query) == nil {
					models = append(models, l.model(fmt.Sprint("m", i), query))
				}
			}
			refresh := func() {
				for _, m := range models {
					if result := m.refresh(); result.Strategy != incremental.Incremental {
						t.Errorf("%s\n%s: %s (%v)", m.query, result.Strategy, result.Reason, result.FallbackCause)
					}
				}
			}
			for _, value := range values[2:] {
				l.insert("t", rows(value))
				refresh()
			}
			l.delete("t", "a = 0 and b >= (select b from ("+rows(values[0])+") limit 1)")
			refresh()
		})
	}
}
