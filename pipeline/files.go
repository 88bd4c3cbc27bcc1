package pipeline

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/format"
	"tarn/format/storage/bucket"
	"tarn/pipeline/bronze"
	"tarn/pipeline/infer"
	"tarn/pipeline/ops"
	"tarn/pipeline/project"
	"tarn/pipeline/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// A FileReport says what became of a delivery, or of a file that gave none.
type FileReport struct {
	Source   string `json:"source"`
	Delivery int64  `json:"delivery,omitempty"` // its rows' _batch_id
	File     string `json:"file"`
	// Status is applied, withdrawn, replaced, skipped, or pending if silver has yet to take it.
	Status      string    `json:"status"`
	Note        string    `json:"note,omitempty"`
	Rows        int64     `json:"rows"`
	Applied     int64     `json:"applied"`
	Superseded  int64     `json:"superseded"`
	Quarantined int64     `json:"quarantined"`
	Bytes       int64     `json:"bytes"`
	RunID       string    `json:"runId,omitempty"`
	IngestedAt  time.Time `json:"ingestedAt,omitzero"`
}

// A NoSuchFileError is a mistake in naming a source or a delivery.
type NoSuchFileError struct{ message string }

func (e *NoSuchFileError) Error() string { return e.message }

// AddSources describes files as new sources. Mistakes in other sources and in models are no obstacle.
func (w *Workspace) AddSources(
	ctx context.Context, request infer.Request,
) (added []infer.Added, left []bronze.Skipped, err error) {
	p, err := project.Load(w.Project.Dir)
	if p == nil {
		return nil, nil, err
	}
	remembered, err := ops.ReadMarks(ctx, w.Lake)
	if err != nil {
		return nil, nil, err
	}
	policy, err := w.Policy(ctx, remembered)
	if err != nil {
		return nil, nil, err
	}
	request.WasMarked = policy.WasMarked
	err = w.withSession(ctx, func(s *engine.Session) error {
		added, left, err = infer.Add(ctx, s, p, request)
		return err
	})
	return added, left, err
}

// deliveries is a source with its bronze table and that table's ledger.
type deliveries struct {
	source *project.Source
	table  *format.Snapshot
	ledger *bronze.Ledger
}

// readDeliveries returns those of the source with a name, or of all sources. A broken model is no obstacle, as
// withdrawing may be what it takes to get going again.
func (w *Workspace) readDeliveries(ctx context.Context, name string) ([]deliveries, error) {
	p, err := project.Load(w.Project.Dir)
	if p == nil {
		return nil, err
	}
	var all []deliveries
	var names []string
	for _, source := range p.Sources {
		if names = append(names, source.Name); name != "" && !strings.EqualFold(name, source.Name) {
			continue
		}
		d := deliveries{source: source}
		if d.table, err = w.Lake.Table(lake.Bronze, source.BronzeTable()).Latest(ctx); err != nil {
			return nil, err
		}
		if d.ledger, err = bronze.ReadLedger(d.table); err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	if name != "" && len(all) == 0 {
		return nil, &NoSuchFileError{strings.TrimSuffix(
			fmt.Sprintf("there is no source %q; %s", name, project.Suggestion(name, names)), "; ")}
	}
	return all, nil
}

// Files accounts for every delivery of a source, or of all sources if the name is empty.
func (w *Workspace) Files(ctx context.Context, source string) (reports []FileReport, err error) {
	err = w.withSession(ctx, func(s *engine.Session) error {
		reports, err = w.files(ctx, s, source)
		return err
	})
	return reports, err
}

func (w *Workspace) files(ctx context.Context, s *engine.Session, source string) ([]FileReport, error) {
	all, err := w.readDeliveries(ctx, source)
	if err != nil {
		return nil, err
	}
	reports := []FileReport{}
	for _, d := range all {
		events, err := w.Lake.Table(lake.Silver, d.source.EventsTable()).Latest(ctx)
		if err != nil {
			return nil, err
		}
		tallies, err := silver.Tallies(ctx, s, w.Project, d.source, events)
		if err != nil {
			return nil, fmt.Errorf("account for %s: %w", d.source.SilverTable(), err)
		}
		counting := silver.Counting(w.Project, d.source, d.ledger)
		for i := range d.ledger.Deliveries {
			delivery := &d.ledger.Deliveries[i]
			tally, typed := tallies[delivery.ID]
			report := d.report(delivery, counting[delivery.ID], typed)
			switch report.Status {
			case "applied":
				report.Applied, report.Superseded, report.Quarantined = tally.Applied, tally.Superseded, tally.Quarantined
			case "replaced":
				report.Superseded = report.Rows
			}
			reports = append(reports, report)
		}
		for _, skipped := range d.ledger.Copies() {
			reports = append(reports, FileReport{
				Source: d.source.Name, File: skipped.File, Status: "skipped",
				Note: "a copy of " + d.ledger.Delivery(skipped.Of).Name, Bytes: d.ledger.Delivery(skipped.Of).Size,
			})
		}
	}
	return reports, nil
}

func (d deliveries) report(delivery *bronze.Delivery, counts, typed bool) FileReport {
	report := FileReport{
		Source: d.source.Name, Delivery: delivery.ID, File: delivery.File, Status: "applied", Rows: delivery.Rows,
		Bytes: delivery.Size, RunID: delivery.Run, IngestedAt: delivery.Time,
	}
	switch {
	case delivery.Withdrawn:
		report.Status = "withdrawn"
	case !counts:
		report.Status = "replaced"
	case !typed:
		report.Status = "pending"
	}
	if delivery.Continues > 0 {
		report.Note = fmt.Sprintf("grew from %s:%d", d.source.Name, delivery.Continues)
	} else if delivery.Rewrites > 0 {
		report.Note = fmt.Sprintf("rewrites %s:%d", d.source.Name, delivery.Rewrites)
	}
	if notData := delivery.NotData.String(); notData != "" {
		report.Note = strings.TrimPrefix(report.Note+"; "+notData, "; ")
	}
	if delivery.Name != delivery.File {
		report.Note = strings.TrimPrefix(report.Note+"; moved to "+delivery.Name, "; ")
	}
	return report
}

// WithdrawFiles withdraws or restores deliveries, which the next run then takes out of silver or puts back. Each is
// named as SOURCE:NUMBER, or by its file, which means that file's latest version with all that it grew by.
func (w *Workspace) WithdrawFiles(
	ctx context.Context, source string, names []string, restore bool,
) ([]FileReport, error) {
	unlock, err := release.Lock(ctx, w.Lake)
	if err != nil {
		return nil, err
	}
	defer unlock()
	all, err := w.readDeliveries(ctx, source)
	if err != nil {
		return nil, err
	}
	chosen := make([][]int64, len(all))
	for _, name := range names {
		at, ids, err := w.findDeliveries(all, name, restore)
		if err != nil {
			return nil, err
		}
		chosen[at] = append(chosen[at], ids...)
	}
	reports := []FileReport{}
	for i, d := range all {
		slices.Sort(chosen[i])
		ids := slices.DeleteFunc(slices.Compact(chosen[i]), func(id int64) bool {
			return d.ledger.Delivery(id).Withdrawn != restore
		})
		if len(ids) == 0 {
			continue
		}
		tx, err := bronze.Withdraw(d.table, ids, restore, w.Lake.Now())
		if err == nil {
			_, err = tx.Commit(ctx)
		}
		if err != nil {
			return reports, err
		}
		for _, id := range ids {
			d.ledger.Delivery(id).Withdrawn = !restore
			reports = append(reports, d.report(d.ledger.Delivery(id), true, false))
		}
	}
	return reports, nil
}

// findDeliveries returns the deliveries that a name means, and the position of their source.
func (w *Workspace) findDeliveries(all []deliveries, name string, restore bool) (at int, ids []int64, err error) {
	wanted := path.Clean(filepath.ToSlash(name))
	if root, key, err := bucket.Split(name); err == nil {
		wanted = root + "/" + key
	} else if relative, err := filepath.Rel(w.Project.Dir, name); err == nil && filepath.IsLocal(relative) {
		wanted = filepath.ToSlash(relative)
	}
	means := func(file string) bool { return file == wanted || strings.HasSuffix(file, "/"+wanted) }
	var matches, files []string
	for i, d := range all {
		number, _ := strings.CutPrefix(name, d.source.Name+":")
		id, err := strconv.ParseInt(number, 10, 64)
		if err == nil && id >= 1 && id <= int64(len(d.ledger.Deliveries)) && (number != name || len(all) == 1) {
			return i, []int64{id}, nil
		}
		latest := map[string]int64{}
		// A name that a file has now hides the files that once had it.
		current := slices.ContainsFunc(d.ledger.Deliveries, func(e bronze.Delivery) bool { return means(e.Name) })
		for _, delivery := range d.ledger.Deliveries {
			files = append(files, delivery.Name)
			if (means(delivery.Name) || !current && means(delivery.File)) &&
				(!restore || delivery.Withdrawn || latest[delivery.Name] == 0) {
				latest[delivery.Name] = delivery.ID
			}
		}
		for file, id := range latest {
			matches, at, ids = append(matches, fmt.Sprintf("%s:%d (%s)", d.source.Name, id, file)), i, d.ledger.Parts(id)
		}
	}
	slices.Sort(matches)
	switch {
	case len(matches) > 1:
		return 0, nil, &NoSuchFileError{fmt.Sprintf("%s could be %s: name one by its number", name,
			strings.Join(matches, " or "))}
	case len(matches) == 0:
		hint := "`tarn files list` shows them"
		if near := project.Suggestion(wanted, files); strings.HasPrefix(near, "did you") {
			hint = near
		}
		return 0, nil, &NoSuchFileError{fmt.Sprintf("there is no delivery %s; %s", name, hint)}
	}
	return at, ids, nil
}
