package pull

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"tarn/pipeline/project"
	"tarn/warehouse/engine"
)

// progress is what keeps a row that commits late from being lost: its watermark may be below those already read.
//
// A table's rows carry the id of the transaction that wrote them, so a pull also reads all that were written by one
// that had not ended before the last pull. That finds every change, whatever its watermark says.
//
// A view's or a query's rows do not. There, a value becomes the position's watermark only once every transaction that
// was open when it was the highest has ended; until then it is pending.
type progress struct {
	Horizon int64  `json:"horizon,omitzero"` // every transaction with a lower id had ended
	Columns string `json:"columns,omitzero"` // a digest: adding one with a default changes rows, yet writes none

	Pending string `json:"pending,omitzero"`
	Waiting string `json:"waiting,omitzero"` // the transactions that Pending waits for, between commas
}

const (
	// A time in the future does not count, or one mistyped year would hide all that follows.
	highestValue = `select coalesce(max({column})::text, '') from {relation} __tarn_row where {in_the_past}`

	// Every open transaction locks its virtual id, even before it writes, and any role may see that. Workers such as
	// autovacuum have no user.
	openTransactions = `
		select coalesce(string_agg(id, ','), '') from (
			select l.pid || ':' || l.virtualxid from pg_locks l join pg_stat_activity a using (pid)
			where l.locktype = 'virtualxid' and l.mode = 'ExclusiveLock' and l.pid <> pg_backend_pid()
				and a.datname = current_database() and a.usesysid is not null
			union all
			select 'prepared' from pg_prepared_xacts where database = current_database()
		) open (id)
		where $1 = '' or id = 'prepared' or id = any(string_to_array($1, ','))`

	transactionIDs = `select txid_snapshot_xmin(s), txid_snapshot_xmax(s) from txid_current_snapshot() s`

	// age() counts back from the present, modulo 2^32 as the ids in rows are.
	writtenSince = `age(__tarn_row.xmin) between age('{next}'::xid) and age('{horizon}'::xid)`

	// A row that is equal to one before it shows only if both are read.
	withEquals = `
		coalesce({column}::text, '') in (select coalesce({column}::text, '') from {relation} __tarn_row where {where})`
)

// selection returns the condition for the rows to read, and the position once they are. It leaves the connection in
// the transaction that must read them.
func (r *relation) selection(ctx context.Context) (where string, next position, err error) {
	if r.Window != nil && r.isTime {
		from, to := r.literal(r.Window.From), r.literal(r.Window.To)
		return fmt.Sprintf("%s >= %s and %[1]s < %[3]s", r.column, from, to), r.state.Position, nil
	}
	holes := engine.Holes{"column": r.column, "relation": r.sql, "in_the_past": "true"}
	if r.isTime {
		holes["in_the_past"] = r.column + " <= " + r.literal(time.Now())
	}
	var highest string
	if err := r.conn.QueryRow(ctx, engine.SQL(highestValue, holes)).Scan(&highest); err != nil {
		return "", next, fmt.Errorf("find the highest %s: %w", r.column, err)
	}
	// No index serves the test of a row's transaction, so a lookback asks for the other way.
	if r.isTable && r.Source.Postgres.Lookback == nil {
		return r.byTransaction(ctx, highest)
	}
	return r.bySettledValue(ctx, highest)
}

// literal is a time as a value of the watermark's type. A type without a zone drops the offset.
func (r *relation) literal(t time.Time) string {
	return "'" + t.In(r.zone()).Format("2006-01-02 15:04:05.999999-07:00:00") + "'::" + r.kind
}

func (r *relation) stored() string {
	return "'" + strings.ReplaceAll(r.state.Position.Watermark, "'", "''") + "'::" + r.kind
}

func (r *relation) byTransaction(ctx context.Context, highest string) (where string, next position, err error) {
	if _, err := r.conn.Exec(ctx, "begin isolation level repeatable read"); err != nil {
		return "", next, err
	}
	var newest int64
	if err := r.conn.QueryRow(ctx, transactionIDs).Scan(&next.Postgres.Horizon, &newest); err != nil {
		return "", next, err
	}
	next.Watermark, next.Postgres.Columns = highest, r.columns
	last := r.state.Position
	horizon := last.Postgres.Horizon
	// Too long ago to compare, on a server that was restored, or with other columns: then all is read again.
	if horizon == 0 || horizon > newest || newest-horizon > math.MaxInt32/2 || last.Postgres.Columns != r.columns {
		return "true", next, nil
	}
	where = engine.SQL(writtenSince, engine.Holes{"horizon": rowID(horizon), "next": rowID(newest)})
	if last.Watermark != "" { // in case the table has moved to a server that counts its transactions otherwise
		where += " or " + r.column + " > " + r.stored()
	}
	if r.Source.Mode == project.Append {
		where = engine.SQL(withEquals, engine.Holes{"column": r.column, "relation": r.sql, "where": where})
	}
	return where, next, nil
}

// rowID is a transaction's id as rows have it. Those below 3 are reserved.
func rowID(id int64) string { return fmt.Sprint(max(uint32(id), 3)) }

func (r *relation) bySettledValue(ctx context.Context, highest string) (where string, next position, err error) {
	last := r.state.Position
	next.Watermark = last.Watermark
	// Most transactions are over in a moment, and waiting for them spares the next pull from reading these rows again.
	const patience, poll = 500 * time.Millisecond, 20 * time.Millisecond
	open, err := r.stillOpen(ctx, "")
	for start := time.Now(); err == nil && open != "" && time.Since(start) < patience; {
		time.Sleep(poll)
		open, err = r.stillOpen(ctx, open)
	}
	var older string
	if err == nil && open != "" && last.Postgres.Waiting != "" {
		older, err = r.stillOpen(ctx, last.Postgres.Waiting)
	}
	switch {
	case err != nil:
		return "", next, fmt.Errorf("list the open transactions: %w", err)
	case open == "":
		next.Watermark = highest
	case older != "":
		next.Postgres = last.Postgres
	default:
		next.Watermark = cmp.Or(last.Postgres.Pending, last.Watermark)
		next.Postgres = progress{Pending: highest, Waiting: open}
	}
	if last.Watermark == "" {
		return "true", next, nil
	}
	lookback := cmp.Or(r.Source.Postgres.Lookback, &project.Lookback{Duration: defaultLookback})
	margin := fmt.Sprint(lookback.Count)
	if r.isTime {
		margin = fmt.Sprintf("interval '%d microseconds'", lookback.Duration.Microseconds())
	}
	return fmt.Sprintf("%s >= %s - %s or %[1]s is null", r.column, r.stored(), margin), next, nil
}

// stillOpen returns those of some transactions that are open or, given none, all that are.
func (r *relation) stillOpen(ctx context.Context, among string) (open string, err error) {
	err = r.conn.QueryRow(ctx, openTransactions, among).Scan(&open)
	return open, err
}
