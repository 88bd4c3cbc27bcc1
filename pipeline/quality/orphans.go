package quality

import (
	"context"
	"fmt"

	"tarn/warehouse/duckdb"
)

// The orphans now are those that there were, plus the former rows whose parent has gone, less those whose parent has
// come; plus the added rows that have no parent now, less the removed ones that have none.
const (
	// movedKeys has each key that the parent's change touches, and how many rows more have it now.
	movedKeys = `
		select {key}, sum(__tarn_gain) as __tarn_gain
		from (select {key}, 1 as __tarn_gain from {parent.added} union all select {key}, -1 from {parent.removed})
		group by {key} having sum(__tarn_gain) {moves} 0`
	// A key has come if every row that has it is new, and gone if none has it.
	comeOrGone = `
		select {key}, moved.__tarn_gain > 0 as __tarn_come from {moved} moved
		left join (select {key}, count(*) as __tarn_rows from {parents} semi join {moved} using ({key}) group by {key})
			using ({key})
		where coalesce(__tarn_rows, 0) = greatest(moved.__tarn_gain, 0)`
	childrenOfMoved = `
		select count(*) filter (not __tarn_come), count(*) filter (__tarn_come)
		from {children} child join {moved} parent on {same}`

	changedChildren = `
		(select {columns}, true as __tarn_added from {child.added}
		union all select {columns}, false from {child.removed} where {had_orphans})`
	orphansAmong = `
		select child.* from {suspects} child
		anti join (select {key} from {parents} parent semi join {suspects} child on {same}) parent on {same}
		where {present}`
)

// update brings the count of orphans up to date by the tables' changes.
func (r referenceRule) update(ctx context.Context, e *checkEvaluation) error {
	lostParent, gainedParent, err := r.countMoved(ctx, e)
	if err != nil {
		return err
	}
	e.Failing += lostParent - gainedParent
	added, removed, err := r.countChanged(ctx, e)
	e.Failing, e.sameFailingRows = e.Failing+added-removed, lostParent+gainedParent+added+removed == 0
	return err
}

// countMoved counts the former rows whose parent has gone, and those whose parent has come. Nearly always no key has
// gone and no row was an orphan, and then neither table is read.
func (r referenceRule) countMoved(ctx context.Context, e *checkEvaluation) (lostParent, gainedParent int64, err error) {
	parent, fragments := e.tables[r.parent], r.fragments()
	if len(parent.removed) == 0 && (len(parent.added) == 0 || e.Failing == 0) {
		return 0, 0, nil
	}
	fragments["moves"] = "<>"
	if e.Failing == 0 {
		fragments["moves"] = "<"
	}
	query, err := e.fill(ctx, movedKeys, fragments, map[string]*change{"parent": parent})
	if err != nil {
		return 0, 0, err
	}
	s, _ := e.session()
	var moved int64
	if fragments["moved"], moved, err = s.Materialize(ctx, query); err != nil || moved == 0 {
		return 0, 0, err
	}
	if fragments["parents"], err = e.rowsLike(ctx, parent.Snapshot, r.key, "=", fragments["moved"], r.key); err != nil {
		return 0, 0, err
	}
	if fragments["moved"], moved, err = s.Materialize(ctx, duckdb.SQL(comeOrGone, fragments)); err != nil || moved == 0 {
		return 0, 0, err
	}
	if fragments["children"], err = e.rowsLike(ctx, e.own().Before, r.columns, "=", fragments["moved"], r.key); err != nil {
		return 0, 0, err
	}
	err = e.row(ctx, duckdb.SQL(childrenOfMoved, fragments), &lostParent, &gainedParent)
	return lostParent, gainedParent, err
}

// countChanged counts the added rows that have no parent now, and the removed ones.
func (r referenceRule) countChanged(ctx context.Context, e *checkEvaluation) (added, removed int64, err error) {
	child, fragments := e.own(), r.fragments()
	if len(child.added) == 0 && (len(child.removed) == 0 || e.Failing == 0) {
		return 0, 0, nil
	}
	fragments["columns"], fragments["had_orphans"] = duckdb.Idents(r.columns), fmt.Sprint(e.Failing > 0)
	tables := map[string]*change{"child": child}
	if fragments["suspects"], err = e.fill(ctx, changedChildren, fragments, tables); err != nil {
		return 0, 0, err
	}
	if fragments["parents"], err = e.rowsLike(ctx, e.tables[r.parent].Snapshot, r.key, "=", fragments["suspects"], r.columns); err != nil {
		return 0, 0, err
	}
	const query = "select count(*) filter (__tarn_added), count(*) filter (not __tarn_added) from (" + orphansAmong + ")"
	if err := e.row(ctx, duckdb.SQL(query, fragments), &added, &removed); err != nil || added == 0 {
		return added, removed, err
	}
	if fragments["suspects"], err = e.fill(ctx, "{child.added}", fragments, tables); err != nil {
		return added, removed, err
	}
	e.newFailingRows = duckdb.SQL(orphansAmong, fragments)
	return added, removed, nil
}
