package incremental_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tarn/pipeline/incremental"
)

// A lookalike makes values that are equal and yet differ. The tables hold doubles, many of them 0.0 or -0.0.
type lookalike struct {
	of       string // makes one of the double in place of ?
	storable bool
}

const someInterval = "case when ? = 1 then interval 1 day when signbit(?) then interval 30 days when ? = 0 then interval 1 month end"

var lookalikes = []lookalike{
	{"?", true},
	{"?::float", true},
	{"[?, 1]", true},
	{"{x: [[?]], y: 1}", true},
	{"map {'k': ?}", true},
	{someInterval, false},
	{"[{term: " + someInterval + "}]", false},
	{"union_value(x := ?)", false},
}

// Each has the columns a, b and c, all of its inputs' type, and a result that does not depend on which of two equal
// values DuckDB takes to stand for both. {x} is the text of x, which tells it from its lookalikes.
var lookalikeShapes = []string{
	`select b as a, c as b, a as c from $1`,
	`select * from $1 where {a} <> {b}`,
	`select a, b, c from $1 union all select c, a, b from $2`,
	`select x.a, y.b, x.c from $1 x join $2 y on x.b = y.a where {x.c} = {y.c}`,
	`select x.a, y.b, y.c from $1 x left join $2 y on x.b = y.a and {x.c} = {y.c}`,
	`select x.a, y.b, z.c from $1 x join $2 y on {x.a} = {y.a} and {x.b} = {y.b} left join $1 z on z.a = y.c and z.b = x.c`,
	`select x.a, x.b, y.c from $1 x left join $2 y on len({x.a}) >= len({y.a}) and len({x.a}) < len({y.b})`,
	`select * from $1 x semi join $2 y on {x.a} = {y.b} and x.c = y.c`,
	`select * from $1 x where not exists (from $2 y where y.a = x.b and {y.c} = {x.c} and {y.b} = {x.a})`,
	`select * from $1 where {a} || {b} in (select {b} || {c} from $2)`,
	`select min(a) as a, min(b) as b, min(c) as c from $1 group by {a}, {b}, {c} having count(*) % 2 = 1`,
	`select * from $1 qualify count(*) over (partition by a) % 2 = 0`,
	`select * from $1 qualify row_number() over (partition by a order by {a}, {b}, {c}) = 1`,
	`select min(a) as a, min(a) as b, min(a) as c
		 from (select a, count(*) over (partition by a) as n from $1) group by {a} having max(n) % 2 = 0`,
	`select * from $1 x semi join (from $2 qualify count(*) over (partition by a) % 2 = 0) y on {x.b} = {y.a}`,
}

var asText = strings.NewReplacer("{", "(", "}", ")::varchar")

func generateOver(random *rand.Rand, values lookalike, depth int) string {
	query := asText.Replace(lookalikeShapes[random.IntN(len(lookalikeShapes))])
	for _, placeholder := range []string{"$1", "$2"} {
		of := func(column string) string { return strings.ReplaceAll(values.of, "?", column) + " as " + column }
		input := fmt.Sprintf("select %s, %s, %s from t%d", of("a"), of("b"), of("c"), 1+random.IntN(2))
		if depth > 0 && random.IntN(2) == 0 {
			input = generateOver(random, values, depth-1)
		}
		query = strings.ReplaceAll(query, placeholder, "("+input+")")
	}
	return query
}

func TestChangesBetweenEqualValuesAreFollowed(t *testing.T) {
	zeros := []string{"null", "0", "0", "'-0.0'", "'-0.0'", "1"}
	for first := *firstSeed; first < *firstSeed+*cases; first += perLake {
		t.Run(fmt.Sprint("seed ", first), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(first), 1))
			l := newLakeOf(t, size(random.IntN(3)))
			l.overwrite("t1", randomRows(random, 6, zeros, "double"))
			l.overwrite("t2", randomRows(random, 6, zeros, "double"))
			models := make([]*model, perLake)
			for i := range models {
				values := lookalikes[random.IntN(len(lookalikes))]
				query := generateOver(random, values, random.IntN(2))
				if !values.storable || random.IntN(2) == 0 {
					query = asText.Replace("select {a} as a, {b} as b, {c} as c from (") + query + ")"
				}
				models[i] = l.model(fmt.Sprint("m", i), query)
			}
			for range batches {
				name, column := fmt.Sprint("t", 1+random.IntN(2)), 'a'+random.IntN(3)
				if random.IntN(3) > 0 { // some zeros change their signs, and nothing else changes
					l.overwrite(name, fmt.Sprintf("select * replace (if(%[1]c = 0 and hash(a, b, c, %[2]d) %% 2 = 0, -%[1]c, %[1]c) as %[1]c) from %[3]s",
						column, random.IntN(100), name))
				} else {
					l.delete(name, fmt.Sprintf("signbit(%c) and rowid %% 2 = 0", column))
					l.insert(name, randomRows(random, 1+random.IntN(2), zeros, "double"))
				}
				refreshInPart(t, models)
			}
		})
	}
}

// Each table starts with the first rows, and then has the second.
func TestAZeroChangesItsSign(t *testing.T) {
	const plus, minus = "(1, 0), (2, 1)", "(1, '-0.0'), (2, 1)"
	for name, c := range map[string]struct {
		query, before, after string
		key                  []string
		rebuiltFor           string
	}{
		"with a key":        {query: "from t", key: []string{"id"}},
		"as the key":        {query: "from t", key: []string{"x"}},
		"beside its twin":   {query: "select x from t", before: "(1, 0), (2, '-0.0'), (3, 0)", after: "(1, 0), (3, 0)"},
		"as a group":        {query: "select x, count(*) as n from t group by x"},
		"leaving a group":   {query: "select x, count(*) as n from t group by x", before: "(1, 0), (2, '-0.0')", after: "(1, 0)"},
		"in a total":        {query: "select id, count(distinct id) filter (signbit(x)) as n from t group by id"},
		"in a rebuild":      {query: "from t limit 9", rebuiltFor: "LIMIT"},
		"as a variant":      {query: "select variant_typeof(v) as kind from (select if(signbit(x), 1::bigint::variant, 1::variant) as v from t)", rebuiltFor: "a VARIANT"},
		"in a collation":    {query: "select v from (select if(signbit(x), 'a', 'A') collate nocase as v from t)", rebuiltFor: "a COLLATE"},
		"in a lateral join": {query: "select id, v::varchar as v from t, unnest([x]) u(v)"},
		"joining its twin in a total": {
			query:  "select id, count(distinct id) filter (signbit(x)) as n from t group by id",
			before: "(1, '-0.0')", after: "(1, '-0.0'), (1, 0)",
		},
		"joining its twin in a window": {
			query:  "select id from t semi join (from t qualify count(*) over (partition by x) > 1) u on t.x::varchar = u.x::varchar",
			before: "(1, 0)", after: "(1, 0), (2, '-0.0')",
		},
		"cast by a union": {
			query:  "select x, n from (select x, count(*) over (partition by x) as n from t union all select 'none', 0) qualify count(*) over (partition by x) > 0",
			before: "(1, 0)", after: "(1, 0), (2, '-0.0')",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLakeOf(t, large)
			rows := func(values string) string {
				return "from (values " + strings.ReplaceAll(values, ")", "::double)") + ") v(id, x)"
			}
			l.overwrite("t", rows(cmp.Or(c.before, plus)))
			m := l.model("m", c.query, c.key...)
			l.overwrite("t", rows(cmp.Or(c.after, minus)))
			result := m.refresh()
			if rebuilt := result.Strategy == incremental.Full; rebuilt != (c.rebuiltFor != "") || !strings.Contains(result.Reason, c.rebuiltFor) {
				t.Errorf("%s: %s (%v)", result.Strategy, result.Reason, result.FallbackCause)
			}
		})
	}
}

func TestCompareTellsZerosApartButNotNaNs(t *testing.T) {
	for _, values := range lookalikes {
		if !values.storable {
			continue
		}
		l := newLake(t)
		for pair, differ := range map[[2]string]bool{
			{"0", "-0.0"}: true, {"-0.0", "-0.0"}: false, {"nan", "-nan"}: false, {"1e-20", "-0.0"}: false,
		} {
			table := func(name, number string) {
				l.overwrite(name, "select "+strings.ReplaceAll(values.of, "?", "'"+number+"'::double")+" as v")
			}
			table("stored", pair[0])
			table("fresh", pair[1])
			mismatch, err := incremental.Compare(t.Context(), l.session, l.latest("stored"), l.latest("fresh"))
			l.check(err)
			if (mismatch != nil) != differ {
				t.Errorf("%s of %v: got the mismatch %+v", values.of, pair, mismatch)
			}
		}
	}
}
