package compile

import (
	"context"
	"strings"

	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// An operand is one side of a comparison in a panel's query.
type operand struct {
	comparison sqltree.Node
	field      string
}

// operandsOf has none for a node that is no comparison.
func operandsOf(n sqltree.Node) (operands []operand) {
	if n.Class() != "COMPARISON" && n.Class() != "BETWEEN" {
		return nil
	}
	for field := range strings.FieldsSeq("left right input lower upper") {
		if n.Child(field) != nil {
			operands = append(operands, operand{n, field})
		}
	}
	return operands
}

func (o operand) span() sqltree.Span {
	span, _ := o.comparison.Span()
	return span
}

// isIn reports whether a node, perhaps of a copy of the query, is the operand's comparison.
func (o operand) isIn(n sqltree.Node) bool {
	span, _ := n.Span()
	return n.Type() == o.comparison.Type() && span == o.span()
}

func isColumn(n sqltree.Node) bool { return n.Class() == "COLUMN_REF" }

// isOfParameters reports whether the operand is made from $from or $to, and from no column.
func (o operand) isOfParameters() bool {
	value := o.comparison.Child(o.field)
	return len(sqltree.Find(isParameter, value)) > 0 && len(sqltree.Find(isColumn, value)) == 0
}

// applied is an expression with a value in the place of its column.
func applied(expression, value sqltree.Node) sqltree.Node {
	return sqltree.Rewrite(expression, func(n sqltree.Node) (sqltree.Node, bool) { return value, isColumn(n) })
}

// These bind only if x is a date, and only if it is a timestamp: dates differ by a number, and timestamps by an interval.
const (
	ifDate      = "last_day(x) is null and (x - x) % 2 = 0"
	ifTimestamp = "last_day(x) is null and epoch(x - x) is null"
)

// binds has DuckDB bind the query with a condition on x, the operand, in the comparison's place, so that names mean
// what they do there.
func (o operand) binds(ctx context.Context, s *engine.Session, tree sqltree.Node, onX string) bool {
	parsed, err := s.Analyzer.Parse(ctx, "select "+onX+", date '2000-01-01'")
	if err != nil {
		return false
	}
	condition, day := applied(parsed.Children("select_list")[0], o.comparison.Child(o.field)), parsed.Children("select_list")[1]
	tree = sqltree.Rewrite(tree, func(n sqltree.Node) (sqltree.Node, bool) { return withAliasOf(condition, n), o.isIn(n) })
	tree = sqltree.Rewrite(tree, func(n sqltree.Node) (sqltree.Node, bool) { return withAliasOf(day, n), isParameter(n) })
	probe, err := s.Analyzer.Render(ctx, tree)
	if err == nil {
		_, err = s.Analyzer.Describe(ctx, probe)
	}
	return err == nil
}
