package quality

import (
	"context"
	"slices"
	"strconv"

	"tarn/warehouse/engine"
)

// Ordinary rows that arrive after drifted ones bring the index down again. So a failing drift check keeps the hashes of
// some of the rows that it failed on, its witnesses, and goes on failing for as long as nearly all of those are there.
const (
	maxWitnesses = 100
	nearlyAll    = 0.9
)

const newRowHashes = `
	select hash(r::varchar)::varchar as hash from ({added}) r
	except all
	select hash(r::varchar)::varchar from ({removed}) r`

func (t *trial) newRowHashes(ctx context.Context, since *change) (string, error) {
	added, err := t.rows(ctx, since, addedRows)
	if err != nil {
		return "", err
	}
	removed, err := t.rows(ctx, since, removedRows)
	return engine.SQL(newRowHashes, engine.Holes{"added": added, "removed": removed}), err
}

// chooseWitnesses samples the rows that have been judged. It gives none if an edit has made others look new too.
func (t *trial) chooseWitnesses(ctx context.Context, since *change, judged int64) (witnesses []string, err error) {
	hashes, err := t.newRowHashes(ctx, since)
	if err != nil {
		return nil, err
	}
	s, err := t.session()
	if err != nil {
		return nil, err
	}
	const query = `select hash, count(*) over () from ({hashes}) order by hash(hash) limit {limit}`
	var hash string
	var changed int64
	collect := func() error { witnesses = append(witnesses, hash); return nil }
	holes := engine.Holes{"hashes": hashes, "limit": strconv.Itoa(maxWitnesses)}
	err = s.Each(ctx, engine.SQL(query, holes), collect, &hash, &changed)
	if float64(judged) < nearlyAll*float64(changed) {
		return nil, err
	}
	return slices.Compact(witnesses), err
}

// remainingWitnesses returns those of the failure that has closed the gate, if nearly all are still among the new rows.
func (t *trial) remainingWitnesses(ctx context.Context, since *change) ([]string, error) {
	witnesses := t.judge.reports[t.check.Name].Witnesses
	if len(witnesses) == 0 || !t.hasDrifted() {
		return nil, nil
	}
	hashes, err := t.newRowHashes(ctx, since)
	if err != nil {
		return nil, err
	}
	const query = `select count(distinct hash) from ({hashes}) where hash in ({witnesses})`
	var found int64
	holes := engine.Holes{"hashes": hashes, "witnesses": engine.Join(witnesses, ", ", engine.Literal)}
	err = t.row(ctx, engine.SQL(query, holes), &found)
	if err != nil || float64(found) < nearlyAll*float64(len(witnesses)) {
		return nil, err
	}
	return witnesses, nil
}
