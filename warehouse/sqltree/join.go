package sqltree

import "slices"

// join resolves a join into q's flat list of relations.
func (r *resolver) join(q *Query, reference Node, outer *scope, ctes *cte) visible {
	left := r.from(q, reference.Child("left"), outer, ctes)
	first := len(q.Relations)
	right := r.from(q, reference.Child("right"), &scope{resolver: r, visible: left, outer: outer}, ctes)
	kind, how := JoinType(reference.Text("join_type")), reference.Text("ref_type")
	if !slices.Contains([]JoinType{Inner, Left, Right, Full, Semi, Anti}, kind) ||
		!slices.Contains([]string{"REGULAR", "CROSS", "NATURAL", "ASOF", "POSITIONAL"}, how) {
		abort("a %s %s join", how, kind)
	}

	joined := visible{slices.Concat(left.relations, right.relations), slices.Concat(left.columns, right.columns)}
	using := reference.Strings("using_columns")
	if how == "NATURAL" {
		using = sharedNames(left, right)
	}
	var on []Node
	if len(using) > 0 {
		joined.columns, on = mergeUsing(left, right, using, kind, how == "ASOF")
	} else {
		s := &scope{resolver: r, visible: joined, outer: outer, ctes: ctes}
		on = Conjuncts(s.bind(reference.Child("condition")))
	}

	switch nested := len(q.Relations) > first+1; {
	case how == "POSITIONAL":
		q.UnmodeledFeature = "a POSITIONAL join"
	case !nested:
		relation := q.Relations[first]
		relation.Join, relation.AsOf, relation.On = kind, how == "ASOF", on
		relation.written = reference.Child("right")
	case kind == Inner && how != "ASOF":
		q.Where = append(q.Where, on...)
	default:
		q.Where, q.UnmodeledFeature = append(q.Where, on...), "an outer join to a join in parentheses"
	}
	// In the flat list, a RIGHT or FULL join is to all the relations before it, and comes before every condition in q.Where.
	if slices.ContainsFunc(q.Relations[first+1:], keepsUnmatched) || keepsUnmatched(q.Relations[first]) && len(q.Where) > 0 {
		q.UnmodeledFeature = "a RIGHT or FULL JOIN after a comma, or with a join in parentheses"
	}
	if kind == Semi || kind == Anti {
		return left
	}
	return joined
}

// keepsUnmatched reports whether a relation's rows stay though they match none of the earlier relations'.
func keepsUnmatched(r *Relation) bool { return r.Join == Right || r.Join == Full }

func sharedNames(left, right visible) (names []string) {
	for _, c := range slices.Concat(left.columns, right.columns) {
		if c.name == "" {
			abort("a NATURAL join to a column without a name")
		}
	}
	for _, c := range left.columns {
		if len(right.named(c.name)) > 0 {
			names = append(names, c.name)
		}
	}
	return names
}

// mergeUsing returns the columns of a join by USING, and its condition.
func mergeUsing(left, right visible, names []string, kind JoinType, asOf bool) (columns []column, on []Node) {
	columns, rest := slices.Clone(left.columns), slices.Clone(right.columns)
	for i, name := range names {
		fromLeft, fromRight := left.named(name), right.named(name)
		if len(fromLeft) != 1 || len(fromRight) != 1 {
			abort("which column USING (%s) means", name)
		}
		comparison := "COMPARE_EQUAL"
		if asOf && i == len(names)-1 {
			comparison = "COMPARE_GREATERTHANOREQUALTO"
		}
		on = append(on, Compare(comparison, fromLeft[0].value, fromRight[0].value))

		merged := &columns[slices.IndexFunc(columns, fromLeft[0].is)]
		switch kind {
		case Right:
			merged.relation, merged.value = fromRight[0].relation, fromRight[0].value
		case Full:
			merged.relation, merged.value = nil, Operator("OPERATOR_COALESCE", merged.value, fromRight[0].value)
		}
		rest = slices.DeleteFunc(rest, fromRight[0].is)
	}
	return append(columns, rest...), on
}

func (c column) is(other column) bool { return c.name == other.name && c.relation == other.relation }

// JoinTerms returns what a relation's join condition reads of its rows. It treats rows alike that agree in these.
func (r *Relation) JoinTerms() (terms []Node) {
	isOther := func(ref Ref) bool { return ref.Relation != r }
	for _, condition := range r.On {
		sides := []Node{condition}
		if condition.Class() == "COMPARISON" {
			sides = []Node{condition.Child("left"), condition.Child("right")}
		}
		for _, side := range sides {
			refs := Refs(side)
			if len(refs) > 0 && !slices.ContainsFunc(refs, isOther) {
				terms = append(terms, side)
				continue
			}
			for _, ref := range slices.DeleteFunc(refs, isOther) {
				terms = append(terms, ref.Node())
			}
		}
	}
	return terms
}

// AsWritten returns a node of a joined relation that has a place in the text.
func (r *Relation) AsWritten() Node {
	placed := Find(func(n Node) bool { _, ok := n.Span(); return ok }, r.written)
	return append(placed, r.written)[0]
}
