package silver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/warehouse/engine"
)

// pass types the rows of some deliveries. Sound rows stream from bronze into the events table, in constant memory. The
// few that are rejected or warned of are only noted on the way; they are then set aside, to work out their reasons.
type pass struct {
	*definition
	session  *engine.Session
	ledger   *bronze.Ledger
	accounts []*account // by ID
	readings []*reading
	scans    []string // of bronze, for each reading
}

// Each step is a projection of its own, so that what it computes is computed once.
const typeRows = `
	select * exclude ({scaffolding}), {values} from (
		select *, {attempts} from (
			select *, {texts}, {reading} as __tarn_reading
			from ({bronze}) bronze({raw_names})
			where {deliveries} {only}))`

const judgeRows = `
	from (select *, {rejected} as __tarn_rejected from (
		select *, {deleted} as _deleted {verdicts} from ({typed})))`

// rowID tells a row of bronze from every other.
var rowID = fmt.Sprintf("((%s << %d) + _row)", rawBatch, rowBits)

func textName(column int) string    { return "__tarn_text_" + strconv.Itoa(column) }
func attemptName(column int) string { return "__tarn_attempt_" + strconv.Itoa(column) }
func brokenName(rule int) string    { return "__tarn_broken_" + strconv.Itoa(rule) }

// failedExpr is the text of a column whose expr gave an error. No file's text can be this, as it holds a NUL.
const failedExpr = "(chr(0) || 'expr')"

// run stages the deliveries' rows in the two transactions, and fills in their accounts.
func (p *pass) run(ctx context.Context, from *format.Snapshot, events, quarantine *format.Transaction) (err error) {
	if p.readings, err = p.definition.readings(p.ledger, p.accounts); err != nil || len(p.readings) == 0 {
		return err
	}
	if err := defineFunctions(p.session); err != nil {
		return err
	}
	if p.scans, err = p.scan(ctx, from); err != nil {
		return err
	}
	written, err := p.write(ctx, events, quarantine)
	if err != nil {
		return err
	}
	for _, a := range p.accounts {
		written -= a.Rows - a.Quarantined
	}
	if written != 0 {
		return fmt.Errorf("%s does not hold the rows that its record of deliveries lists (%+d); restore the table",
			from.Table(), written)
	}
	return nil
}

func (p *pass) scan(ctx context.Context, from *format.Snapshot) ([]string, error) {
	bound := func(op format.Op, id int64) format.Condition {
		return format.Condition{Column: bronze.BatchColumn, Op: op, Values: []string{strconv.FormatInt(id, 10)}}
	}
	scans := make([]string, len(p.readings))
	for i, r := range p.readings {
		first, last := r.deliveries[0], r.deliveries[len(r.deliveries)-1]
		keep := from.Matcher(bound(format.AtLeast, first), bound(format.AtMost, last))
		var err error
		if scans[i], err = p.session.Scan(ctx, from, engine.ScanOptions{Keep: keep}); err != nil {
			return nil, err
		}
	}
	return scans, nil
}

// fewRows is how many it is quicker to hold than to plan a second query for.
const fewRows = 20_000

// write stages the sound rows and then the others, and returns how many were sound.
func (p *pass) write(ctx context.Context, events, quarantine *format.Transaction) (sound int64, err error) {
	var rows int64
	for _, a := range p.accounts {
		rows += a.Rows
	}
	writeSound := p.stream
	if rows <= fewRows {
		writeSound = p.hold
	}
	sound, aside, err := writeSound(ctx, events, rows)
	if err != nil || aside == "" {
		return sound, err
	}
	if err := p.explain(ctx, aside, quarantine); err != nil || sound == rows || !p.keepsQuarantined() {
		return sound, err
	}
	// In a file of their own, the few quarantined events are found without reading the rest.
	_, err = p.session.Write(ctx, events, p.eventRows("from "+aside+" where __tarn_rejected"))
	return sound, err
}

// stream writes the sound rows as they are judged. It returns a relation that has all the rows that are rejected or
// warned of, or "" if there are none.
func (p *pass) stream(ctx context.Context, events *format.Transaction, _ int64) (sound int64, aside string, err error) {
	noted, err := p.session.Collect()
	if err != nil {
		return 0, "", err
	}
	defer noted.Close()
	rejected, warned := p.verdicts()
	noting := fmt.Sprintf("case when %s then %s when %s then not %[2]s else false end", rejected, noted.Note(rowID),
		warned)
	sound, err = p.session.Write(ctx, events, p.eventRows(p.judged(noting, "")+" where not __tarn_rejected"))
	if err != nil {
		return 0, "", err
	}
	ids, err := noted.Numbers(ctx)
	if err != nil || ids == "" {
		return sound, "", err
	}
	aside, _, err = p.session.Materialize(ctx, p.judged(rejected, "and "+rowID+" in ("+ids+")"))
	return sound, aside, err
}

// hold is stream for a few rows, which it judges into a temporary table first.
func (p *pass) hold(
	ctx context.Context, events *format.Transaction, rows int64,
) (sound int64, aside string, err error) {
	rejected, warned := p.verdicts()
	table, _, err := p.session.Materialize(ctx, p.judged(rejected, ""))
	if err != nil {
		return 0, "", err
	}
	sound, err = p.session.Write(ctx, events, p.eventRows("from "+table+" where not __tarn_rejected"))
	if err != nil || sound == rows && warned == "false" {
		return sound, "", err
	}
	return sound, "(from " + table + " where __tarn_rejected or " + warned + ")", nil
}

// rawSchema is bronze's, with the columns that came from files under rawName, where no name of silver can hide them.
func (p *pass) rawSchema() format.Schema {
	schema := slices.Clone(p.outlook.Schema)
	for i := range bronze.DataColumns(schema) {
		schema[i].Name = rawName(i)
	}
	for i, f := range schema {
		if f.Name != bronze.FileColumn && f.Name != bronze.RowColumn && f.Name != bronze.TimeColumn && f.Name[1] != '_' {
			schema[i].Name = "__tarn" + f.Name
		}
	}
	return schema
}

const (
	rawBatch    = "__tarn" + bronze.BatchColumn
	rawError    = "__tarn" + bronze.ErrorColumn
	rawUnparsed = "__tarn" + bronze.UnparsedColumn
)

func (c *column) canFail() bool { return c.kind != asText || c.Expr != "" }

func (p *pass) typedRows(number int, only string) string {
	r := p.readings[number]
	var texts, attempts, values, unchanged []string
	scaffolding := []string{"__tarn" + bronze.RunColumn, "__tarn" + bronze.DateColumn}
	for i, c := range p.columns {
		column, holes := r.columns[i], engine.Holes{"text": textName(i), "attempt": attemptName(i)}
		text, value := p.textOf(c, column), engine.SQL(column.cast.value, holes)
		if scaffolding = append(scaffolding, attemptName(i)); !c.canFail() {
			scaffolding = append(scaffolding, textName(i))
		}
		attempt := engine.SQL(cmp.Or(column.cast.attempt, "null"), holes)
		if column.direct != "" {
			text, attempt, value = "null::varchar", "null", column.direct
		} else if c.Expr != "" {
			value = "case when " + textName(i) + " = " + failedExpr + " then null else " + value + " end"
		}
		texts, attempts = append(texts, text+" as "+textName(i)), append(attempts, attempt+" as "+attemptName(i))
		values = append(values, "("+value+")::"+engine.SQLType(c.stored)+" as "+engine.Ident(c.Name))
		if column.unchanged != "" && !c.hidden {
			unchanged = append(unchanged, "case when "+column.unchanged+" then "+engine.Literal(c.Name)+" end")
		}
	}
	if p.source.IsDebezium() {
		list := strings.Join(append(unchanged, "null::varchar"), ", ")
		values = append(values, "case when coalesce("+list+") is not null then list_filter(["+list+
			"], lambda name: name is not null) end as "+unchangedColumn)
	}
	return engine.SQL(typeRows, engine.Holes{
		"values": strings.Join(values, ",\n"), "attempts": strings.Join(attempts, ",\n"),
		"texts": strings.Join(texts, ",\n"), "scaffolding": strings.Join(scaffolding, ", "),
		"raw_names": engine.Idents(p.rawSchema().Names()), "reading": strconv.Itoa(number),
		"bronze": p.scans[number], "deliveries": p.filter(r), "only": only,
	})
}

// textOf returns the text that a column is cast from. An expr gets its inputs as the columns of a row of its own.
func (p *pass) textOf(c *column, column columnReading) string {
	if c.Expr == "" {
		return column.inputs[0]
	}
	value := "try({value: (" + c.Expr + "\n)::varchar})"
	for i, name := range c.refs {
		value = "list_transform([" + column.inputs[i] + "], lambda " + engine.Ident(name) + ": " + value + ")[1]"
	}
	return "coalesce(" + value + ", {value: " + failedExpr + "}).value"
}

// filter selects a reading's rows of bronze, less those that were cut short and delivered again.
func (p *pass) filter(r *reading) string {
	condition := inIDs(rawBatch, r.deliveries)
	var cut []string
	for _, a := range p.accounts {
		if a.Cut > 0 {
			cut = append(cut, strconv.FormatInt(a.ID<<rowBits+a.Cut, 10))
		}
	}
	if len(cut) > 0 {
		condition += " and " + rowID + " not in (" + strings.Join(cut, ", ") + ")"
	}
	return condition
}

// inIDs is true where a column has one of some numbers, which ascend.
func inIDs(column string, ids []int64) string {
	first, last := ids[0], ids[len(ids)-1]
	condition := fmt.Sprintf("%s between %d and %d", column, first, last)
	if last-first+1 == int64(len(ids)) {
		return condition
	}
	members := []byte(strings.Repeat("0", int(last-first+1)))
	for _, id := range ids {
		members[id-first] = '1'
	}
	return fmt.Sprintf("%s and try(get_bit('%s'::bit, (%s - %d)::integer)) = 1", condition, members, column, first)
}

// verdicts returns the conditions under which a judged row is rejected, and under which it is warned of.
func (p *pass) verdicts() (rejected, warned string) {
	rejections, warnings := []string{rawError + " is not null"}, []string{"false"}
	for _, fault := range p.faults() {
		rejections = append(rejections, fault.condition)
	}
	for i, r := range p.rules {
		if r.onFail == "warn" {
			warnings = append(warnings, brokenName(i))
		} else {
			rejections = append(rejections, brokenName(i))
		}
	}
	return "(" + strings.Join(rejections, ") or\n(") + ")", strings.Join(warnings, " or ")
}

// judged returns the typed rows, or only those that meet a further condition, with the outcome of each rule.
func (p *pass) judged(rejected, only string) string {
	deleted := "false"
	if p.op != nil {
		deleted = "coalesce(" + engine.Ident(p.op.Name) + ", false)"
	}
	var verdicts strings.Builder
	for i, r := range p.rules {
		broken := "coalesce(try((" + r.expect + "\n) is false), true)" // NULL passes, and an error does not
		if r.notNull != nil {
			broken = engine.Ident(r.notNull.Name) + " is null"
		}
		if p.source.IsDebezium() {
			list := engine.Join(names(r.columns), ", ", engine.Literal)
			broken += " and not coalesce(list_has_any(" + unchangedColumn + ", [" + list + "]), false)"
		}
		fmt.Fprintf(&verdicts, ",\n%s and not %s as %s", broken, deleted, brokenName(i))
	}
	branches := make([]string, len(p.readings))
	for i := range p.readings {
		branches[i] = p.typedRows(i, only)
	}
	return engine.SQL(judgeRows, engine.Holes{
		"typed": strings.Join(branches, "\nunion all\n"), "deleted": deleted, "verdicts": verdicts.String(),
		"rejected": rejected,
	})
}

// eventRows selects the events table's columns from the judged rows.
func (p *pass) eventRows(judged string) string {
	rank := rawBatch + " + " + p.perDelivery("bigint", func(a *account) string { return fmt.Sprint(a.rank() - a.ID) })
	columns := []string{"*", fmt.Sprintf("((%s) << %d) + _row as %s", rank, rowBits, arrivalColumn),
		"__tarn_rejected as " + quarantinedColumn, "false as " + changeColumn}
	columns = append(columns, "("+p.fatal()+") and "+rawError+" is null as "+fatalColumn,
		p.perDelivery("bigint", func(a *account) string { return fmt.Sprint(a.Load) })+" as "+loadColumn)
	if p.source.History != nil {
		delivered := p.perDelivery("timestamp", func(a *account) string { return wallTime(a.time) })
		if p.clock != nil {
			delivered = "coalesce(" + engine.Ident(p.clock.Name) + ", " + delivered + "::timestamptz)"
		}
		columns = append(columns, delivered+" as "+deliveredColumn)
	}
	return "select " + strings.Join(columns, ", ") + " from (" + judged + ")"
}

// fatal is true of a row that broke a rule whose on_fail is fail.
func (p *pass) fatal() string {
	fatal := []string{"false"}
	for i, r := range p.rules {
		if r.isFatal() {
			fatal = append(fatal, brokenName(i))
		}
	}
	return strings.Join(fatal, " or ")
}

func wallTime(t time.Time) string { return engine.Literal(t.Format("2006-01-02 15:04:05.999999")) }

// perDelivery is an expression for a constant of each row's delivery.
func (p *pass) perDelivery(sqlType string, value func(*account) string) string {
	first, common := p.accounts[0].ID, value(p.accounts[0])
	if !slices.ContainsFunc(p.accounts, func(a *account) bool { return value(a) != common }) {
		return "(" + common + ")::" + sqlType
	}
	values := slices.Repeat([]string{"null"}, int(p.accounts[len(p.accounts)-1].ID-first+1))
	for _, a := range p.accounts {
		values[a.ID-first] = strings.Trim(value(a), "'")
	}
	// One literal is much quicker to parse than a list of thousands.
	return fmt.Sprintf("('[%s]'::%s[])[%s - %d]", strings.Join(values, ","), sqlType, rawBatch, first-1)
}
