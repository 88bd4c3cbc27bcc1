package pull

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/pipeline/bronze"
	"tarn/pipeline/project"
	"tarn/warehouse/engine"
	"tarn/warehouse/tableops"
)

const (
	copyChanges = `
		copy (select *, {version}::bigint as _commit_version, {time} as _commit_timestamp from ({changes}))
		to {path} (format parquet)`
	allRows = `select *, 'insert' as _change_type from ({rows})`
	// Deletes come first, so that a row which takes another's key wins even where the two could not be paired.
	keyedChanges = `
		select * replace (if(_change_type = 'update_postimage', 'update', _change_type) as _change_type)
		from ({changes}) where _change_type <> 'update_preimage' and (_change_type <> 'delete' or {with_deletes})
		order by _change_type <> 'delete'`

	// When the version that was last read is gone, bronze itself says what it held.
	rowsNotInBronze  = `select {columns} from ({rows}) except all select {columns} from ({bronze})`
	rowsOnlyInBronze = `select {columns} from ({bronze}) except all select {columns} from ({rows})`
	goneKeys         = `
		select distinct {key}, 'delete' as _change_type from ({bronze}) anti join ({rows}) using ({key})
		union all by name ({all})`
)

// A deltaPull reads what another table's commits have changed.
type deltaPull struct {
	*puller
	reader *engine.Session
	table  *format.Table
	times  map[int64]time.Time // by version
	haul   haul
}

func (p *puller) fetchDelta(ctx context.Context) (haul, error) {
	store, err := p.Project.Store(p.Source.Delta)
	if err != nil {
		return haul{}, err
	}
	d := &deltaPull{
		puller: p, reader: p.session, times: map[int64]time.Time{},
		table: format.NewTable(store, parquet.Format{}, format.Options{}),
	}
	latest, err := d.table.Latest(ctx)
	if err != nil {
		return haul{}, err
	} else if !latest.Exists() {
		return haul{}, fmt.Errorf("there is no Delta table at %s: name the folder that holds _delta_log", p.Source.Delta)
	}
	d.haul = haul{
		reading:  project.Reading{Format: "parquet", Header: true},
		position: position{TableID: tableID(latest), Version: latest.Version(), Fingerprint: latest.Fingerprint()},
	}
	if d.haul.position == p.state.Position {
		return d.haul, nil
	}
	// Spark's INT96 timestamps are read as of the engine's zone, and are in UTC.
	if p.session.Location().String() != "UTC" {
		limits := p.Project.Limits
		e, err := engine.Open(ctx, engine.Options{
			MemoryLimit: limits.Memory, Threads: limits.Threads, SpillDir: filepath.Join(p.dir, "spill"),
		})
		if err != nil {
			return haul{}, err
		}
		defer e.Close()
		if d.reader, err = e.Session(ctx); err != nil {
			return haul{}, err
		}
		defer d.reader.Close()
	}
	err = d.read(ctx, latest)
	return d.haul, err
}

// tableID is never empty, which stands for no position.
func tableID(s *format.Snapshot) string { return "id:" + s.ID() }

func (d *deltaPull) read(ctx context.Context, latest *format.Snapshot) error {
	for _, name := range []string{project.ChangeTypeColumn, project.CommitVersionColumn, project.CommitTimeColumn} {
		if latest.Schema().Index(name) >= 0 {
			return fmt.Errorf("%s has a column %s, which a delta source adds itself", d.Source.Delta, name)
		}
	}
	last := d.state.Position
	follows, err := d.follows(ctx, latest)
	if err != nil || follows && last.Version == latest.Version() { // the position only lacked its fingerprint
		return err
	}
	follows = follows && d.Source.Mode != project.Snapshot
	commits := int64(1)
	if follows && d.Source.History != nil {
		commits = latest.Version() - last.Version
	}
	history, err := d.table.History(ctx, int(commits))
	if err != nil {
		return err
	}
	for _, commit := range history {
		d.times[commit.Version] = commit.Time
	}
	// History needs each commit's changes. The other modes need only what they come to.
	for from, to := last.Version, latest.Version()-commits+1; follows && to <= latest.Version(); from, to = to, to+1 {
		if follows, err = d.readChanges(ctx, from, to); err != nil {
			return err
		}
	}
	if follows {
		return nil
	}
	d.haul.files = nil
	return d.readWhole(ctx, latest)
}

// follows reports whether the version that was last read is one that led to the latest.
func (d *deltaPull) follows(ctx context.Context, latest *format.Snapshot) (bool, error) {
	last := d.state.Position
	if last.TableID != tableID(latest) {
		return false, nil
	}
	_, err := latest.Revisit(ctx, format.Bookmark{ID: latest.ID(), Version: last.Version, Fingerprint: last.Fingerprint})
	if format.IsLost(err) {
		return false, nil
	}
	return err == nil, err
}

// readChanges reports false if either version can no longer be read.
func (d *deltaPull) readChanges(ctx context.Context, from, to int64) (bool, error) {
	old, oldErr := d.table.At(ctx, from)
	next, nextErr := d.table.At(ctx, to)
	if err := errors.Join(oldErr, nextErr); errors.Is(err, format.ErrNoVersion) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	removed, added, err := format.Diff(ctx, old, next)
	missing := func(rows format.FileRows) bool { return old.CheckPresent(ctx, rows.File) != nil }
	if err != nil || slices.ContainsFunc(removed, missing) || slices.ContainsFunc(added, missing) {
		return false, nil //nolint:nilerr // a vacuum has taken a file; if it was anything else, reading all says so
	}
	if len(removed)+len(added) == 0 {
		return true, nil
	}
	key, _ := keyColumns(d.Source, fieldsOf(next.Schema()))
	changes, err := tableops.Changes(ctx, d.reader, old, next, key)
	if err != nil {
		return false, err
	}
	if d.Source.Mode != project.Append {
		withDeletes := strconv.FormatBool(d.Source.Mode == project.CDC)
		changes = engine.SQL(keyedChanges, engine.Holes{"changes": changes, "with_deletes": withDeletes})
	} else if len(removed) > 0 {
		if err := d.refuseDeletes(ctx, "from ("+changes+") where _change_type <> 'insert'"); err != nil {
			return false, err
		}
	}
	return true, d.write(ctx, changes, to)
}

func fieldsOf(schema format.Schema) (fields []bronze.Field) {
	for _, name := range schema.Names() {
		fields = append(fields, bronze.Field{Name: name, Column: name})
	}
	return fields
}

func (d *deltaPull) refuseDeletes(ctx context.Context, gone string) error {
	var rows int64
	if err := d.reader.Row(ctx, "select count(*) from ("+gone+")", &rows); err != nil || rows == 0 {
		return err
	}
	return fmt.Errorf("rows of %s have been changed or deleted, which append mode cannot follow: in %s, set a key, "+
		"or mode: snapshot", d.Source.Delta, d.Source.File.Path)
}

// readWhole delivers what makes silver equal to a version, whatever bronze has so far.
func (d *deltaPull) readWhole(ctx context.Context, latest *format.Snapshot) error {
	rows, err := tableops.Rows(ctx, d.reader, latest, "")
	if err != nil {
		return err
	}
	holes := engine.Holes{"rows": rows}
	holes["all"] = engine.SQL(allRows, holes)
	if d.Table.NumRows() == 0 || d.Source.Mode == project.Snapshot || d.Source.Mode == project.Upsert {
		return d.write(ctx, holes["all"], latest.Version())
	}
	if holes["bronze"], err = d.reader.Scan(ctx, d.Table, engine.ScanOptions{}); err != nil {
		return err
	}
	// Bronze gains the columns that it lacks.
	holes["bronze"] = "from (" + holes["bronze"] + ") union all by name " + engine.NoRows(latest.Schema())
	if d.Source.Mode == project.Append {
		holes["columns"] = engine.Idents(latest.Schema().Names())
		if d.state.Position.TableID == tableID(latest) {
			if err := d.refuseDeletes(ctx, engine.SQL(rowsOnlyInBronze, holes)); err != nil {
				return err
			}
		}
		holes["rows"] = engine.SQL(rowsNotInBronze, holes)
		return d.write(ctx, engine.SQL(allRows, holes), latest.Version())
	}
	key, found := keyColumns(d.Source, fieldsOf(latest.Schema()))
	if !found {
		return fmt.Errorf("the version of %s that was last read is gone, and its deletes cannot be worked out, since "+
			"the key is not made of its columns: set mode: snapshot in %s", d.Source.Delta, d.Source.File.Path)
	}
	holes["key"] = engine.Idents(key)
	return d.write(ctx, engine.SQL(goneKeys, holes), latest.Version())
}

// write makes a delivery of the changes that lead to a version.
func (d *deltaPull) write(ctx context.Context, changes string, version int64) error {
	when, known := d.times[version]
	if !known {
		when = d.Run.Time // the log starts at a checkpoint
	}
	path := filepath.Join(d.dir, fmt.Sprintf("%d.parquet", version))
	var rows int64
	err := d.reader.Row(ctx, engine.SQL(copyChanges, engine.Holes{
		"changes": changes, "version": strconv.FormatInt(version, 10), "time": engine.Instant(when),
		"path": engine.Literal(path),
	}), &rows)
	if err != nil || rows == 0 && d.Source.Mode != project.Snapshot && d.Table.Exists() {
		return err
	}
	info, err := os.Stat(path)
	if err == nil {
		name := fmt.Sprintf("%s/%d@v%d", d.Source.Origin(), d.state.Pulls+1, version)
		d.haul.files = append(d.haul.files, arrival(name, path, info.Size()))
	}
	return err
}
