package query_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/format"
	"tarn/format/storage"
	"tarn/internal/leaktest"
	"tarn/warehouse/audit"
	"tarn/warehouse/catalog"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
	"tarn/warehouse/query"
	"tarn/warehouse/sandbox"
	"tarn/warehouse/serve"
	"tarn/warehouse/sqltree"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	leaktest.Main(m)
}

var (
	reader   = query.Caller{Role: query.Reader, TokenID: "r"}
	operator = query.Caller{Role: query.Operator, TokenID: "o"}
	runSQL   = query.Action{Name: "runSQL", Role: query.Reader, Audited: true}
)

// start serves a lake whose one table is silver's people, of which an operator is granted the id.
func start(t *testing.T, log *bytes.Buffer) (*query.Service, *catalog.Catalog) {
	lake := catalog.Open(storage.Local(t.TempDir()), format.Options{})
	people, err := lake.Table(catalog.Silver, "people").Latest(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	enginetest.Overwrite(t, enginetest.Session(t, engine.Options{}), people, "select 5 id, 'ada@x' email")
	rules := &query.Rules{
		Grants: map[query.Role][]catalog.Layer{query.Operator: {catalog.Silver}},
		Tables: []query.Table{{Name: "people", Layer: catalog.Silver, Columns: []string{"id"}}},
	}
	getRules := func() (*query.Rules, error) { return rules, nil }
	project := &query.Project{
		RevokedTokens: []string{"gone"}, Rules: getRules, CompiledRules: getRules,
		Redact: strings.NewReplacer("hunter2", "***").Replace,
	}
	return query.Start(query.Options{
		Options: serve.Options{
			Lake: lake, Dir: t.TempDir(), Log: slog.New(slog.NewTextHandler(log, nil)),
			OpenScope: func(ctx context.Context) (*engine.Scope, func(), error) {
				e, err := engine.Open(ctx, engine.Options{})
				if err != nil {
					return nil, nil, err
				}
				scope := e.NewScope(time.Time{})
				return scope, func() { scope.Close(); e.Close() }, nil
			},
			Limits: serve.Limits{
				Memory: 1 << 30, Concurrency: 1, Queue: 1, Timeout: time.Minute, DownloadTimeout: time.Minute,
				ResultSize: 1 << 20, DownloadSize: 1 << 20, CacheSize: 1 << 30,
			},
		},
		OpenEngine: func(ctx context.Context) (*engine.Engine, error) { return engine.Open(ctx, engine.Options{}) },
		MaxRows:    10, RequestRate: 100,
		Project: func() *query.Project { return project }, Translate: func(error) *query.Error { return nil },
	}), lake
}

func TestACallerIsAdmittedRestrictedAndAuditedWithoutADoor(t *testing.T) {
	service, lake := start(t, new(bytes.Buffer))
	for _, test := range []struct {
		caller    query.Caller
		sql, want string
	}{
		{operator, "from people", `"rows":[[5]]`},
		{operator, "select email from people", "sql_error"},
		{reader, "from people", "sql_refused"},
		{query.Caller{Role: query.Operator, TokenID: "gone"}, "from people", "token_revoked"},
	} {
		var result query.Result
		failure := service.Do(t.Context(), test.caller, runSQL, func(ctx context.Context, c *query.Call) (err error) {
			result, err = c.SQL(ctx, query.SQLRequest{SQL: test.sql}, nil)
			return err
		})
		got := string(result.JSON)
		if failure != nil {
			got = failure.Code
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s, as %s: got %s, want %s", test.sql, test.caller, got, test.want)
		}
	}
	service.Close()

	table, err := lake.Table(catalog.Ops, audit.Table).Latest(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	entries, err := catalog.ReadRows[audit.Entry](t.Context(), table)
	var got []string
	for _, e := range entries {
		got = append(got, e.TokenID+":"+e.Problem)
	}
	slices.Sort(got)
	if want := []string{"gone:token_revoked", "o:", "o:sql_error", "r:sql_refused"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the audit table has %q (%v), want %q", got, err, want)
	}
}

func TestOnlyAnErrorsTypeLetsItBeShown(t *testing.T) {
	var log bytes.Buffer
	service, _ := start(t, &log)
	fromDuckDB := &duckdb.Error{Kind: duckdb.KindConversion, Message: "cannot cast 'x'", Span: &sqltree.Span{}}
	invalid := query.ProjectInvalid.Errorf("mistakes")
	invalid.Diagnostics = []query.Diagnostic{{Message: "quotes hunter2"}}
	for _, test := range []struct {
		caller query.Caller
		err    error
		want   string
	}{
		{operator, fromDuckDB, "internal: the server failed"},
		{reader, &duckdb.Error{Kind: duckdb.KindOutOfMemory}, "out_of_memory: the request needs more memory than it may use"},
		{operator, errors.New("open /lake/hunter2"), "internal: the server failed"},
		{reader, fmt.Errorf("in /lake: %w", &serve.SQLError{Cause: fromDuckDB}), "sql_error: cannot cast 'x'"},
		{reader, fmt.Errorf("in /lake: %w", invalid), "project_invalid: mistakes"},
		{operator, invalid, "project_invalid: mistakes; quotes ***"},
	} {
		failure := service.Do(t.Context(), test.caller, runSQL, func(context.Context, *query.Call) error { return test.err })
		got := failure.Code + ": " + failure.Message
		if len(failure.Diagnostics) > 0 {
			got += "; " + failure.Diagnostics[0].Message
		}
		if got != test.want {
			t.Errorf("%v, as %s: got %q, want %q", test.err, test.caller, got, test.want)
		}
	}
	service.Close()
	if !strings.Contains(log.String(), "open /lake/***") {
		t.Errorf("the log lacks the cause, without its secret:\n%s", &log)
	}
}
