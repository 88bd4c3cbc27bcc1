// Package catalog owns the state of a lake: which table and version a name means, the releases of gold, the records
// that Tarn keeps in logs, and what vacuum must keep. Each table is an ordinary Delta table, in lake/LAYER/TABLE.
//
// A release is a numbered map of gold table to Delta version, which changes all at once. It has one commit point, a
// commit to ops_releases that holds the actions of every table that it changes. The tables' own commits follow. If one
// is missing, readers take it from the release, and the next writer makes it. If another writer has taken the version
// of one, the release is amended to a later version with the same rows.
package catalog

import (
	"context"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"tarn/format"
	"tarn/format/parquet"
	"tarn/format/storage"
)

// A Layer is a folder of tables.
type Layer string

// The layers, from raw to published, and Tarn's own records.
const (
	Bronze     Layer = "bronze"
	Quarantine Layer = "quarantine"
	Silver     Layer = "silver"
	Gold       Layer = "gold"
	Ops        Layer = "ops"
)

// Layers lists them all.
var Layers = []Layer{Bronze, Quarantine, Silver, Gold, Ops}

// Derived reports whether a layer's tables can be built again from bronze.
func (l Layer) Derived() bool { return l != Bronze && l != Ops }

const rebuild = "`tarn run --full` builds the table again from bronze"

// remedies say what to do about a damaged file.
var remedies = map[Layer]string{
	Bronze:     "restore it from a backup of the lake, as bronze cannot be built again from other tables",
	Quarantine: rebuild, Silver: rebuild, Gold: rebuild,
	Ops: "restore it from a backup of the lake, or move its table's folder away to start those records afresh",
}

// The tables of the ops layer.
const (
	ReleasesTable     = "ops_releases"
	RunsTable         = "ops_runs"
	TasksTable        = "ops_tasks"
	ChecksTable       = "ops_checks"
	FilesTable        = "ops_files"
	AuditTable        = "ops_audit"
	SavedQueriesTable = "ops_saved_queries"
)

// A Catalog is the way to one lake. It is safe for concurrent use.
type Catalog struct {
	store       storage.Store
	options     format.Options
	tables      sync.Map // folder → *format.Table, each of which keeps its recent snapshots
	lastCheck   atomic.Pointer[formatCheck]
	timesLocked atomic.Int64 // how often it has been locked
	epoch       atomic.Int64 // which of those times this is, or 0 while it is not
	published   publishing
}

// Open returns the lake at the root of store, which need not exist yet. It does no I/O.
func Open(store storage.Store, options format.Options) *Catalog {
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Catalog{store: store, options: options}
}

// Now reads the lake's clock.
func (c *Catalog) Now() time.Time { return c.options.Now() }

// Remote reports whether the lake is in an object store, where each look at it is a request.
func (c *Catalog) Remote() bool { return c.store.Remote() }

// Table returns a table, which need not exist yet.
func (c *Catalog) Table(layer Layer, name string) *format.Table {
	folder := path.Join(string(layer), name)
	table, ok := c.tables.Load(folder)
	if !ok {
		options := c.options
		options.InLake = true
		options.Remedy = remedies[layer]
		// Servers add to some ops tables without the lock.
		if c.Remote() && (layer != Ops || name == ReleasesTable) {
			options.LockEpoch = c.epoch.Load
		}
		table, _ = c.tables.LoadOrStore(folder, format.NewTable(c.store.Sub(folder), parquet.Format{}, options))
	}
	return table.(*format.Table)
}

// Tables lists a layer's folders, in order. One whose first write was never committed holds no table.
func (c *Catalog) Tables(ctx context.Context, layer Layer) ([]string, error) {
	entries, err := c.store.List(ctx, string(layer), "")
	if err != nil {
		return nil, fmt.Errorf("list the %s tables: %w", layer, err)
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir {
			names = append(names, entry.Name)
		}
	}
	return names, nil
}
