package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/guard"
	"tarn/warehouse/results"
)

// childArgument makes the program a sandbox.
const childArgument = "__sandbox"

// Main turns the process into a sandbox and never returns, if Spawn started it; otherwise it does nothing.
// A program that calls Spawn calls Main first of all.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	// Ctrl-C reaches the whole process group, but the parent still has queries to finish.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	debug.SetGCPercent(400) // its heap is tiny, and collecting it every few queries shows in their latency
	if err := runChild(context.Background(), os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A childConfig is what the parent first writes to the child's standard input.
type childConfig struct {
	Options
	Spool     string // the one file that may be written, if any
	SpoolSize int64
}

// childTables are what it writes second, and last.
type childTables struct {
	Tables []Table
	Socket string
}

// runChild serves until the parent closes its input, which also happens if the parent is killed.
func runChild(ctx context.Context, input io.Reader) error {
	var config childConfig
	messages := json.NewDecoder(input)
	if err := messages.Decode(&config); err != nil {
		return fmt.Errorf("read the sandbox's configuration: %w", err)
	}
	if err := confine(config.Memory, config.SpoolSize); err != nil {
		return fmt.Errorf("limit the sandbox: %w", err)
	}
	s, e, err := openEngine(ctx, config)
	if err != nil {
		return err
	}
	var given childTables
	if err := messages.Decode(&given); err != nil {
		return fmt.Errorf("read the sandbox's tables: %w", err)
	}
	if err := attachAndLock(ctx, s, given.Tables, config.Spool); err != nil {
		return err
	}
	for range config.Connections {
		conn, err := net.Dial("unix", given.Socket)
		if err != nil {
			return err
		}
		// Nothing waits for a worker, since DuckDB may be impossible to interrupt. It ends with the process, which the
		// parent waits for.
		go (&worker{engine: e, connection: newConnection(conn), tables: given.Tables, spool: config.Spool}).serve(ctx)
	}
	_, err = io.Copy(io.Discard, input)
	return err
}

const attachTable = `
	attach {path} as {catalog} (read_only);
	create view {name} as select {columns} from {catalog}.{name};`

const requireOverlay = `from {catalog}.` + OverlayEnd + `;`

// DuckDB goes on allowing the paths of attached files when external access is off, and a COPY could overwrite them.
// Without its local file system, it can read the files that it has open and reach no other.
//
// Keeping the order of rows that no ORDER BY asks for would make a COPY hold most of them in memory.
const (
	lockSettings = `set allowed_configs = ['` + duckdb.GuardedSetting + `']; set lock_configuration = true`

	noFiles = `
		set enable_external_access = false;
		set disabled_filesystems = 'LocalFileSystem';
		` + lockSettings
	spoolOnly = `
		set preserve_insertion_order = false;
		set allowed_paths = [{spool}];
		set enable_external_access = false;
		` + lockSettings
)

// managedShare is the part of the memory limit that DuckDB is told about. Much of what it allocates it does not count.
const managedShare = 0.4

func openEngine(ctx context.Context, config childConfig) (*engine.Session, *engine.Engine, error) {
	managed := fmt.Sprintf("%dKiB", int64(float64(config.Memory)*managedShare)>>10)
	e, err := engine.Open(ctx, engine.Options{TimeZone: config.TimeZone, MemoryLimit: managed, Threads: config.Threads})
	if err != nil {
		return nil, nil, err
	}
	s, err := e.Session(ctx)
	return s, e, err
}

// attachAndLock closes the session.
func attachAndLock(ctx context.Context, s *engine.Session, tables []Table, spool string) error {
	defer s.Close()
	var script strings.Builder
	for i, table := range tables {
		fragments := duckdb.Fragments{
			"path": duckdb.Literal(table.Path), "catalog": fmt.Sprintf("_%d", i),
			"name": duckdb.Ident(table.Name), "columns": duckdb.Idents(table.Columns),
		}
		script.WriteString(duckdb.SQL(attachTable, fragments))
		if table.Overlay != "" {
			script.WriteString(duckdb.SQL(requireOverlay, fragments))
		}
	}
	if spool == "" {
		script.WriteString(noFiles)
	} else {
		script.WriteString(duckdb.SQL(spoolOnly, duckdb.Fragments{"spool": duckdb.Literal(spool)}))
	}
	return s.Exec(ctx, script.String())
}

// A worker answers the requests of one connection.
type worker struct {
	engine     *engine.Engine
	connection *connection
	tables     []Table
	spool      string
	session    *engine.Session // opened when first needed
}

type pendingRequest struct {
	request
	ctx context.Context
}

func (w *worker) serve(ctx context.Context) {
	defer w.connection.conn.Close()
	requests := make(chan pendingRequest)
	go w.listen(ctx, requests)
	for next := range requests {
		resp, err := w.do(next.ctx, next.request)
		resp.Failure = failureOf(err)
		if w.connection.sendJSON(responseFrame, resp) != nil {
			return
		}
		// This comes after the response, so that nobody waits for it.
		if resp.Ran && w.exec(ctx, "rollback") != nil {
			w.session.Close()
			w.session = nil
		}
	}
}

// listen hands on requests, and cancels the latest when told to.
func (w *worker) listen(ctx context.Context, requests chan<- pendingRequest) {
	defer close(requests)
	cancel := func() {}
	for {
		kind, payload, err := w.connection.receive()
		cancel()
		if err != nil {
			return
		}
		if kind == requestFrame {
			var next pendingRequest
			if decode(payload, &next.request) != nil {
				return
			}
			next.ctx, cancel = context.WithCancel(ctx)
			requests <- next
		}
	}
}

func (w *worker) do(ctx context.Context, r request) (resp response, err error) {
	if w.session == nil {
		if w.session, err = w.engine.Session(ctx); err != nil {
			return resp, err
		}
	}
	if r.Check {
		resp.Statement, err = guard.Check(ctx, w.session, r.Query.SQL)
		if err != nil || !r.Run || resp.Statement.ListsTables || slices.ContainsFunc(resp.Statement.Tables, w.lacks) {
			return resp, err
		}
		r.Query = r.Query.Of(resp.Statement)
	}
	resp.Ran = true
	resp.Summary, err = w.run(ctx, r.Query)
	return resp, err
}

func (w *worker) lacks(named guard.Table) bool {
	return !slices.ContainsFunc(w.tables, func(t Table) bool { return t.Name == named.Name })
}

// exec is for the statements around a query, which run even if that has been cancelled.
func (w *worker) exec(ctx context.Context, statement string) error {
	return w.session.Exec(context.WithoutCancel(ctx), statement)
}

func (w *worker) run(ctx context.Context, q Query) (results.Summary, error) {
	// The views live in a database that is writable, as one in memory has to be.
	if err := w.exec(ctx, "begin transaction read only"); err != nil {
		return results.Summary{}, err
	}
	// EXPLAIN ANALYZE runs whatever follows it, DETACH too, so a plan is made only of what is a SELECT by itself.
	if q.Explain != "" {
		statement, err := w.session.Prepare(ctx, q.SQL)
		if err != nil {
			return results.Summary{}, err
		}
		isQuery := statement.IsQuery()
		statement.Close()
		if !isQuery || !guard.IsExplain(q.Explain) {
			return results.Summary{}, results.ErrNotQuery
		}
	}
	q.NoExplain = q.Explain == ""
	q.Spool = w.spool
	summary, err := results.Write(ctx, w.session, w.connection, q.Explain+q.SQL, q.Options)
	return summary, duckdb.Rebase(err, len(q.Explain), len(q.SQL))
}
