package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"tarn/format"
	"tarn/warehouse/catalog"
)

// ErrNoTable means that a table does not exist, or that the caller may not read it.
var ErrNoTable = errors.New("no such table")

// An Access is what a role may read beyond gold. Only queries with the very same Access share a sandbox that has such
// tables. It must not change once in use.
type Access struct {
	Tables map[string]Grant
	// Closed returns the columns of a table, gold or silver, that nobody may read. It may be nil.
	Closed func(r catalog.Release, name string, table *format.Snapshot) []string

	checked atomic.Pointer[closedCheck] // on the release that is being served
}

// A closedCheck says whether any column of a release is closed.
type closedCheck struct {
	id     string
	closes bool
}

func (a *Access) closesAny(e *releaseLoad) bool {
	if a == nil || a.Closed == nil {
		return false
	}
	known := a.checked.Load()
	if known == nil || known.id != e.id {
		closes := func(f *file) bool { return len(a.Closed(e.release, f.table, f.snapshot)) > 0 }
		known = &closedCheck{e.id, slices.ContainsFunc(e.files, closes)}
		a.checked.Store(known)
	}
	return known.closes
}

// A Grant opens some columns of a table. The others are never copied out of the lake.
type Grant struct {
	Layer catalog.Layer
	Shows func(column string) bool // all columns if nil
	// NullWhere has, for some columns, a SQL condition on the rows in which they read as NULL.
	NullWhere map[string]string
	// Small tables are attached together, so that the queries of one dashboard share a sandbox.
	Small bool
}

// A View is what one request sees: gold as of a release, and granted tables as they are when first asked for.
// It is not safe for concurrent use.
type View struct {
	Release catalog.Release

	id      string
	server  *Server
	access  *Access
	served  *releaseLoad // whose sandbox parses
	current bool         // Release is that of served, all of which may be read
	files   map[string]*file
}

// View returns the view of a release, or for 0 of the newest that is ready. An unknown one is catalog.ErrNoRelease.
func (s *Server) View(ctx context.Context, number int64, access *Access) (*View, error) {
	served, err := s.served(ctx)
	if err != nil {
		return nil, err
	}
	v := &View{Release: served.release, id: served.id, server: s, access: access, served: served}
	v.files = map[string]*file{}
	if number == 0 || number == served.release.Number {
		v.current = !access.closesAny(served)
		return v, nil
	}
	v.Release, err = s.Lake.Release(ctx, number)
	v.id = idOf(v.Release)
	return v, err
}

// A Table is one that a view can read.
type Table struct {
	Name    string
	Layer   catalog.Layer
	Schema  format.Schema // the columns that it shows
	Closed  format.Schema // of a gold table, the others: a pii mark has closed them
	Version int64
	Rows    int64
}

// Table returns a table, or ErrNoTable.
func (v *View) Table(ctx context.Context, name string) (Table, error) {
	f, err := v.file(ctx, name)
	if err != nil {
		return Table{}, err
	}
	hidden := func(field format.Field) bool { return !slices.Contains(f.columns, field.Name) }
	t := Table{
		Name: name, Layer: catalog.Gold, Schema: slices.DeleteFunc(slices.Clone(f.snapshot.Schema()), hidden),
		Version: f.snapshot.Version(), Rows: f.snapshot.NumRows(),
	}
	if v.isGold(name) {
		t.Closed = slices.DeleteFunc(slices.Clone(f.snapshot.Schema()), func(field format.Field) bool { return !hidden(field) })
	} else {
		t.Layer = v.access.Tables[name].Layer
	}
	return t, nil
}

// Content is equal for two tables only if their columns and rows are.
func (v *View) Content(ctx context.Context, name string) (string, error) {
	f, err := v.file(ctx, name)
	if err != nil {
		return "", err
	}
	return f.name, nil
}

// Tables returns them all by name, but for those that are lost.
func (v *View) Tables(ctx context.Context) ([]Table, error) {
	var tables []Table
	for _, name := range v.names() {
		if t, err := v.Table(ctx, name); err == nil {
			tables = append(tables, t)
		} else if !errors.Is(err, ErrNoTable) && !catalog.IsUnreadable(err) {
			return nil, err
		}
	}
	return tables, nil
}

// ID is equal for two views only if their gold is.
func (v *View) ID() string { return v.id }

// names lists the tables that the view may read, of which some may not exist yet.
func (v *View) names() []string {
	names := slices.AppendSeq(v.Release.Names(), maps.Keys(v.access.Tables))
	slices.Sort(names)
	return slices.Compact(names)
}

func (v *View) isGold(name string) bool {
	_, ok := v.Release.Tables[name]
	return ok
}

func (v *View) file(ctx context.Context, name string) (f *file, err error) {
	f = v.files[name]
	if f != nil {
		return f, nil
	}
	grant, granted := v.access.Tables[name]
	var snapshot *format.Snapshot
	loaded := slices.IndexFunc(v.served.files, func(f *file) bool { return f.table == name && v.id == v.served.id })
	switch {
	case loaded >= 0 && v.current:
		return v.served.files[loaded], nil
	case loaded >= 0:
		snapshot, grant = v.served.files[loaded].snapshot, Grant{}
	case v.isGold(name):
		snapshot, err = v.Release.Snapshot(ctx, v.server.Lake, name)
		grant = Grant{}
	case granted:
		snapshot, err = v.server.Lake.Table(grant.Layer, name).Latest(ctx)
	}
	if err != nil {
		return nil, err
	}
	if snapshot != nil && snapshot.Exists() {
		var closed []string
		if v.access.Closed != nil && (v.isGold(name) || grant.Layer == catalog.Silver) {
			closed = v.access.Closed(v.Release, name, snapshot)
		}
		f = newFile(name, snapshot, grant.NullWhere, func(column string) bool {
			return !slices.Contains(closed, column) && (grant.Shows == nil || grant.Shows(column))
		})
		f.past = v.isGold(name) && v.id != v.served.id
	}
	if f == nil || len(f.columns) == 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoTable, name)
	}
	v.files[name] = f
	return f, nil
}

// contentsFor says what a sandbox needs in order to read the named tables. For the current release that is all of gold,
// so that one sandbox serves everyone. Anything else is loaded only as far as it is asked for.
func (v *View) contentsFor(ctx context.Context, names []string) (attachments, error) {
	wanted := attachments{release: v.ID()}
	if v.current {
		wanted.files = slices.Clip(v.served.files)
	}
	isSmall := func(name string) bool { return v.access.Tables[name].Small }
	if slices.ContainsFunc(names, isSmall) {
		names = append(names, slices.DeleteFunc(v.names(), func(name string) bool { return !isSmall(name) })...)
	}
	for _, name := range names {
		f, err := v.file(ctx, name)
		if errors.Is(err, ErrNoTable) && isSmall(name) {
			continue
		} else if err != nil {
			return wanted, err
		}
		if !slices.Contains(wanted.files, f) {
			wanted.files = append(wanted.files, f)
		}
		// What others may read of it may differ, in gold too: a column may have been closed since.
		if !slices.Contains(v.served.files, f) || !v.current {
			wanted.access = v.access
		}
	}
	return wanted, nil
}
