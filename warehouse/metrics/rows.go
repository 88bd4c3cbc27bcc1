package metrics

import (
	"strings"
	"time"

	"tarn/warehouse/duckdb"
)

// A RowsRequest asks for the rows behind a number.
type RowsRequest struct {
	Metric  string    `json:"metric"`
	Filters []Filter  `json:"filters,omitempty"`
	From    string    `json:"from,omitempty" format:"date"`
	To      string    `json:"to,omitempty" format:"date"`
	Lenient bool      `json:"lenient,omitempty" doc:"Leaves out what the metric cannot take, and lists it as ignored."`
	Fill    bool      `json:"fill,omitempty" doc:"As in the request for the number."`
	Today   time.Time `json:"-"` // as in Request
}

// A RowSet is the rows of one table that go into a metric in the same way.
type RowSet struct {
	Table string `json:"table"`
	SQL   string `json:"sql"`
	Note  string `json:"note,omitempty" doc:"Which rows these are, if not simply those of the range."`
}

// PlanRows selects the rows that a metric is computed from, as a set for each table and each treatment of time in it.
// The plan's SQL is the first set's. Its error is a *RequestError.
func (l *Layer) PlanRows(r RowsRequest) (Plan, []RowSet, error) {
	q, err := l.newQuery(&Request{
		Metric: r.Metric, Filters: r.Filters, From: r.From, To: r.To, Lenient: r.Lenient, Fill: r.Fill, Today: r.Today,
	})
	if err == nil && len(q.having) > 0 {
		err = mistakef("rows cannot be filtered by a metric")
	}
	if err != nil {
		return Plan{}, nil, err
	}
	var parts []*part
	for _, m := range q.metrics[0].measures {
		p := find(parts, func(p *part) bool { return p.model == m.model && p.timing == m.timing })
		if p == nil {
			p = q.newPart(m.model, m.timing, modelsOf(q.metrics...))
			parts = append(parts, p)
		}
		p.add(m)
	}
	sets := make([]RowSet, len(parts))
	for i, p := range parts {
		sets[i] = p.rows()
	}
	return q.plan(sets[0].SQL), sets, nil
}

// rows are those that the part aggregates, when there is no grain, and that any of its measures takes.
func (p *part) rows() RowSet {
	with, own, from := "", duckdb.Ident(p.model.Table)+".*", p.from()
	conditions, note := p.conditions(p.days), ""
	switch {
	case p.cumulative == "all":
		from, conditions = p.runningFrom(), append(p.runningConditions(), p.day()+" <= (from _ends)")
		with, note = p.withEnds()+"\n", "A running total counts all rows up to the end of the range, earlier ones too, but none without a date."
	case p.cumulative != "":
		start := "(select " + p.layer.periodOf("_end", p.cumulative) + " from _ends)"
		from, conditions = p.runningFrom(), append(p.runningConditions(), p.day()+" between "+start+" and (from _ends)")
		with, note = p.withEnds()+"\n", "A running total counts the rows since the start of its last "+p.cumulative+"."
	case p.per != "":
		own, from, conditions = own+" exclude (_since, _until)", p.carriedFrom(), p.carriedConditions()
		with, note = p.withEnds()+"\n", "This balance counts the newest row of each thing, as of the end of the range."
	case p.overTime != "":
		conditions = append(conditions, p.atEdge())
		note = "A balance counts the rows of the " + p.overTime + " moment in the range."
	}
	sql := with + selectList(append([]string{own}, p.joinedValues()...)) + from + where(append(conditions, p.taken()...))
	return RowSet{Table: p.model.Table, SQL: sql, Note: note}
}

// taken is the condition, if one is needed, that a row passes the filters of any measure.
func (p *part) taken() []string {
	var takes []string
	for _, m := range p.measures {
		if len(m.filters) == 0 {
			return nil
		}
		takes = addNew(takes, "("+m.condition()+")")
	}
	return []string{"(" + strings.Join(takes, " or ") + ")"}
}

// joinedValues are the joined columns that the measures read, without which the rows could not be added up.
func (p *part) joinedValues() (columns []string) {
	for _, m := range p.measures {
		for _, path := range m.call.joined {
			columns = addNew(columns, as(qualified(path[:]...), strings.Join(path[:], ".")))
		}
	}
	return columns
}
