package engine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

// MaskKeyVariable names the environment variable that holds the key of mask().
const MaskKeyVariable = "TARN_MASK_KEY"

// MaskKeyID changes when the key of mask() does. It says no more of the key than any masked value does.
func MaskKeyID() string {
	return hex.EncodeToString(hmac.New(sha256.New, []byte(os.Getenv(MaskKeyVariable))).Sum(nil))
}

// maxKeyParts is how many values surrogate_key takes. Macros cannot be variadic, so each count is an overload.
const maxKeyParts = 12

// A value is hashed as DuckDB's text for it, but an instant as in UTC, so that the project's zone makes no difference.
const keyMacros = `
	create {macro} __tarn_text(v) as
		case when typeof(v) = 'TIMESTAMP WITH TIME ZONE'
			then timezone('UTC', v::varchar::timestamptz)::varchar || '+00' else v::varchar end;
	create {macro} surrogate_key {overloads};
	create {macro} mask(v) as __tarn_mask(__tarn_text(v))`

// These shadow every built-in that reads the clock; current_timestamp, localtime and ago() resolve to them.
const clockMacros = `
	create {macro} now() as {now};
	create {macro} get_current_timestamp() as {now};
	create {macro} transaction_timestamp() as {now};
	create {macro} current_localtimestamp() as {now}::timestamp;
	create {macro} current_localtime() as {now}::timestamp::time;
	create {macro} get_current_time() as {now}::timetz;
	create {macro} "current_date"() as {now}::date;
	create {macro} today() as {now}::date;
	create {macro} age(a) as system.main.age({now}::date::timestamp, a), (a, b) as system.main.age(a, b)`

// StopClock sets what the clock reads for this session alone.
func (s *Session) StopClock(ctx context.Context, now time.Time) error {
	return s.Exec(ctx, SQL(clockMacros, Holes{"macro": "or replace temp macro", "now": "(" + Instant(now) + ")"}))
}

func (s *Session) defineFunctions(options Options) error {
	var overloads, parameters []string
	for i := range maxKeyParts {
		parameters = append(parameters, fmt.Sprintf("v%d", i))
		parts := Join(parameters, ", ", func(name string) string { return "__tarn_text(" + name + ")" })
		overloads = append(overloads, fmt.Sprintf("(%s) as __tarn_key(%s)", strings.Join(parameters, ", "), parts))
	}
	s.engine.macros = []*macroSet{{
		hints: []string{"surrogate_key", "mask"},
		sql:   SQL(keyMacros, Holes{"overloads": strings.Join(overloads, ", ")}),
	}}
	if !options.Now.IsZero() {
		s.engine.macros = append(s.engine.macros, &macroSet{
			hints: []string{"now", "current_", "localtime", "transaction_timestamp", "today", "age", "ago"},
			sql:   SQL(clockMacros, Holes{"now": "(" + Instant(options.Now) + ")"}),
		})
	}
	return errors.Join(s.define("__tarn_mask", maskFunction{key: []byte(options.MaskKey)}), s.defineNativeFunctions())
}

// A macroSet is defined when a statement first might call one of its macros. All of them would add half again to the
// time that it takes to start.
type macroSet struct {
	hints []string // one is in any statement that calls them
	sql   string

	mu      sync.Mutex
	defined atomic.Bool
}

func (s *Session) defineMacrosFor(ctx context.Context, statement string) {
	for _, set := range s.engine.macros {
		if set.defined.Load() {
			continue
		}
		folded := strings.ToLower(statement)
		if !slices.ContainsFunc(set.hints, func(hint string) bool { return strings.Contains(folded, hint) }) {
			continue
		}
		set.mu.Lock()
		if !set.defined.Load() {
			// On a connection of its own, which is in no transaction. It can fail only if the engine is broken or the
			// context is done, and then so does the statement.
			_, err := s.engine.db.ExecContext(ctx, SQL(set.sql, Holes{"macro": "or replace macro"}))
			set.defined.Store(err == nil)
		}
		set.mu.Unlock()
	}
}

// maskFunction is HMAC-SHA-256. It is Go rather than a macro so that the key appears in no SQL text.
type maskFunction struct{ key []byte }

func (maskFunction) Config() duckdb.ScalarFuncConfig {
	text, _ := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR) // fails only for types that take arguments
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{text}, ResultTypeInfo: text}
}

func (m maskFunction) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func(values []driver.Value) (any, error) {
		if len(m.key) == 0 {
			return nil, errors.New("mask() needs a secret key: set " + MaskKeyVariable)
		}
		text, _ := values[0].(string)
		digest := hmac.New(sha256.New, m.key)
		digest.Write([]byte(text))
		return hex.EncodeToString(digest.Sum(nil)), nil
	}}
}
