package bronze

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"tarn/pipeline/decode"
)

// A cover says that a file, as of one delivery, is the start of another file: an export that was downloaded again
// later, under a new name. Bronze has the rows of both, and only those of the longer count.
type cover struct {
	Short int64 `json:"short"`
	Long  int64 `json:"long"`
}

// Live reports, for each of Deliveries, whether its rows count: it stands, and no file that counts repeats them.
func (l *Ledger) Live() []bool {
	live := l.standing()
	covered, covering := map[int64]bool{}, map[int64]bool{}
	// Newest first, since a file that was the shorter may have grown to be the longer.
	for _, c := range slices.Backward(l.covers) {
		long := l.Parts(c.Long)
		if slices.ContainsFunc(long, func(id int64) bool { return !live[id-1] && !covered[id] }) {
			continue
		}
		for _, id := range long {
			covering[id] = !covered[id]
		}
		for _, id := range l.Parts(c.Short) {
			if !covering[id] {
				live[id-1], covered[id] = false, true
			}
		}
	}
	return live
}

// noteRepeats finds the file, if there is one, that starts with all the rows of a new delivery's, or the reverse.
func (in *intake) noteRepeats(a Arrival, d *Delivery, options decode.Options) error {
	if d.Start == (decode.Start{}) {
		return nil
	}
	// Only files that begin alike are read again, and so few of those that time stays in proportion to the input.
	const mostCompared, mostRead = 1000, 4
	alike, read := in.alike[d.Start[0]], 0
	for _, id := range slices.Backward(alike[max(len(alike)-mostCompared, 0):]) {
		other := in.ledger.Delivery(id)
		covered := in.covered[id] && d.Rewrites == 0 // a rewrite may replace the very delivery that covers it
		if other.Name == d.Name || in.latest[other.Name] != id || covered || !d.Start.Agrees(other.Start) {
			continue
		} else if read++; read > mostRead {
			break
		}
		short, long, longFile := other, d, a
		if d.Mark.Records < other.Mark.Records || d.Mark == other.Mark {
			short, long, longFile = d, other, in.present[other.Name]
		}
		repeats, err := in.startsWith(longFile, long, short.Mark, options)
		if err != nil {
			return err
		} else if !repeats {
			continue
		}
		c := cover{short.ID, long.ID}
		in.entry.Covers, in.ledger.covers, in.covered[short.ID] = append(in.entry.Covers, c), append(in.ledger.covers, c), true
		in.report.Skipped = append(in.report.Skipped, Skipped{short.Name, fmt.Sprintf(
			"%s starts with all of its rows, so they count once", long.Name)})
		if short == d {
			break
		}
	}
	return nil
}

// startsWith reports whether a delivery's file starts with the records of a mark. It cannot tell of one that is gone.
func (in *intake) startsWith(a Arrival, d *Delivery, mark decode.Mark, options decode.Options) (bool, error) {
	if d.Mark.Records == mark.Records && d.Mark.Digest == mark.Digest {
		return true, nil
	} else if a.Size != d.Size {
		return false, nil
	}
	options.Limit, options.Format = 1, in.ledger.Layouts[d.Layout].Format
	err := in.fetcher.read(in.ctx, a, func(content *io.SectionReader) error {
		_, err := in.decoder.Read(content, options, mark, &previewer{columns: newColumns(nil, nil)})
		return err
	})
	if _, misread := errors.AsType[*decode.OptionError](err); misread || errors.Is(err, decode.ErrRewritten) {
		return false, nil
	}
	return err == nil, err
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
