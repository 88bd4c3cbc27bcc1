package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"tarn/warehouse/engine"
	"tarn/warehouse/guard"
	"tarn/warehouse/results"
	"tarn/warehouse/sandbox"
)

// How a query can end, beside ErrBusy, results.ErrTooLarge and an *engine.Error, which is a mistake in its SQL.
var (
	ErrTimeout     = errors.New("the query ran out of time")
	ErrOutOfMemory = errors.New("the query needs more memory than it may use")
	ErrUnloadable  = errors.New("a table could not be loaded from the lake")
)

// IsMistake reports whether err is what the guard or the sandbox said of a query. That, unlike any other engine.Error,
// can be shown to whoever sent it.
func IsMistake(err error) bool {
	_, ok := err.(*engine.Error) //nolint:errorlint // any other has been wrapped on its way
	return ok
}

// A Query is someone's SQL.
type Query struct {
	SQL      string
	Params   engine.Params
	Format   results.Format
	MaxRows  int64 // no limit if 0
	Verbatim bool  // as in results.Options
	// Suggest names the table that a mistyped one may have meant. It may be nil.
	Suggest func(typed string, tables []string) string
}

// Result returns a query's rows, of which there are at most ResultSize bytes.
func (v *View) Result(ctx context.Context, q Query) ([]byte, results.Summary, error) {
	var body bytes.Buffer
	summary, err := v.execute(ctx, q, &execution{out: &body, rewind: func() bool { body.Reset(); return true }})
	return body.Bytes(), summary, err
}

// Download writes a query's rows to w as they come, under the limits for downloads. It may fail after it has written.
func (v *View) Download(ctx context.Context, q Query, w io.Writer) (results.Summary, error) {
	out := &watchedWriter{Writer: w}
	return v.execute(ctx, q, &execution{out: out, rewind: func() bool { return !out.written }, download: true})
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.written = true
	return w.Writer.Write(data)
}

// An execution is one query's way through the guard and the sandbox.
type execution struct {
	*Server
	out      io.Writer
	rewind   func() bool // readies out for a second try, if that can be done
	download bool
}

func (v *View) execute(ctx context.Context, q Query, x *execution) (summary results.Summary, err error) {
	x.Server = v.server
	leave, err := x.queue.enter(ctx, x.download)
	if err != nil {
		return summary, err
	}
	defer leave()
	run := sandbox.Query{SQL: q.SQL, Options: results.Options{
		Format: q.Format, Params: q.Params, MaxRows: q.MaxRows, Verbatim: q.Verbatim, Release: v.Release.Number,
		MaxBytes: x.Limits.ResultSize, CutShort: !x.download,
	}}
	if x.download {
		run.MaxBytes = x.Limits.DownloadSize
	}
	// The current release's sandbox has only what everyone may read, so most queries need go no further.
	var direct io.Writer
	spools := q.Format == results.Parquet
	if v.current && !spools {
		direct = x.out
	}
	var outcome sandbox.Outcome
	gold := contents{release: v.served.id, files: v.served.files}
	err = x.inSandbox(ctx, gold, false, func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		outcome, err = box.Check(ctx, run, direct)
		return err
	})
	if err != nil || outcome.Ran {
		return outcome.Summary, engine.Rebase(err, 0, len(q.SQL))
	}
	wanted, err := v.authorize(ctx, outcome.Statement, q.Suggest)
	if err != nil {
		return summary, err
	}
	if run = run.Of(outcome.Statement); outcome.Statement.ListsTables {
		if run.SQL, err = v.listTables(ctx); err != nil {
			return summary, err
		}
	}
	err = x.inSandbox(ctx, wanted, spools, func(ctx context.Context, box *sandbox.Sandbox) (err error) {
		summary, err = box.Run(ctx, run, x.out)
		return err
	})
	return summary, engine.Rebase(err, 0, len(q.SQL))
}

func (v *View) authorize(
	ctx context.Context, statement guard.Statement, suggest func(string, []string) string,
) (contents, error) {
	var names []string
	err := statement.Authorize(func(table string) bool {
		names = append(names, table)
		_, err := v.file(ctx, table)
		return !errors.Is(err, ErrNoTable)
	}, func(table string) string {
		if _, granted := v.access.Tables[table]; granted {
			return " yet"
		} else if v.Release.Number == 0 {
			return "; nothing has been published so far"
		} else if suggest == nil {
			return ""
		}
		return strings.TrimSuffix("; "+suggest(table, v.names()), "; ")
	})
	if err != nil {
		return contents{}, err
	}
	return v.contentsFor(ctx, names)
}

// listTables is the query for SHOW TABLES.
func (v *View) listTables(ctx context.Context) (string, error) {
	tables, err := v.Tables(ctx)
	names := engine.Join(tables, ", ", func(t Table) string { return engine.Literal(t.Name) })
	return "select unnest([" + names + "]::varchar[]) as name", err
}

// inSandbox does work in a shared sandbox. Since queries there share its memory and its fate, work that loses either
// may not be to blame, and gets a second try in a sandbox of its own. Work that spools always has its own.
func (x *execution) inSandbox(
	ctx context.Context, wanted contents, spools bool, work func(context.Context, *sandbox.Sandbox) error,
) error {
	started := false
	timed := func(box *sandbox.Sandbox) error {
		started = true
		timeout := x.Limits.Timeout
		if x.download {
			timeout = x.Limits.DownloadTimeout
		}
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrTimeout)
		defer cancel()
		return work(ctx, box)
	}
	var err error
	if spools {
		err = x.runAlone(ctx, wanted.files, true, timed)
	} else if err = x.runShared(ctx, wanted, timed); started && exhausted(err) && x.rewind() {
		select {
		case x.alone <- struct{}{}:
			err = x.runAlone(ctx, wanted.files, false, timed)
			<-x.alone
		case <-ctx.Done():
		}
	}
	return x.explain(ctx, err, started)
}

func (x *execution) runShared(ctx context.Context, wanted contents, run func(*sandbox.Sandbox) error) error {
	shared, err := x.lease(ctx, wanted)
	if err != nil {
		return err
	}
	defer x.pool.giveBack(shared)
	return run(shared.sandbox)
}

// exhausted reports whether a query ran out of memory or lost its process, which mostly has that same cause.
func exhausted(err error) bool { return errors.Is(err, sandbox.ErrDied) || outOfMemory(err) }

func outOfMemory(err error) bool {
	if failure, ok := errors.AsType[*engine.Error](err); ok {
		return failure.Kind == "Out of Memory" || failure.Message == "std::bad_alloc"
	}
	return errors.Is(err, sandbox.ErrDied) && strings.Contains(err.Error(), "memory")
}

// explain turns what went wrong into one of the package's errors.
func (x *execution) explain(ctx context.Context, err error, started bool) error {
	failure, _ := errors.AsType[*engine.Error](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !started:
		// DuckDB's own words would name the lake's paths.
		x.Log.Error("cannot load tables", "error", err)
		return ErrUnloadable
	case outOfMemory(err):
		return ErrOutOfMemory
	case failure != nil && (failure.Kind == sandbox.TooLarge || strings.Contains(failure.Message, "File too large")):
		return tooLarge(failure)
	}
	return err
}

func tooLarge(failure *engine.Error) error {
	if reason, ok := strings.CutPrefix(failure.Message, results.ErrTooLarge.Error()); ok {
		return fmt.Errorf("%w%s", results.ErrTooLarge, reason)
	}
	return results.ErrTooLarge
}
