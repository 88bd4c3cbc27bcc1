package sqltree

import (
	"slices"
	"strconv"
)

// A Query is something that yields rows, with every name in it resolved. Its expressions are bound: each column is a
// node for which RefOf answers, each subquery one for which QueryOf does, and no star, alias or ordinal is left.
//
// Whatever its kind, a query's columns are Outputs computed over its Relations, under its Conditions. That much is
// enough to trace a value; the other fields give the exact meaning of the kinds that have one.
type Query struct {
	Kind      Kind
	Names     []string // of its columns; empty where DuckDB makes one up
	Outputs   []Node   // none for a Stored table
	Relations []*Relation
	Outer     []Ref // the columns of enclosing queries that it reads

	Table string // of a Stored table, folded

	// Of a Selection:
	Where           []Node // conjuncts
	Grouped         bool   // it has a GROUP BY or an aggregate
	GroupBy         []Node
	Having, Qualify Node
	Distinct        bool
	DistinctOn      []Node

	Operator string // of a SetOperation, as in "UNION ALL"; its Relations are its branches

	OrderBy []Node // of a Selection, each with its "expression"
	Sorted  bool   // it has an ORDER BY
	Limits  []Node // what LIMIT and OFFSET depend on

	// UnmodeledFeature names, as a user would, a feature whose effect the fields above leave out, such as "LIMIT".
	// It is "LIMIT" only if there is no other.
	UnmodeledFeature string
	Sampled          bool // it takes a sample, which is an unmodeled feature too

	tree        Node
	resolver    *resolver
	unconfirmed bool // it is taken to have one column, but a struct would make several
}

// A Kind is a family of queries.
type Kind int

// The kinds. Other is VALUES, a table function, PIVOT or a recursive CTE.
const (
	Stored Kind = iota
	Selection
	SetOperation
	Other
)

// A Relation is one use of a query within another. In a Selection, each is joined to all that come before it.
type Relation struct {
	ID    int // unique within what was resolved
	Query *Query
	Names []string // of its columns, as the query that uses it sees them
	Join  JoinType
	AsOf  bool
	On    []Node // conjuncts

	written Node // its table or subquery in the text, if it is joined
	alias   string
	synonym string // the other name of a table function's only column
}

// A JoinType is as DuckDB names it. A cross join is an Inner one without a condition.
type JoinType string

// The join types.
const (
	Inner JoinType = "INNER"
	Left  JoinType = "LEFT"
	Right JoinType = "RIGHT"
	Full  JoinType = "FULL"
	Semi  JoinType = "SEMI"
	Anti  JoinType = "ANTI"
)

// A Ref is a column of a relation.
type Ref struct {
	Relation *Relation
	Index    int
}

// Node is the reference as a bound expression.
func (r Ref) Node() Node { return Node{"class": "COLUMN_REF", "ref": r} }

// RefOf returns the column that a bound expression is, if it is nothing more than that.
func RefOf(expression Node) (Ref, bool) {
	ref, ok := expression["ref"].(Ref)
	return ref, ok
}

// QueryOf returns the query of a bound SUBQUERY expression, or nil for any other.
func QueryOf(expression Node) *Query {
	query, _ := expression["query"].(*Query)
	return query
}

// Node is a query, other than a Stored table, as a bound expression. It renders as the query in parentheses.
func (q *Query) Node() Node {
	return Node{
		"class": "SUBQUERY", "type": "SUBQUERY", "subquery_type": "SCALAR", "comparison_type": "INVALID", "query": q,
	}
}

// HasText reports whether the query was resolved from SQL, and not put together by a caller.
func (q *Query) HasText() bool { return q.tree != nil }

// Refs returns the columns that bound expressions read, each once: also those that their subqueries reach out for,
// but not the subqueries' own.
func Refs(expressions ...Node) []Ref {
	var refs []Ref
	for _, expression := range expressions {
		Walk(expression, func(n Node) bool {
			if ref, ok := RefOf(n); ok {
				refs = appendNew(refs, ref)
			} else if query := QueryOf(n); query != nil {
				refs = appendNew(refs, query.Outer...)
			}
			return true
		})
	}
	return refs
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Conditions returns the expressions that decide which rows a query has, and in what order.
func (q *Query) Conditions() []Node {
	conditions := slices.Concat(q.Where, q.GroupBy, q.DistinctOn, q.OrderBy, q.Limits, []Node{q.Having, q.Qualify})
	for _, relation := range q.Relations {
		conditions = append(conditions, relation.On...)
	}
	return slices.DeleteFunc(conditions, func(n Node) bool { return n == nil })
}

// Expressions returns all of a query's own.
func (q *Query) Expressions() []Node { return append(q.Conditions(), q.Outputs...) }

// DistinctOnAsWritten returns the first term of the query's DISTINCT ON, unbound, which has a place in the text.
func (q *Query) DistinctOnAsWritten() Node {
	for _, modifier := range q.tree.Children("modifiers") {
		if targets := modifier.Children("distinct_on_targets"); len(targets) > 0 {
			return targets[0]
		}
	}
	return nil
}

// OrderTerms returns the expressions of the query's ORDER BY. Those of a SetOperation are not bound, but name its
// columns.
func (q *Query) OrderTerms() (terms []Node) {
	if q.Kind != SetOperation {
		return SortKeys(q.OrderBy)
	}
	for _, modifier := range q.tree.Children("modifiers") {
		for _, term := range SortKeys(modifier.Children("orders")) {
			if at, err := strconv.Atoi(term.Child("literal").Text("text")); err == nil && 1 <= at && at <= len(q.Names) {
				term = Column(q.Names[at-1])
			}
			terms = append(terms, term)
		}
	}
	return terms
}

// SortKeys returns the expressions of the items of an ORDER BY.
func SortKeys(orders []Node) (terms []Node) {
	for _, order := range orders {
		terms = append(terms, order.Child("expression"))
	}
	return terms
}

// LimitAsWritten returns a node of the query's LIMIT that has a place in the text, or nil if it has no LIMIT or OFFSET.
// That is the first term of its ORDER BY, if it has one.
func (q *Query) LimitAsWritten() Node {
	var terms []Node
	for _, modifier := range q.tree.Children("modifiers") {
		terms = append(terms, SortKeys(modifier.Children("orders"))...)
		if isLimit(modifier) {
			terms = append(terms, modifier.Child("limit"), modifier.Child("offset"), modifier)
			return terms[slices.IndexFunc(terms, func(n Node) bool { return n != nil })]
		}
	}
	return nil
}

// Subqueries returns the SUBQUERY nodes within expressions.
func Subqueries(expressions ...Node) []Node {
	return Find(func(n Node) bool { return QueryOf(n) != nil }, expressions...)
}

// Visit calls visit once for q and for every query within it.
func (q *Query) Visit(visit func(*Query)) {
	seen := map[*Query]bool{}
	var descend func(*Query)
	descend = func(q *Query) {
		if seen[q] {
			return
		}
		seen[q] = true
		visit(q)
		for _, relation := range q.Relations {
			descend(relation.Query)
		}
		for _, subquery := range Subqueries(q.Expressions()...) {
			descend(QueryOf(subquery))
		}
	}
	descend(q)
}

// findOuter fills q.Outer, once the rest of q is resolved.
func (q *Query) findOuter() {
	refs := Refs(q.Expressions()...)
	for _, relation := range q.Relations {
		refs = appendNew(refs, relation.Query.Outer...)
	}
	q.Outer = slices.DeleteFunc(refs, func(ref Ref) bool { return slices.Contains(q.Relations, ref.Relation) })
}

// CheckColumns fails unless the query was resolved to as many columns as DuckDB gives it.
func (q *Query) CheckColumns(count int) error {
	if len(q.Names) != count {
		return &UnresolvedError{What: "how many columns the query has"}
	}
	return nil
}
