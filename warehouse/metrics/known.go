package metrics

import (
	"fmt"
	"strings"

	"tarn/warehouse/duckdb"
)

// isKnown is true of a row of the result if a part's lack of rows means 0 there. It is "" if that is always so.
func (s *statement) isKnown(p *part) string {
	switch cut := p.timeCut(); {
	case p.snapshot(): // what is absent from a snapshot is 0, but without a snapshot nothing is known
		return s.hasMoment(p)
	case p.carries() && !cut.isEmpty(): // a level is not 0 at a time that is left out
		return s.hasEnd(p)
	case p.isEarlier && len(cut.conditions) > 0: // nothing rises from days that are left out
		return s.keepsTime(p)
	}
	return ""
}

// hasMoment is true of a row of the result if a part's table has any rows in its stretch of time.
func (s *statement) hasMoment(p *part) string {
	cut := p.timeCut()
	groups := p.momentGroups(cut)
	if len(groups) == 0 {
		return "exists (" + p.momentsFrom(cut) + ")"
	}
	return s.isAmong(p, cut.splits, "select distinct "+strings.Join(groups, ", ")+p.momentsFrom(cut))
}

// hasEnd is true of a row of the result if its stretch of time has a day as of which a part is reported.
func (s *statement) hasEnd(p *part) string {
	cut := p.timeCut()
	ends := selectList(p.endGroups([]string{"*"})) + "\nfrom _ends\nwhere _end is not null"
	isEnd := s.isAmong(p, cut.splits, p.withEnds()+"\n"+ends)
	if !cut.ifPassing {
		return isEnd
	}
	return isEnd + " or not (select " + cut.anyPasses() + " " + p.sharedPassing + ")"
}

// isAmong is true of a row of the result if some stretches of time have its period and its values of some splits.
func (s *statement) isAmong(p *part, splits []string, stretches string) string {
	cut, rows := p.timeCut(), p.aligned(s.define("_moments", stretches))
	var own, wanted []string
	if p.grain != "" {
		own, wanted = []string{periodColumn}, []string{periodColumn}
	}
	for _, name := range splits {
		value := duckdb.Ident(name)
		if cut.ifPassing {
			value = "if((select " + cut.passes(name) + " " + p.sharedPassing + "), " + value + ", null)"
		}
		own, wanted = append(own, value), append(wanted, cut.column(name))
	}
	if len(own) == 0 {
		return "exists (" + rows + ")"
	}
	return isIn(own, wanted, "("+rows+")")
}

// keepsTime is true of a row of the result if the filters of time keep any of a part's days in its period, whether or
// not the table has rows on them.
func (s *statement) keepsTime(p *part) string {
	cut, selected := p.timeCut(), "select distinct true"
	if p.grain != "" {
		selected = "select distinct " + as(p.periodOf(p.day()), periodColumn)
	}
	kept := selected + p.momentsFrom(cut)
	first := "coalesce(" + optionalDate(p.days.from) + ", _first)"
	last := "coalesce(" + optionalDate(p.days.to) + ", " + p.lastDay(p.days, "_last") + ")"
	span := selectList([]string{as(first, "_first"), as(last+" + 1", "_until")}) + "\nfrom " + nested(p.extentOf([]*model{p.model}))
	if hours := cut.fromSteps(nested(span), "hour"); hours != "" {
		kept += "\nunion all\n" + selected + hours + where(append(p.days.conditions(p.model), cut.conditions...))
	}
	return s.isAmong(p, nil, kept)
}

// isIn is true if some values are those of the columns of any of some rows. Structs are equal even if a field is NULL in
// both. A correlated subquery would be slow to run, and several of them slow to plan.
func isIn(values, columns []string, rows string) string {
	return structOf(values) + " in (select " + structOf(columns) + " from " + rows + ")"
}

func structOf(values []string) string {
	fields := make([]string, len(values))
	for i, value := range values {
		fields[i] = fmt.Sprintf("'v%d': %s", i+1, value)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
