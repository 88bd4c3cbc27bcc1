package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"tarn/warehouse/engine"
)

// The script is the star workload as a careful engineer would write it for DuckDB alone: the same layers and gold
// queries, in one transaction, with no sniffing. It is less strict than Tarn, as try_cast rounds where Tarn refuses.

type starSource struct {
	name    string
	columns string // after op, seq and changed_at; the first is the key
	rule    string
	tracked []string // if it has history
}

var starSources = []starSource{
	{"customers", "customer_id bigint; name varchar; segment varchar; country varchar", "true",
		[]string{"name", "segment", "country"}},
	{"products", "product_id bigint; name varchar; category varchar; list_price decimal(12,2)", "true",
		[]string{"name", "category", "list_price"}},
	{"stores", "store_id bigint; name varchar; region varchar", "true", nil},
	{"orders", "order_id bigint; customer_id bigint; store_id bigint; ordered_at timestamp; channel varchar; status varchar",
		"ordered_at is not null", nil},
	{"lines", "line_id bigint; order_id bigint; product_id bigint; quantity integer; unit_price decimal(12,2)",
		"quantity > 0", nil},
}

const (
	readFile = `select *, now() as _ingested_at
		from read_csv('{file}', columns = {{text_columns}}, header = true, auto_detect = false, filename = '_file')`

	typeRows = `
		create temp table typed_{name} as
		select * exclude (cast_ok), cast_ok and {key} is not null and (op = 'D' or coalesce({rule}, true)) as ok
		from (select rowid as _row, _file, op, {casts}, {casts_ok} as cast_ok from {raw} raw);`

	rejects = `select * from {raw} where rowid in (select _row from typed_{name} where not ok)`

	newest = `
		select * exclude (ok) from typed_{name} where ok
		qualify row_number() over (partition by {key} order by seq desc) = 1`

	versions = `
		with standing as (
			from {events} qualify row_number() over (partition by {key}, changed_at order by seq desc) = 1
		), opening as (
			from standing window earlier as (partition by {key} order by changed_at)
			qualify (op = 'D') <> lag(op = 'D', 1, true) over earlier or op <> 'D' and ({differs})
		), closed as (
			select *, changed_at as valid_from, lead(changed_at) over (partition by {key} order by changed_at) as next
			from opening
		)
		select * exclude (op, next), coalesce(next, '9999-12-31') as valid_to, next is null as is_current,
			(('0x' || left(sha256(strlen({key}::varchar) || ':' || {key} || '19:' || valid_from), 16))::ubigint >> 1)::bigint
				as surrogate_key
		from closed where op <> 'D'`

	buildRaw = `
		create table bronze_{name} as ` + readFile + `;` + typeRows + `
		create table quarantine_{name} as ` + rejects + `;`

	// Deletes stay, flagged, so that an older update that comes later does not undo them.
	buildLatest = `
		create table latest_{name} as ` + newest + `;
		create view silver_{name} as from latest_{name} where op <> 'D';`

	buildHistory = `
		create table events_{name} as select * exclude (ok) from typed_{name} where ok;
		create table silver_{name} as ` + versions + `;`

	batchRaw = `
		create temp table batch_{name} as ` + readFile + `;
		insert into bronze_{name} from batch_{name};` + typeRows + `
		insert into quarantine_{name} ` + rejects + `;`

	batchLatest = `
		merge into latest_{name} old using (` + newest + `) new using ({key})
		when matched and new.seq >= old.seq then update
		when not matched then insert;`

	batchHistory = `
		insert into events_{name} select * exclude (ok) from typed_{name} where ok;
		delete from silver_{name} where {key} in (select {key} from typed_{name} where ok);
		insert into silver_{name} ` + versions + `;`

	goldChecks = `
		select error('a check failed') where
			(select count(*) <> count(distinct customer_sk) from dim_customer) or
			(select count(*) <> count(distinct product_sk) from dim_product) or
			(select count(*) <> count(distinct line_id) or bool_or(order_date is null or amount is null) from fact_order_line);`
)

func (s *star) buildScript() string {
	return s.script(buildRaw, buildLatest, buildHistory, "bronze_%s", "events_%[1]s")
}

// batchScript merges the newest delivery into silver, and rebuilds gold.
func (s *star) batchScript() string {
	return s.script(batchRaw, batchLatest, batchHistory, "batch_%s",
		"(from events_%[1]s semi join (from typed_%[1]s where ok) using ({key}))")
}

func (s *star) script(raw, latest, history, rawTable, events string) string {
	statements := []string{"begin;"}
	for _, source := range starSources {
		var textColumns, casts, castsOK []string
		for column := range strings.SplitSeq("seq bigint; changed_at timestamp; "+source.columns, "; ") {
			name, sqlType, _ := strings.Cut(column, " ")
			textColumns = append(textColumns, name+": 'varchar'")
			casts = append(casts, fmt.Sprintf("try_cast(%[1]s as %[2]s) as %[1]s", name, sqlType))
			if sqlType != "varchar" {
				castsOK = append(castsOK, fmt.Sprintf("(%[1]s is null) = (try_cast(%[1]s as %[2]s) is null)", name, sqlType))
			}
		}
		key, _, _ := strings.Cut(source.columns, " ")
		template := raw + latest
		if source.tracked != nil {
			template = raw + history
		}
		statements = append(statements, engine.SQL(template, engine.Holes{
			"name": source.name, "key": key, "rule": source.rule, "raw": fmt.Sprintf(rawTable, source.name),
			"file":         filepath.Join(s.project, "landing", source.name, s.newestFile()),
			"text_columns": "op: 'varchar', " + strings.Join(textColumns, ", "),
			"casts":        strings.Join(casts, ", "), "casts_ok": strings.Join(castsOK, " and "),
			"events": strings.ReplaceAll(fmt.Sprintf(events, source.name), "{key}", key),
			"differs": engine.Join(source.tracked, " or ", func(column string) string {
				return fmt.Sprintf("%[1]s is distinct from lag(%[1]s) over earlier", column)
			}),
		}))
	}
	for _, table := range starGold {
		model, _ := starFiles.ReadFile("star/project/models/gold/" + table + ".sql") // embedded, so it is there
		statements = append(statements, fmt.Sprintf("create or replace table %s as %s;", table, model))
	}
	return strings.Join(append(statements, goldChecks, "commit;"), "\n")
}
