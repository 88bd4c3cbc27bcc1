package metrics

import "strings"

// isKnown is true of a row of the result if a part's lack of rows means 0 there. It is "" if that is always so.
func (s *statement) isKnown(p *part) string {
	switch cut := p.timeCut(); {
	case p.snapshot(): // what is absent from a snapshot is 0, but without a snapshot nothing is known
		return s.hasMoment(p)
	case p.carries() && !cut.isEmpty(): // a level is not 0 at a time that is left out
		return s.hasEnd(p)
	case p.isEarlier && len(cut.conditions) > 0 && p.days.bounded(): // nothing rises from days that are left out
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
	return s.isAmong(p, "select distinct "+strings.Join(groups, ", ")+p.momentsFrom(cut))
}

// hasEnd is true of a row of the result if its stretch of time has a day as of which a part is reported.
func (s *statement) hasEnd(p *part) string {
	cut := p.timeCut()
	ends := selectList(p.endGroups([]string{"*"})) + "\nfrom _ends" + cut.passingJoin() + "\nwhere _end is not null"
	isEnd := s.isAmong(p, p.withEnds()+"\n"+ends)
	if !cut.ifPassing {
		return isEnd
	}
	return isEnd + " or not (select " + cut.anyPasses() + " " + p.sharedPassing + ")"
}

// isAmong is true of a row of the result if some stretches of time have its period and its values of a part's splits.
func (s *statement) isAmong(p *part, stretches string) string {
	rows := "from (" + p.aligned(s.define("_moments", stretches)) + ")" + where(p.timeCut().same())
	if p.grain == "" {
		return "exists (" + rows + ")"
	}
	return "period in (select period " + rows + ")"
}

// keepsTime is true if the filters of time keep any of a part's days, whether or not the table has rows on them.
func (s *statement) keepsTime(p *part) string {
	cut := p.timeCut()
	kept := "select 1" + p.momentsFrom(cut)
	span := selectList([]string{as(dateLiteral(*p.days.from), "_first"), as(dateLiteral(p.days.to.AddDate(0, 0, 1)), "_until")})
	if hours := cut.fromSteps(nested(span), "hour"); hours != "" {
		kept += "\nunion all\nselect 1" + hours + where(append(p.days.conditions(p.model), cut.conditions...))
	}
	return "exists (from " + s.define("_kept", kept+"\nlimit 1") + ")"
}
