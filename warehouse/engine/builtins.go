package engine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tarn/warehouse/duckdb"
)

// MaskKeyVariable names the environment variable that holds the key of mask().
const MaskKeyVariable = "TARN_MASK_KEY"

// ErrNoMaskKey is the error of mask() without a key. DuckDB passes on only its text, so test with IsNoMaskKey.
var ErrNoMaskKey = errors.New("mask() needs a secret key: set " + MaskKeyVariable)

// IsNoMaskKey reports whether a statement failed with ErrNoMaskKey.
func IsNoMaskKey(failure *duckdb.Error) bool {
	return strings.Contains(failure.Message, ErrNoMaskKey.Error())
}

// MaskKeyID changes when the key of mask() does. It says no more of the key than any masked value does.
func MaskKeyID() string {
	return hex.EncodeToString(hmac.New(sha256.New, []byte(os.Getenv(MaskKeyVariable))).Sum(nil))
}

// maxKeyParts is how many values surrogate_key takes. Macros cannot be variadic, so each count is an overload.
const maxKeyParts = 12

// A value is hashed as DuckDB's text for it, but an instant as in UTC, so that the project's zone makes no difference.
const keyMacros = `
	create or replace macro __tarn_text(v) as
		case when typeof(v) = 'TIMESTAMP WITH TIME ZONE'
			then timezone('UTC', v::varchar::timestamptz)::varchar || '+00' else v::varchar end;
	create or replace macro surrogate_key {overloads};
	create or replace macro mask(v) as __tarn_mask(__tarn_text(v))`

// These shadow every built-in that reads the clock; current_timestamp, localtime and ago() resolve to them.
const clockMacros = `
	create or replace macro now() as {now};
	create or replace macro get_current_timestamp() as {now};
	create or replace macro transaction_timestamp() as {now};
	create or replace macro current_localtimestamp() as {now}::timestamp;
	create or replace macro current_localtime() as {now}::timestamp::time;
	create or replace macro get_current_time() as {now}::timetz;
	create or replace macro "current_date"() as {now}::date;
	create or replace macro today() as {now}::date;
	create or replace macro age(a) as system.main.age({now}::date::timestamp, a), (a, b) as system.main.age(a, b)`

// Each session has its own time in a variable, so one set of macros serves every clock.
const (
	clockVariable = "__tarn_now"
	readClock     = "coalesce(getvariable('" + clockVariable + "'), system.main.now())"
)

// StopClock sets what the clock reads for this session alone.
func (s *Session) StopClock(ctx context.Context, now time.Time) error {
	if err := s.engine.clockMacros.define(ctx, s.engine.db); err != nil {
		return err
	}
	if err := s.conn.Exec(ctx, "set variable "+clockVariable+" = "+duckdb.Instant(now)); err != nil {
		return err
	}
	s.clockSet.Store(true)
	return nil
}

func (e *Engine) defineBuiltins(conn *duckdb.Conn) error {
	var overloads, parameters []string
	for i := range maxKeyParts {
		parameters = append(parameters, fmt.Sprintf("v%d", i))
		parts := duckdb.Join(parameters, ", ", func(name string) string { return "__tarn_text(" + name + ")" })
		overloads = append(overloads, fmt.Sprintf("(%s) as __tarn_key(%s)", strings.Join(parameters, ", "), parts))
	}
	e.keyMacros.hints = []string{"surrogate_key", "mask"}
	e.keyMacros.sql = duckdb.SQL(keyMacros, duckdb.Fragments{"overloads": strings.Join(overloads, ", ")})
	e.clockMacros.hints = []string{"now", "current_", "localtime", "transaction_timestamp", "today", "age", "ago"}
	e.clockMacros.sql = duckdb.SQL(clockMacros, duckdb.Fragments{"now": readClock})
	return errors.Join(
		conn.Register("__tarn_key", duckdb.Function{More: duckdb.Varchar, Result: duckdb.BigInt, Call: surrogateKeys}),
		conn.Register("__tarn_mask", duckdb.Function{
			Parameters: []duckdb.ValueType{duckdb.Varchar}, Result: duckdb.Varchar, Call: maskFunction([]byte(e.options.MaskKey)),
		}),
		conn.Register("__tarn_in_row_set", duckdb.Function{
			Parameters: []duckdb.ValueType{duckdb.BigInt, {Name: "UBIGINT"}, duckdb.BigInt}, Result: duckdb.Boolean, Call: e.isInRowSet,
		}),
		conn.RegisterTables(fetchedFunction, func(id int64) *duckdb.Table { return held[*duckdb.Table](e, id) }),
	)
}

// A macroSet is defined when a statement first might call one of its macros. All of them would add half again to the
// time that it takes to start.
type macroSet struct {
	hints []string // one is in any statement that calls them
	sql   string

	mu      sync.Mutex
	defined atomic.Bool
}

// defineMacrosFor defines the macros that a statement may call, and sets the session's clock if it may read that.
func (s *Session) defineMacrosFor(ctx context.Context, statement string) error {
	keys := &s.engine.keyMacros
	if !keys.defined.Load() && keys.mayBeCalledBy(statement) {
		if err := keys.define(ctx, s.engine.db); err != nil {
			return err
		}
	}
	if !s.scope.now.IsZero() && !s.clockSet.Load() && s.engine.clockMacros.mayBeCalledBy(statement) {
		return s.StopClock(ctx, s.scope.now)
	}
	return nil
}

// mayBeCalledBy looks for a hint that does not follow a letter, as "age" does in "average".
func (m *macroSet) mayBeCalledBy(statement string) bool {
	folded := strings.ToLower(statement)
	for _, hint := range m.hints {
		for before, rest, found := strings.Cut(folded, hint); found; before, rest, found = strings.Cut(rest, hint) {
			if before == "" || before[len(before)-1] < 'a' || before[len(before)-1] > 'z' {
				return true
			}
		}
	}
	return false
}

func (m *macroSet) define(ctx context.Context, db *duckdb.DB) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.defined.Load() {
		return nil
	}
	err := db.Exec(ctx, m.sql)
	m.defined.Store(err == nil)
	return err
}

// maskFunction is mask(), once its value is text: HMAC-SHA-256. It is not a macro, so that the key appears in no SQL.
func maskFunction(key []byte) func(*duckdb.Call) error {
	return func(c *duckdb.Call) error {
		texts, digest := &c.Arguments[0], hmac.New(sha256.New, key)
		for row := range c.Rows {
			if texts.IsNull(row) {
				c.SetNull(row)
				continue
			} else if len(key) == 0 {
				return ErrNoMaskKey
			}
			digest.Reset()
			digest.Write(texts.Bytes(row))
			c.SetText(row, hex.AppendEncode(nil, digest.Sum(nil)))
		}
		return nil
	}
}

// surrogateKeys is surrogate_key, once its values are text. Stored keys depend on this formula, so it never changes:
// each value becomes its length in bytes, a colon and itself, or a dash if NULL, and the key is the first 63 bits of
// the SHA-256 of those, end to end.
func surrogateKeys(c *duckdb.Call) error {
	var text []byte
	keys := duckdb.Results[int64](c)
	for row := range keys {
		text = text[:0]
		for i := range c.Arguments {
			if c.Arguments[i].IsNull(row) {
				text = append(text, '-')
				continue
			}
			part := c.Arguments[i].Bytes(row)
			text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
		}
		digest := sha256.Sum256(text)
		keys[row] = int64(binary.BigEndian.Uint64(digest[:]) >> 1)
	}
	return nil
}
