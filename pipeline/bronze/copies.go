package bronze

import (
	"fmt"
	"os"
	"slices"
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

// followMoves records the pending files that were delivered under a name which they no longer have, and returns the
// others. Taking them again would put old rows after newer ones. Only its time of change tells a file that was moved
// from a new export with the same bytes.
func (in *intake) followMoves(pending, arrivals []Arrival) ([]Arrival, error) {
	gone := in.goneFiles(arrivals)
	var rest []Arrival
	for _, a := range pending {
		candidates := gone[a.stamp()]
		if len(candidates) == 0 || in.latest[a.Name] > 0 || a.Pulled {
			rest = append(rest, a)
			continue
		}
		hash, err := in.hashFile(a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Name, err)
		}
		label, _ := Label(in.source.DeliveryPattern, a.Name)
		at := slices.IndexFunc(candidates, func(d *Delivery) bool {
			was, _ := Label(in.source.DeliveryPattern, d.Name)
			return d.Hash == hash && was == label
		})
		if at < 0 {
			rest = append(rest, a)
			continue
		}
		d := candidates[at]
		gone[a.stamp()] = slices.Delete(candidates, at, at+1)
		in.entry.Moved, in.latest[a.Name] = append(in.entry.Moved, move{d.Name, a.Name}), d.ID
		delete(in.latest, d.Name)
		if in.ledger.seen[d.Name].Options == in.digest {
			in.see(a, 0)
		} else {
			rest = append(rest, a)
		}
	}
	in.ledger.move(in.entry.Moved)
	return rest, nil
}

// stamp is what stays the same when a file is moved, and is known without reading it.
type stamp struct{ size, modified int64 }

func (a Arrival) stamp() stamp { return stamp{a.Size, a.Modified.UnixNano()} }

// goneFiles returns the latest delivery of each file that is no longer there as it was last seen.
func (in *intake) goneFiles(arrivals []Arrival) map[stamp][]*Delivery {
	present := make(map[string]stamp, len(arrivals))
	for _, a := range arrivals {
		present[a.Name] = a.stamp()
	}
	gone := map[stamp][]*Delivery{}
	for i := range in.ledger.Deliveries {
		d := &in.ledger.Deliveries[i]
		seen := in.ledger.seen[d.Name]
		if was := (stamp{seen.Size, seen.Modified}); in.latest[d.Name] == d.ID && present[d.Name] != was {
			gone[was] = append(gone[was], d)
		}
	}
	return gone
}

func (in *intake) hashFile(a Arrival) (string, error) {
	file, err := os.Open(a.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return in.hashAll(file, a.Size)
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
	live := in.ledger.Live()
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
