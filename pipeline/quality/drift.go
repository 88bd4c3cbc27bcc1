package quality

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tarn/format"
	"tarn/warehouse/engine"
)

// driftRule compares a column in the rows that are new since the baseline with the same column in the baseline, by the
// population stability index. The rows that fail are as many as would have to change for the two to agree.
type driftRule struct {
	field   format.Field
	limit   float64
	minRows int64
}

func (c *compilation) compileDrift() {
	d := c.declared
	r := driftRule{field: c.field(d.Columns[0]), limit: d.Drift.Max, minRows: d.Drift.MinRows}
	if r.field.Type.Nested() {
		c.report(d.ColumnAt(0).Errorf("drift cannot compare %s, which is %s", r.field.Name, engine.SQLType(r.field.Type)))
	}
	c.rule, c.personal = r, c.table.isPersonal(r.field.Name)
	c.digest = digest(r.field.Name, fmt.Sprint(r.limit, r.minRows))
}

// Numbers are binned at the deciles of the new values. A value that is a decile has a bin of its own, so that a column
// of a few numbers is told apart like one of a few words. NULL has one too. Bins under 1% on both sides are merged.
const (
	deciles = `
		select distinct unnest(quantile_disc(v, [.1, .2, .3, .4, .5, .6, .7, .8, .9]))
		from {new} where isfinite(v) order by 1`
	binCounts = `
		with bins as (
			select sum(earlier) as earlier, sum(later) as later
			from (
				select {bin} as bin, count(*) as earlier, 0 as later from (select {value} as v from ({old}) {sampled}) group by all
				union all
				select {bin}, 0, count(*) from {new} group by all
			)
			group by bin
		)
		select sum(earlier)::double, sum(later)::double
		from (select *, row_number() over () as n,
			earlier * 100 < sum(earlier) over () and later * 100 < sum(later) over () as rare from bins)
		group by if(rare, 0, n)`
)

// baselineSample is about how many of the earlier rows are binned, which gives their shares to a tenth of a percent.
const baselineSample = 200_000

func (r driftRule) measure(ctx context.Context, t *trial) error {
	t.Failing, t.Message, t.Gathering, t.Witnesses = 0, "", false, nil
	since, err := t.sinceBaseline(ctx)
	if err != nil {
		return err
	} else if since == nil {
		return r.withoutBaseline(ctx, t)
	}
	if !r.isIn(since.Before.Schema()) || since.Before.NumRows() < r.minRows {
		return nil
	}
	// A cast does not read text as the source now does, so between text and another type the check starts afresh.
	before := since.Before.Schema()
	if wasText := before[before.Index(r.field.Name)].Type.Kind == format.String; !t.hasDrifted() &&
		wasText != (r.field.Type.Kind == format.String) {
		return nil
	}
	if t.Gathering = true; format.CountRows(since.added) < r.minRows {
		return nil
	}
	s, err := t.session()
	if err != nil {
		return err
	}
	added, err := r.newRows(ctx, t, since)
	if err != nil {
		return err
	}
	holes := engine.Holes{"value": engine.Ident(r.field.Name), "bin": "v", "sampled": ""}
	if isNumber(r.field.Type) {
		holes["value"] += "::double"
	}
	if size := since.Before.NumRows(); size > baselineSample {
		holes["sampled"] = fmt.Sprintf("using sample %f%% (bernoulli, 1)", 100*baselineSample/float64(size))
	}
	var count int64
	holes["new"], count, err = s.Materialize(ctx, "select "+holes["value"]+" as v from ("+added+")")
	if err != nil || count < r.minRows {
		return err
	}
	old, err := s.Scan(ctx, since.Before, engine.ScanOptions{})
	if err != nil {
		return err
	}
	holes["old"] = r.project(old, nil)
	if isNumber(r.field.Type) {
		if holes["bin"], err = binOfNumber(ctx, s, holes["new"]); err != nil {
			return err
		}
	}
	var bins []bin
	var each bin
	collect := func() error { bins = append(bins, each); return nil }
	if err := s.Each(ctx, engine.SQL(binCounts, holes), collect, &each.earlier, &each.later); err != nil {
		return err
	}
	t.Gathering = false
	return r.judge(ctx, t, since, bins, count)
}

// judge gives the verdict on so many new rows.
func (r driftRule) judge(ctx context.Context, t *trial, since *change, bins []bin, count int64) (err error) {
	if t.Witnesses, err = t.remainingWitnesses(ctx, since); err != nil {
		return err
	}
	index, moved := stability(bins)
	switch {
	case index > r.limit:
		t.Message = fmt.Sprintf(
			"%s in %d new rows has drifted from the earlier ones: the stability index is %.2f, above %g",
			r.field.Name, count, index, r.limit)
	case t.Witnesses != nil:
		t.Message = fmt.Sprintf("the rows in which %s had drifted are still among the %d new ones", r.field.Name, count)
	default:
		return nil
	}
	t.Failing, t.Subject = max(1, int64(math.Ceil(moved*float64(count)))), fmt.Sprintf("%d %.2f", count, index)
	if t.Witnesses == nil && !t.check.warn {
		t.Witnesses, err = t.chooseWitnesses(ctx, since, count)
	}
	return err
}

// isIn reports whether an earlier state of the table has the column, of a type that can be compared.
func (r driftRule) isIn(schema format.Schema) bool {
	at := schema.Index(r.field.Name)
	return at >= 0 && !schema[at].Type.Nested()
}

// project selects from some rows the checked column, as the type that it has now, and then some others.
func (r driftRule) project(rows string, others format.Schema) string {
	checked := fmt.Sprintf("try_cast(%[1]s as %[2]s) as %[1]s", engine.Ident(r.field.Name), engine.SQLType(r.field.Type))
	columns := []string{checked}
	for _, field := range others {
		columns = append(columns, engine.Ident(field.Name))
	}
	return "select " + strings.Join(columns, ", ") + " from (" + rows + ")"
}

// except returns the rows that are not among the unwanted, going by the checked column and some others.
func (r driftRule) except(rows, unwanted string, others format.Schema) string {
	columns := engine.ColumnsOf(append(format.Schema{r.field}, others...))
	return engine.ExceptAll(r.project(rows, others), r.project(unwanted, others), columns)
}

// newRows returns a query for the rows that the baseline lacks. A row that was only written again is not new.
func (r driftRule) newRows(ctx context.Context, t *trial, since *change) (string, error) {
	added, err := t.rows(ctx, since, addedRows)
	if err != nil || len(since.removed) == 0 {
		return added, err
	}
	removed, err := t.rows(ctx, since, removedRows)
	if err != nil {
		return "", err
	}
	// An edit of another column can make every row look new, and so thin out those that are. If the checked column has
	// lost few values, what it has gained tells them apart.
	if gained := t.Of - since.Before.NumRows(); gained >= r.minRows {
		var lost int64
		if err := t.row(ctx, "select count(*) from ("+r.except(removed, added, nil)+")", &lost); err != nil || lost <= gained/10 {
			return r.except(added, removed, nil), err
		}
	}
	if since.delta() != nil {
		return added, nil
	}
	before := since.Before.Schema()
	shared := slices.DeleteFunc(slices.Clone(since.Snapshot.Schema()), func(field format.Field) bool {
		at := before.Index(field.Name)
		return field.Name == r.field.Name || at < 0 || engine.SQLType(before[at].Type) != engine.SQLType(field.Type)
	})
	return r.except(added, removed, shared), nil
}

// withoutBaseline keeps a closed gate closed until the table is accepted as it is. Otherwise, this is a first load.
func (r driftRule) withoutBaseline(ctx context.Context, t *trial) error {
	if !t.hasDrifted() {
		return nil
	}
	all, err := t.rows(ctx, t.own(), allRows)
	if err != nil {
		return err
	}
	t.Failing = 1
	t.Message = r.field.Name + " had drifted, and the rows that it was compared with are lost: " +
		"look at the table, and accept this check if it is right as it is"
	holes := engine.Holes{"identity": engine.Ident(r.field.Name) + "::varchar", "offenders": all}
	return t.row(ctx, engine.SQL(hashOfOffenders, holes), &t.Subject)
}

// hasDrifted reports whether the check, as it is now, last closed the gate on something that has not been accepted.
func (t *trial) hasDrifted() bool {
	last := t.judge.reports[t.check.Name]
	if t.check.warn || last.Digest != t.Digest {
		return false
	}
	a, held := t.judge.acceptanceOf(t.check.Name, t.Digest)
	for _, subjects := range last.FirstSeen {
		if !held || !slices.Contains(a.Subjects, subjects[0]) {
			return true
		}
	}
	return false
}

// sinceBaseline returns the change of the check's table since its baseline, or nil if there is none to compare with.
func (t *trial) sinceBaseline(ctx context.Context) (*change, error) {
	own := t.own()
	if t.Baseline != nil && t.Baseline.Bookmark != own.Before.Bookmark() {
		old, err := own.Snapshot.Revisit(ctx, t.Baseline.Bookmark)
		if err == nil {
			own, err = compare(ctx, Input{Input: own.Input.Input, Before: old})
		}
		if format.IsLost(err) && t.hasDrifted() {
			return nil, nil // the table as the run found it has the rows that failed, and is no baseline
		} else if err != nil && !format.IsLost(err) {
			return nil, err
		}
	}
	if !own.Before.Exists() || own.Before.ID() != own.Snapshot.ID() {
		return nil, nil
	}
	t.Baseline = &baseline{Bookmark: own.Before.Bookmark(), Rows: own.Before.NumRows()}
	if own.comparable {
		return own, nil
	}
	// Its columns have changed, so any row may have.
	whole := &change{Input: own.Input}
	whole.Delta = nil
	_, whole.removed = own.files(formerRows)
	_, whole.added = own.files(allRows)
	return whole, nil
}

func binOfNumber(ctx context.Context, s *engine.Session, values string) (string, error) {
	bin, n := "case when v is null then -1", 0
	var cut float64
	err := s.Each(ctx, engine.SQL(deciles, engine.Holes{"new": values}), func() error {
		constant := engine.Literal(strconv.FormatFloat(cut, 'g', -1, 64)) + "::double"
		bin += fmt.Sprintf(" when v < %[1]s then %[2]d when v = %[1]s then %[3]d", constant, n, n+1)
		n += 2
		return nil
	}, &cut)
	return fmt.Sprintf("%s else %d end", bin, n), err
}

// A bin counts the rows that have one value, or one of a range.
type bin struct{ earlier, later float64 }

// stability returns the population stability index, less what chance alone would give samples of these sizes, and the
// share of rows that lie in other bins than they would.
func stability(bins []bin) (index, moved float64) {
	var earlier, later float64
	for _, b := range bins {
		earlier, later = earlier+b.earlier, later+b.later
	}
	// An empty bin would make the index infinite. Half a row of the smaller sample is added to both shares.
	floor := 0.5 / min(earlier, later)
	for _, b := range bins {
		p, q := b.earlier/earlier, b.later/later
		index += (q - p) * math.Log((q+floor)/(p+floor))
		moved += math.Abs(q-p) / 2
	}
	return index - float64(len(bins)-1)*(1/earlier+1/later), moved
}
