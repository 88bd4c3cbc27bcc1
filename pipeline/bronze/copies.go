package bronze

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A move is a delivered file that now has another name.
type move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// move gives a file's deliveries its new name.
func (l *Ledger) move(moves []move) {
	if len(moves) == 0 {
		return
	}
	names := map[string]string{}
	for _, m := range moves {
		names[m.From] = m.To
		delete(l.seen, m.From)
	}
	for i := range l.Deliveries {
		if name, moved := names[l.Deliveries[i].Name]; moved {
			l.Deliveries[i].Name = name
		}
	}
}

// followMoves records the pending files that were delivered under a name which they no longer have, since taking them
// again would put old rows after newer ones. It returns those that may still have rows to give.
func (in *intake) followMoves(pending []Arrival) ([]Arrival, error) {
	gone := in.goneFiles()
	var rest []Arrival
	for _, a := range pending {
		from, err := in.formerName(a, gone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Name, err)
		}
		if from != "" {
			in.entry.Moved, in.latest[a.Name] = append(in.entry.Moved, move{from, a.Name}), in.latest[from]
			delete(in.latest, from)
		}
		if seen := in.ledger.seen[from]; from != "" && seen.stamp() == a.stamp() && seen.Options == in.digest {
			in.see(a, 0)
		} else {
			rest = append(rest, a)
		}
	}
	in.ledger.move(in.entry.Moved)
	return rest, nil
}

// formerName returns the name under which a new file was delivered, or "". Only its time of change tells a file that
// was moved from a new export with the same bytes.
func (in *intake) formerName(a Arrival, gone map[stamp][]*Delivery) (string, error) {
	if in.latest[a.Name] > 0 || a.Pulled {
		return "", nil
	}
	other, zipped := strings.CutSuffix(a.Name, ".gz")
	if !zipped {
		other += ".gz"
	}
	if _, stays := in.present[other]; !stays && in.latest[other] > 0 {
		return other, nil // it was compressed where it lay, or unpacked
	}
	if len(gone[a.stamp()]) == 0 {
		return "", nil
	}
	hash, err := in.hashFile(a)
	label, _ := Label(in.source.DeliveryPattern, a.Name)
	for _, d := range gone[a.stamp()] {
		if d.Hash != hash || in.latest[d.Name] != d.ID {
			continue
		}
		if was, _ := Label(in.source.DeliveryPattern, d.Name); was == label {
			return d.Name, err
		}
	}
	return "", err
}

// stamp is what stays the same when a file is moved, and is known without reading it.
type stamp struct{ size, modified int64 }

func (a Arrival) stamp() stamp  { return stamp{a.Size, a.Modified.UnixNano()} }
func (s sighting) stamp() stamp { return stamp{s.Size, s.Modified} }

// goneFiles returns the latest delivery of each file that is no longer there as it was last seen.
func (in *intake) goneFiles() map[stamp][]*Delivery {
	gone := map[stamp][]*Delivery{}
	for i := range in.ledger.Deliveries {
		d := &in.ledger.Deliveries[i]
		if was := in.ledger.seen[d.Name].stamp(); in.latest[d.Name] == d.ID && in.present[d.Name].stamp() != was {
			gone[was] = append(gone[was], d)
		}
	}
	return gone
}

func (in *intake) hashFile(a Arrival) (hash string, err error) {
	err = in.fetcher.read(in.ctx, a, func(content *io.SectionReader) error {
		hash, err = in.hashAll(content, a.Size)
		return err
	})
	return hash, err
}

// orphanedCopies returns the files that were skipped as copies of a delivery which another has since replaced. Their
// rows are now nowhere else.
func (in *intake) orphanedCopies(arrivals []Arrival) []Arrival {
	copyOf := map[string]int64{}
	for name, s := range in.ledger.seen {
		if s.CopyOf > 0 {
			copyOf[name] = s.CopyOf
		}
	}
	for _, s := range in.entry.Seen {
		copyOf[s.File] = s.CopyOf
	}
	live := in.ledger.standing()
	var orphans []Arrival
	for _, a := range arrivals {
		if id := copyOf[a.Name]; id > 0 && !live[id-1] && !in.ledger.Delivery(id).Withdrawn && in.latest[a.Name] == 0 {
			orphans = append(orphans, a)
			in.entry.Seen = slices.DeleteFunc(in.entry.Seen, func(s sighting) bool { return s.File == a.Name })
			in.report.Skipped = slices.DeleteFunc(in.report.Skipped, func(s Skipped) bool { return s.File == a.Name })
		}
	}
	if len(orphans) > 0 {
		in.indexAll()
	}
	return orphans
}
