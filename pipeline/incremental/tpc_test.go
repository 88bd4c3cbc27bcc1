package incremental_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tarn/pipeline/incremental"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/sqltree"
)

var tpcdsQueries = flag.Int("tpcds", 3, "how many of the 99 TPC-DS queries to refresh")

// A benchmark is one of DuckDB's TPC suites. Its tables are generated into the schema "source", and copied to the lake
// without the rows that batches will bring.
type benchmark struct {
	*testLake
	tables  []string
	queries []string
}

func newBenchmark(t *testing.T, generator, queries string) *benchmark {
	b := &benchmark{testLake: newLakeOf(t, large)}
	b.check(b.session.Exec(t.Context(), "create schema source; call "+generator+"(sf = 0.01, schema = 'source')"))
	b.tables = strings.Split(enginetest.Rows(t, b.session, "select table_name from duckdb_tables()"), "; ")
	for _, name := range b.tables {
		b.overwrite(name, "from source."+name+" where rowid % 100 >= 2")
	}
	var query string
	b.check(b.session.Each(t.Context(), "select query from "+queries+"() order by query_nr", func() error {
		b.queries = append(b.queries, sqltree.TrimEnd(query))
		return nil
	}, &query))
	return b
}

// unordered drops a query's final ORDER BY and LIMIT.
func (b *benchmark) unordered(query string) string {
	tree, err := b.session.Analyzer.Parse(b.t.Context(), query)
	b.check(err)
	tree["modifiers"] = slices.DeleteFunc(tree["modifiers"].([]any), func(modifier any) bool {
		return modifier.(sqltree.Node).Type() != "DISTINCT_MODIFIER"
	})
	query, err = b.session.Analyzer.Render(b.t.Context(), tree)
	b.check(err)
	return query
}

// refreshAll adds and removes a hundredth of every table, twice, and returns the numbers of the queries that were ever
// rebuilt.
func (b *benchmark) refreshAll(models []*model) (rebuilt []int) {
	for batch := range 2 {
		for _, name := range b.tables {
			b.delete(name, fmt.Sprintf("hash(rowid) %% 100 = %d", batch))
			b.insert(name, fmt.Sprintf("from source.%s where rowid %% 100 = %d", name, batch))
		}
		for i, m := range models {
			result := m.refresh()
			if result.FallbackCause != nil {
				b.t.Errorf("query %d: %v", i+1, result.FallbackCause)
			}
			if result.Strategy == incremental.Full && !slices.Contains(rebuilt, i+1) {
				b.t.Logf("query %d: %s", i+1, result.Reason[strings.LastIndex(result.Reason, "changed"):])
				rebuilt = append(rebuilt, i+1)
			}
		}
	}
	return rebuilt
}

func TestTPCH(t *testing.T) {
	t.Parallel()
	b := newBenchmark(t, "dbgen", "tpch_queries")
	var models []*model
	for i, query := range b.queries {
		models = append(models, b.model(fmt.Sprint("q", i+1), b.unordered(query)))
	}
	for i, query := range b.queries {
		if strings.Contains(strings.ToUpper(query), "LIMIT") {
			models = append(models, b.model(fmt.Sprint("limited", i+1), query))
		}
	}
	// 14 and 17 compute with aggregates over all rows; 11, 15 and 22 compare each row with one. Those past 22 are the five
	// that have a LIMIT, with it.
	want := []int{11, 14, 15, 17, 22, 23, 24, 25, 26, 27}
	if got := b.refreshAll(models); !slices.Equal(got, want) {
		t.Errorf("rebuilt %v, want %v", got, want)
	}
}

func TestTPCDS(t *testing.T) {
	t.Parallel()
	b := newBenchmark(t, "dsdgen", "tpcds_queries")
	var models []*model
	for i, query := range b.queries[:*tpcdsQueries] {
		// Some have two columns of one name, which a table cannot.
		models = append(models, b.model(fmt.Sprint("q", i+1), "from ("+b.unordered(query)+")"))
	}
	t.Logf("%d of %d were rebuilt", len(b.refreshAll(models)), len(models))
}
