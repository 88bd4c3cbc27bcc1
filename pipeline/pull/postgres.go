package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"tarn/warehouse/engine"
)

// Values are spelt the same whatever the server's or the role's defaults, so that a row read twice is seen to be one.
const sessionSettings = `
	set client_encoding = 'UTF8'; set timezone = 'UTC'; set datestyle = 'ISO, YMD'; set intervalstyle = 'iso_8601';
	set extra_float_digits = 1; set bytea_output = 'hex'; set standard_conforming_strings = on;
	set synchronize_seqscans = off; set default_transaction_read_only = on`

// The server writes the JSON, so every type, however rare, has its usual spelling and NULL is not the empty string.
const selectRows = `select to_json(__tarn_row.*) from {relation} __tarn_row where {where}`

// serverOf names the database that a URL leads to, without the credentials.
func serverOf(address string) string {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s:%d/%s", config.Host, config.Port, config.Database)
}

func (p *puller) fetchPostgres(ctx context.Context, out *spool) (haul, error) {
	conn, err := p.connect(ctx)
	if err != nil {
		return haul{}, err
	}
	defer conn.Close(ctx)
	h := haul{reading: recordReading, watermark: p.Source.Postgres.Watermark}
	r := &relation{puller: p, conn: conn}
	if err := r.describe(ctx); err != nil {
		return haul{}, err
	}
	where := "true"
	if h.watermark != "" {
		if where, h.position, err = r.selection(ctx); err != nil {
			return haul{}, err
		}
	}
	query := engine.SQL(selectRows, engine.Holes{"relation": r.sql, "where": where})
	result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for result.NextRow() {
		if err := out.writeRecord(result.Values()[0]); err != nil {
			return haul{}, err
		}
	}
	if _, err := result.Close(); err != nil {
		return haul{}, databaseError{"read from PostgreSQL: " + err.Error(), err}
	}
	if h.watermark == "" {
		out.endWhole()
	}
	return h, nil
}

func (p *puller) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(p.Source.Postgres.URL)
	if err != nil { // which may quote a part of the password
		return nil, fmt.Errorf("the url in %s is not valid: expected one such as postgres://user:password@host/database, "+
			"with any @, / or # in the password percent-encoded", p.Source.File.Path)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 30 * time.Second
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "tarn"
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // each is run once
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		message, _, _ := strings.Cut(strings.Replace(err.Error(), "\n\t", " ", 1), "\n") // a line for each way tried
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			message = "PostgreSQL refused the connection: " + refusal.Message
		}
		return nil, databaseError{message, err}
	}
	if _, err := conn.Exec(ctx, sessionSettings); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// A databaseError is a failure to connect or to read.
type databaseError struct {
	message string
	cause   error
}

func (e databaseError) Error() string { return e.message }

// Passing reports whether the run should try again: after a lost connection, a conflict with another transaction, a
// lack of resources or a restart.
func (e databaseError) Passing() bool {
	refusal, ok := errors.AsType[*pgconn.PgError](e.cause)
	return !ok || slices.ContainsFunc([]string{"08", "40", "53", "57P"}, func(class string) bool {
		return strings.HasPrefix(refusal.Code, class)
	})
}

// A relation is the table, view or query that a source reads.
type relation struct {
	*puller
	conn *pgx.Conn

	sql     string // for a FROM clause
	isTable bool   // so its rows say which transaction wrote them
	columns string // a digest of their names
	column  string // the watermark, quoted
	kind    string // its type's name
	isTime  bool
}

const (
	// The name is tried as it is, and then as SQL would read it.
	findRelation = `
		select c.oid::regclass::text, c.relkind in ('r', 'p', 'm') from pg_class c
		where c.oid = coalesce(to_regclass($1), case when $2 !~ '\s' or $2 ~ '"' then to_regclass($2) end)`
	// The protocol reports a domain as its base type.
	describeType = `select format_type(oid, null), typcategory::text from pg_type where oid = $1`
)

func (r *relation) describe(ctx context.Context) error {
	options := r.Source.Postgres
	if options.Query != "" {
		r.sql = "(" + strings.TrimRight(options.Query, "; \t\r\n") + "\n)"
	} else {
		exact := pgx.Identifier(strings.SplitN(options.Table, ".", 2)).Sanitize()
		err := r.conn.QueryRow(ctx, findRelation, exact, options.Table).Scan(&r.sql, &r.isTable)
		if errors.Is(err, pgx.ErrNoRows) {
			return fmt.Errorf("the database has no table or view %s: check its name and schema, as in sales.orders",
				options.Table)
		} else if err != nil {
			return fmt.Errorf("find %s: %w", options.Table, err)
		}
	}
	described, err := r.conn.PgConn().Prepare(ctx, "", "select * from "+r.sql+" __tarn_row", nil)
	if err != nil {
		return fmt.Errorf("PostgreSQL refused the query of %s: %w", r.Source.File.Path, err)
	}
	if options.Watermark == "" {
		return nil
	}
	var names []string
	var typeID uint32
	for _, field := range described.Fields {
		names = append(names, field.Name)
		if field.Name == options.Watermark || r.column == "" && strings.EqualFold(field.Name, options.Watermark) {
			r.column, typeID = pgx.Identifier{field.Name}.Sanitize(), field.DataTypeOID
		}
	}
	if r.column == "" {
		return fmt.Errorf("there is no column %s for the watermark; there are %s",
			options.Watermark, strings.Join(names, ", "))
	}
	r.columns = fmt.Sprintf("%016x", xxh3.HashString(strings.Join(names, "\x00")))
	var category string
	if err := r.conn.QueryRow(ctx, describeType, typeID).Scan(&r.kind, &category); err != nil {
		return err
	}
	r.isTime = r.kind == "date" || strings.HasPrefix(r.kind, "timestamp")
	lookback := options.Lookback
	switch {
	case !r.isTime && category != "N":
		return fmt.Errorf("the watermark %s is of type %s: choose a column of times, dates or numbers", r.column, r.kind)
	case lookback != nil && (r.isTime && lookback.Count != 0 || !r.isTime && lookback.Duration != 0):
		return fmt.Errorf("lookback does not suit %s, of type %s: give a time a length of time, such as 15m, and a "+
			"number a count", r.column, r.kind)
	}
	return nil
}
