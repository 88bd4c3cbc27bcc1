package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/warehouse/engine"
)

// A table may differ from bronze in ways that no delivery can follow. These checks stop such a pull.
const (
	// Where a row is gone and another with the same watermark has come, the two may be one.
	rewrittenRows = `
		select count(*) > 0
		from (
			select {names}, count(*) as pulled, count(repeated._row) as known, count(kept._row) as still_there
			from ({pulled}) left join __tarn_repeated repeated using (_row) left join {matched} kept using (_row)
			group by all)
		join (select {names}, count(*) as stored from ({stored}) where _batch_id in ({live}) group by all) using ({names})
		where known < pulled and still_there < stored`

	respeltKeys = `
		select count(*) > 0 from (select {names}, {digest} as digest from ({pulled})) pulled
		join (select {names}, {digest} as digest from ({stored})) stored using ({names}) where pulled.digest <> stored.digest`
)

// errRewritten is that of a source in append mode that no longer has the rows that were pulled from it.
var errRewritten = errors.New("rows that were already pulled have been changed or deleted, which append mode cannot follow")

func (p *puller) rewritten(remedy string) error {
	return fmt.Errorf("%w: in %s, %s; or set on_rewrite: replace if the table's rows take the place of all earlier "+
		"ones, or on_rewrite: append if those that differ are further ones", errRewritten, p.Source.File.Path, remedy)
}

// replaces reports whether an error is one that the source answers by taking the table's rows in place of earlier ones.
func (p *puller) replaces(err error) bool {
	return errors.Is(err, errRewritten) && p.Source.OnRewrite == "replace"
}

// checkUnchanged keeps a row whose values have changed from being appended as a new one. Silver does not have a
// withdrawn row, so nothing is doubled if that has changed.
func (o overlap) checkUnchanged(ctx context.Context, repeated *roaring64.Bitmap, overlapping []uint64) error {
	if o.haul.retyped && repeated.IsEmpty() {
		return o.rewritten("set timezone to the zone in which the watermark was converted; or set a key and mode: upsert")
	}
	live := slices.DeleteFunc(slices.Clone(overlapping), func(id uint64) bool {
		return o.ledger.Delivery(int64(id)).Withdrawn
	})
	if len(live) == 0 {
		return nil
	} else if len(live) < len(overlapping) {
		if err := o.match(ctx, "__tarn_kept", live); err != nil {
			return err
		}
	}
	o.holes["live"] = engine.Join(live, ", ", func(id uint64) string { return fmt.Sprint(id) })
	var changed bool
	if err := o.session.Row(ctx, engine.SQL(rewrittenRows, o.holes), &changed); err != nil || !changed {
		return err
	}
	return o.rewritten("set a key and mode: upsert")
}

// checkKeySpelling refuses a key that is now spelt otherwise, where silver has it as text and would keep both.
func (o overlap) checkKeySpelling(ctx context.Context, key []string) error {
	o.holes["digest"] = digestOf(key, asText)
	var respelt bool
	if err := o.session.Row(ctx, engine.SQL(respeltKeys, o.holes), &respelt); err != nil || !respelt {
		return err
	}
	return o.respeltKey()
}

func (p *puller) respeltKey() error {
	return fmt.Errorf("the type of the key (%s) has changed, and as text its values are no longer those that silver "+
		"has: list the source's columns, with their types, in %s", strings.Join(p.Source.Key, ", "), p.Source.File.Path)
}
