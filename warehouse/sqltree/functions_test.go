package sqltree_test

import (
	"strings"
	"testing"

	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/sqltree"
)

// A new DuckDB may bring aggregates that the resolver would take for scalar functions.
func TestEveryAggregateIsKnown(t *testing.T) {
	s := enginetest.Session(t, engine.Options{})
	names := enginetest.Rows(t, s, `
		with recursive aggregates(name) as (
			select function_name from duckdb_functions() where function_type = 'aggregate'
			union
			select function_name from duckdb_functions(), aggregates
			where function_type = 'macro' and macro_definition not ilike '%select%'
				and name in regexp_extract_all(macro_definition, '(\w+)"?\(', 1)
		) from aggregates`)
	for name := range strings.SplitSeq(names, "; ") {
		if !sqltree.IsAggregate(sqltree.Node{"class": "FUNCTION", "function_name": name}) {
			t.Errorf("%s is not known as an aggregate", name)
		}
	}
	if !strings.Contains(names, "wavg") {
		t.Errorf("the macros were not found: %s", names)
	}
}

func TestTablesFollowsTheScopeOfCTEs(t *testing.T) {
	s := enginetest.Session(t, engine.Options{})
	for query, want := range map[string]string{
		`with a as (from a), b as (from a, c), c as (from b) from c, d`:     "a c d",
		`with recursive r as (from r union all from r, s) from r`:           "r s",
		`select (with x as (select 1) from x) from x where 1 in (from "Y")`: "x Y",
	} {
		tree, err := s.Parse(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		if got := engine.Join(sqltree.Tables(tree), " ", sqltree.TableName); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}
