package compile

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// A lastDayTest compares something with a panel's $to, in a way that is meant to treat all of that day alike.
// A timestamp does not: it is compared with the day's midnight.
type lastDayTest struct {
	operand        // what is compared with $to
	bound   string // the field that may hold $to
}

// lastDayFields has, for each such comparison, the fields that may hold $to, and the one that it is then compared with.
var lastDayFields = map[string]map[string]string{
	"COMPARE_BETWEEN":              {"upper": "input"},
	"COMPARE_LESSTHANOREQUALTO":    {"right": "left"},
	"COMPARE_GREATERTHAN":          {"right": "left"},
	"COMPARE_GREATERTHANOREQUALTO": {"left": "right"},
	"COMPARE_LESSTHAN":             {"left": "right"},
	"COMPARE_EQUAL":                {"right": "left", "left": "right"},
	"COMPARE_NOTEQUAL":             {"right": "left", "left": "right"},
}

// lostLastDays finds where a panel's query compares a timestamp with $to. The session has its tables. resolved is the
// same query with the days of withSampleDays, or nil.
func lostLastDays(ctx context.Context, s *engine.Session, tree sqltree.Node, resolved *sqltree.Query) (lost []lastDayTest) {
	sqltree.Walk(tree, func(n sqltree.Node) bool {
		for bound, field := range lastDayFields[n.Type()] {
			test := lastDayTest{operand{n, field}, bound}
			if test.isMeantAsDay(resolved) && test.binds(ctx, s, tree, ifTimestamp) {
				lost = append(lost, test)
			}
		}
		return true
	})
	return lost
}

func isParameter(n sqltree.Node) bool { return n.Class() == "PARAMETER" }

func isLastDay(n sqltree.Node) bool {
	for n.Class() == "CAST" {
		n = n.Child("child")
	}
	return isParameter(n) && strings.EqualFold(n.Text("identifier"), "to")
}

// The days that stand for $from and $to in a resolved query. No query would name them itself.
const sampleFrom, sampleTo = "1583-01-02", "1583-01-30"

func withSampleDays(tree sqltree.Node) sqltree.Node {
	return sqltree.Rewrite(tree, func(n sqltree.Node) (sqltree.Node, bool) {
		if isLastDay(n) {
			return withAliasOf(sqltree.Text(sampleTo), n), isParameter(n)
		}
		return withAliasOf(sqltree.Text(sampleFrom), n), isParameter(n)
	})
}

// isMeantAsDay reports whether the bound is the last of some days, and the value is not cut to a whole day.
func (t lastDayTest) isMeantAsDay(resolved *sqltree.Query) bool {
	comparison := withSampleDays(t.comparison)
	if resolved != nil {
		resolved.Visit(func(q *sqltree.Query) {
			for _, n := range sqltree.Find(t.isIn, q.Expressions()...) {
				comparison = n
			}
		})
	}
	if isMidnight(comparison.Child(t.field)) {
		return false
	}
	// In `sold_at > $to - 7`, the earlier day begins the days that are meant.
	isStrict := t.comparison.Type() == "COMPARE_GREATERTHAN" || t.comparison.Type() == "COMPARE_LESSTHAN"
	return slices.ContainsFunc(possibleValues(comparison.Child(t.bound)), func(bound sqltree.Node) bool {
		return isSample(bound, sampleTo) || !isStrict && endsOtherDays(bound)
	})
}

// origin follows a column back through the subqueries that select it.
func origin(n sqltree.Node) sqltree.Node {
	if ref, ok := sqltree.RefOf(n); ok && ref.Relation.Query.Kind == sqltree.Selection {
		return origin(ref.Relation.Query.Outputs[ref.Index])
	}
	return n
}

// choosers are the functions that return one of their arguments.
var choosers = strings.Fields("least greatest if")

// possibleValues looks through whatever only passes on one of its operands, such as a cast, least or a subquery.
func possibleValues(n sqltree.Node) (values []sqltree.Node) {
	n = origin(n)
	var operands []sqltree.Node
	switch {
	case n.Class() == "CAST":
		operands = append(operands, n.Child("child"))
	case n.Class() == "CASE":
		operands = append(operands, n.Child("else_expr"))
		for _, branch := range n.Children("case_checks") {
			operands = append(operands, branch.Child("then_expr"))
		}
	case n.Type() == "OPERATOR_COALESCE":
		operands = n.Children("children")
	case slices.Contains(choosers, sqltree.FunctionName(n)):
		operands = sqltree.Arguments(n)
	case sqltree.QueryOf(n) != nil:
		operands = sqltree.QueryOf(n).Outputs
	default:
		return []sqltree.Node{n}
	}
	for _, operand := range operands {
		values = append(values, possibleValues(operand)...)
	}
	return values
}

func isSample(n sqltree.Node, day string) bool { return n.Child("literal").Text("text") == day }

// endsOtherDays reports whether an expression is whole days before $from or $to, as the end of an earlier period is, or
// the last day of their month.
func endsOtherDays(n sqltree.Node) bool {
	name, arguments := sqltree.FunctionName(n), sqltree.Arguments(n)
	isEarlier := name == "-" && len(arguments) == 2 && len(sqltree.Find(isPartOfDay, origin(arguments[1]))) == 0
	if !isEarlier && (name != "last_day" || len(arguments) != 1) {
		return false
	}
	return slices.ContainsFunc(possibleValues(arguments[0]), func(day sqltree.Node) bool {
		return isSample(day, sampleFrom) || isSample(day, sampleTo) || endsOtherDays(day)
	})
}

var partOfDay = regexp.MustCompile(`(?i)hour|min|sec|\d:\d|\d ?(h|hrs?|m|s|ms|us)\b`)

// isPartOfDay finds the unit of an interval, which is in the name of a function such as to_hours, or in its text.
func isPartOfDay(n sqltree.Node) bool {
	return partOfDay.MatchString(sqltree.FunctionName(n) + n.Child("literal").Text("text"))
}

var wholeDays = strings.Fields("day week month quarter year")

// isMidnight reports whether a value is cut to a whole day. date_trunc gives a timestamp even for a date.
func isMidnight(bound sqltree.Node) bool {
	bound = origin(bound)
	return sqltree.FunctionName(bound) == "date_trunc" &&
		slices.Contains(wholeDays, sqltree.Fold(sqltree.Arguments(bound)[0].Child("literal").Text("text")))
}

// withAliasOf is an expression under the alias of the one that it replaces.
func withAliasOf(expression, replaced sqltree.Node) sqltree.Node {
	named := maps.Clone(expression)
	named["alias"] = replaced.Text("alias")
	return named
}

// corrected is the comparison of the timestamp's day.
func (t lastDayTest) corrected(ctx context.Context, s *engine.Session) string {
	write := func(field string) string {
		operand := t.comparison.Child(field)
		if isLastDay(operand) {
			return "$to"
		}
		text, _ := s.Analyzer.Render(ctx, sqltree.Select(nil, operand)) // the probe that holds it was rendered
		text = strings.TrimPrefix(text, "SELECT ")
		if field == t.field {
			return text + "::date"
		}
		return text
	}
	if !isLastDay(t.comparison.Child(t.bound)) { // DuckDB spells an interval as nobody would write it
		return write(t.field) + " in this comparison"
	}
	if t.comparison.Type() == "COMPARE_BETWEEN" {
		return write("input") + " between " + write("lower") + " and $to"
	}
	return write("left") + " " + comparisonSymbols[t.comparison.Type()] + " " + write("right")
}

var comparisonSymbols = map[string]string{
	"COMPARE_LESSTHANOREQUALTO": "<=", "COMPARE_GREATERTHAN": ">", "COMPARE_GREATERTHANOREQUALTO": ">=",
	"COMPARE_LESSTHAN": "<", "COMPARE_EQUAL": "=", "COMPARE_NOTEQUAL": "<>",
}
