package bronze

import (
	"fmt"
	"slices"

	"tarn/pipeline/project"
)

// A cover says that all the rows of a file, as of one delivery, are in another: an export that was downloaded again.
// Bronze has the rows of both, and only those of the longer count.
type cover struct {
	Short int64 `json:"short"`
	Long  int64 `json:"long"`
}

// Live reports, for each of Deliveries, whether its rows count: it stands, and no file that counts repeats them.
func (l *Ledger) Live() []bool {
	live := l.standing()
	covered := map[int64]bool{}
	covering := map[int64]int64{} // for the parts of a file that covers another, its last delivery then
	// Newest first, since a file that was the shorter may have grown to be the longer.
	for _, c := range slices.Backward(l.covers) {
		long := l.Parts(c.Long)
		if slices.ContainsFunc(long, func(id int64) bool { return !live[id-1] && !covered[id] }) {
			continue
		}
		for _, id := range long {
			if !covered[id] {
				covering[id] = max(covering[id], c.Long)
			}
		}
		for _, id := range l.Parts(c.Short) {
			if covering[id] <= c.Short {
				live[id-1], covered[id] = false, true
			}
		}
	}
	return live
}

// cover records that all the rows of one delivery's file are in another's, and so in whatever covers that.
func (in *intake) cover(short, long int64) {
	added := []cover{{short, long}}
	for _, c := range in.ledger.covers {
		if c.Short == long && !slices.Contains(in.ledger.Parts(c.Long), short) {
			added, long = append(added, cover{short, c.Long}), c.Long
		}
	}
	in.entry.Covers, in.ledger.covers = append(in.entry.Covers, added...), append(in.ledger.covers, added...)
}

// isEcho reports whether a delivery is a snapshot that does not count because another has its rows. What its file
// grows by would be a snapshot without them.
func (in *intake) isEcho(d *Delivery) bool {
	return in.source.Mode == project.Snapshot &&
		slices.ContainsFunc(in.ledger.covers, func(c cover) bool { return c.Short == d.ID })
}

// checkRestored refuses to let rows count twice, in a delivery that was withdrawn and in a backfill that came since.
func (l *Ledger) checkRestored(ids []int64) error {
	for _, backfill := range l.Deliveries {
		for _, id := range backfill.Refills {
			back, other := id, backfill.ID
			if !slices.Contains(ids, id) {
				back, other = other, back
			}
			if slices.Contains(ids, back) && !l.Delivery(other).Withdrawn {
				return fmt.Errorf("delivery %d was backfilled while %d was withdrawn, so with both, rows could count twice: "+
					"withdraw %d first, and backfill again afterwards", backfill.ID, id, other)
			}
		}
	}
	return nil
}
