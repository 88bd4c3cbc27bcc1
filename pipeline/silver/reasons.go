package silver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
)

// fault is a way in which a row can be wrong. Its parts are SQL over the judged rows.
type fault struct {
	condition string
	cause     string // what is wrong, without any value
	reason    string // the same with the values, except personal ones
}

// faults lists what can be wrong with a row apart from its rules: a value that cannot be cast, or one that is needed.
func (p *pass) faults() []fault {
	var faults []fault
	raw := p.rawPII()
	for i, c := range p.columns {
		value, text, label := engine.Ident(c.Name), textName(i), engine.Literal(c.label+": ")
		uncast := "false"
		if c.canFail() {
			blanks := engine.Join(append(p.nullValues(c), ""), ", ", engine.Literal)
			uncast = fmt.Sprintf("case when %s is null and %s is not null then trim(%[2]s) not in (%s) else false end",
				value, text, blanks)
			f := fault{condition: uncast, cause: label + " || 'a value ' || " + p.complaint(i)}
			f.reason = label + " || " + quoted(text, p.isPII(c, raw)) + " || ' ' || " + p.complaint(i)
			if c.Expr != "" {
				failed := "case when " + text + " = " + failedExpr + " then " + label + " || 'its expr fails' else "
				f.cause, f.reason = failed+f.cause+" end", failed+f.reason+" end"
			}
			if !c.vital {
				f.condition += " and not " + deletedColumn
			}
			faults = append(faults, f)
		}
		if role := p.neededAs(c); role != "" {
			missing := engine.Literal(c.label + ": it is NULL, and is " + role)
			f := fault{value + " is null and not " + uncast, missing, missing}
			if c == p.time && !slices.Contains(p.sequence, c) {
				f.condition += " and not " + deletedColumn
			}
			faults = append(faults, f)
		}
	}
	return faults
}

// neededAs says what a column is, if it is something that cannot be NULL.
func (p *pass) neededAs(c *column) string {
	switch {
	case slices.Contains(p.key, c):
		return "part of the key"
	case c == p.op:
		return "the operation"
	case p.source.Mode == project.CDC && slices.Contains(p.sequence, c):
		return "the sequence"
	case c == p.time:
		return "the time of the change"
	}
	return ""
}

// complaint says what is wrong with the text of a column that could not be cast.
func (p *pass) complaint(column int) string {
	c := p.columns[column]
	typeName := strings.ToLower(c.sqlType)
	if c.kind == asOther || c.kind == asBinary || c.kind == asText {
		return engine.Literal("is not a valid " + typeName)
	}
	styles := engine.Join(p.readings, ", ", func(r *reading) string {
		return engine.Literal(r.columns[column].style.String())
	})
	otherwise := "is out of the range of " + typeName
	if c.Format != "" {
		otherwise = "does not fit " + typeName
	}
	return fmt.Sprintf("coalesce(%s(%s, [%s][__tarn_reading + 1]), %s)",
		faultFunction, textName(column), styles, engine.Literal(otherwise))
}

// quoted shows a text in a reason, cut to a length that a person can read.
func quoted(text string, personal bool) string {
	if personal {
		return "'the value'"
	}
	return fmt.Sprintf(`'"' || left(%s, 80) || if(length(%[1]s) > 80, '…"', '"')`, text)
}

func (p *pass) ruleFaults() []fault {
	var faults []fault
	raw := p.rawPII()
	for i, r := range p.rules {
		if r.onFail == "warn" {
			continue
		}
		f := fault{condition: brokenName(i), cause: engine.Literal(r.text)}
		shown := slices.DeleteFunc(slices.Clone(r.columns), func(c *column) bool { return p.isPII(c, raw) })
		if f.reason = f.cause; r.notNull == nil && len(shown) > 0 {
			f.reason += " || ' (' || " + engine.Join(shown, " || ', ' || ", func(c *column) string {
				return engine.Literal(c.Name+" is ") + " || coalesce(left(" + engine.Ident(c.Name) + "::varchar, 80), 'NULL')"
			}) + " || ')'"
		}
		faults = append(faults, f)
	}
	return faults
}

// A record that could not be taken apart has no other fault worth naming: its values may be in the wrong columns.
const explainRows = `
	select {raw}, _file, _row, __tarn_batch_id as _batch_id, __tarn_unparsed as _unparsed,
		coalesce(__tarn_error, concat_ws('; ', {reasons})) as _reasons
	from {aside} where __tarn_rejected order by __tarn_batch_id, _row`

const countRows = `
	select __tarn_batch_id, cause, count(*) filter (__tarn_rejected), min(_row), count(__tarn_error),
		count(*) filter (({fatal}) and __tarn_error is null), [{broken}]::bigint[]
	from (select *, case when __tarn_rejected then coalesce(__tarn_error, {causes}) end as cause from {aside})
	group by all order by 1, 3 desc, 4`

// explain quarantines the rejected rows that were set aside, and counts them and the warnings for each delivery.
func (p *pass) explain(ctx context.Context, aside string, quarantine *format.Transaction) error {
	faults, err := p.occurring(ctx, aside)
	if err != nil {
		return err
	}
	var reasons, causes, broken []string
	for _, f := range faults {
		reasons = append(reasons, "case when "+f.condition+" then "+f.reason+" end")
		causes = append(causes, "case when "+f.condition+" then "+f.cause+" end")
	}
	for i, r := range p.rules {
		if r.onFail == "warn" {
			broken = append(broken, "count(*) filter ("+brokenName(i)+" and not __tarn_rejected)")
		} else {
			broken = append(broken, "count(*) filter ("+brokenName(i)+" and __tarn_error is null)")
		}
	}
	holes := engine.Holes{
		"aside": aside, "reasons": strings.Join(append(reasons, "null"), ",\n"),
		"causes": strings.Join(append(causes, "null"), ",\n"), "broken": strings.Join(broken, ", "), "raw": "null",
		"fatal": p.fatal(),
	}
	for i, f := range bronze.DataColumns(p.outlook.Schema) {
		holes["raw"] += ", " + rawName(i) + " as " + engine.Ident(f.Name)
	}
	rejected, err := p.count(ctx, engine.SQL(countRows, holes))
	if err == nil && rejected > 0 {
		_, err = p.session.Write(ctx, quarantine, engine.SQL(explainRows, holes))
	}
	return err
}

// occurring returns the faults that some row has. They are few, and planning the reasons of all would cost far more.
func (p *pass) occurring(ctx context.Context, aside string) (occurring []fault, err error) {
	faults := append(p.faults(), p.ruleFaults()...)
	conditions := engine.Join(faults, ", ", func(f fault) string { return f.condition })
	var i int
	query := "select distinct unnest(list_filter(list_transform([" + conditions + "]::boolean[], " +
		"lambda holds, i: if(holds, i, 0)), lambda i: i > 0)) from " + aside + " where __tarn_error is null order by 1"
	err = p.session.Each(ctx, query, func() error {
		occurring = append(occurring, faults[i-1])
		return nil
	}, &i)
	return occurring, err
}

func (p *pass) count(ctx context.Context, query string) (total int64, err error) {
	var id, rejected, first, unparsed, fatal int64
	var cause *string
	var broken any
	err = p.session.Each(ctx, query, func() error {
		at, _ := slices.BinarySearchFunc(p.accounts, id, func(a *account, id int64) int { return int(a.ID - id) })
		a := p.accounts[at]
		if a.Quarantined == 0 && cause != nil { // the commonest comes first
			a.Cause, a.CauseRow = *cause, first
		}
		if cause != nil {
			a.countCause(*cause, rejected)
		}
		if unparsed > 0 && a.Unusable == "" && p.source.IsDebezium() {
			a.Unusable = fmt.Sprintf("row %d: %s", first, *cause)
		}
		if a.unparsed += unparsed; a.unparsed == a.Rows { // it has no record to lack anything
			a.Lacking, a.lackingVital = nil, nil
		}
		a.Quarantined, a.Fatal, total = a.Quarantined+rejected, a.Fatal+fatal, total+rejected
		for i, rows := range broken.([]any) {
			if r := p.rules[i]; rows.(int64) > 0 && r.onFail != "quarantine" {
				if a.Broken == nil {
					a.Broken = map[string]int64{}
				}
				a.Broken[r.name] += rows.(int64)
			}
		}
		return nil
	}, &id, &cause, &rejected, &first, &unparsed, &fatal, &broken)
	return total, err
}
