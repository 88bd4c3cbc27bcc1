package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
)

// How the baselines get from a source's files to silver.
const (
	readCSV  = `from read_csv('%s', columns = {%s}, header = true, auto_detect = false, filename = '_file')`
	readJSON = `from read_json(%s, columns = {%s}, format = 'newline_delimited', filename = '_file')`
	landRows = `select *, {batch} as _batch_id, now() as _ingested_at from ({files})`

	// Numbering the rows as they are read would take the reading down to one thread.
	writeBronze = `
		copy (` + landRows + `) to '{bronze}{name}-{batch}.parquet';
		create view if not exists bronze_{name} as
		select *, (_batch_id::bigint << 40) + file_row_number as _row from read_parquet('{bronze}{name}-*.parquet')`

	typeRows = `
		create temp table typed_{name} as
		select * exclude (cast_ok), cast_ok and {valid} as ok
		from (select _file, _row, {casts}, {casts_ok} as cast_ok from bronze_{name} raw where _batch_id = {batch})`

	goodRows = `select * exclude (ok) from typed_{name} where ok`
	rejects  = `from bronze_{name} where _batch_id = {batch} and _row in (select _row from typed_{name} where not ok)`
	newest   = goodRows + ` qualify row_number() over (partition by {key} order by {sequence} desc) = 1`
	touched  = `{key} in (select {key} from typed_{name} where ok)`

	mergeNewest = `
		merge into {latest} old using (` + newest + `) new using ({key})
		when matched and {newer} then update
		when not matched then insert`

	versions = `
		with standing as (
			from events_{name} where {scope}
			qualify row_number() over (partition by {key}, {time} order by {sequence} desc) = 1
		), opening as (
			from standing window earlier as (partition by {key} order by {time})
			qualify (op = 'D') <> lag(op = 'D', 1, true) over earlier or op <> 'D' and ({differs})
		), closed as (
			select *, {valid_from} as valid_from, lead({time}) over earlier as next
			from opening window earlier as (partition by {key} order by {time})
		)
		select * exclude (op, next), coalesce(next, '9999-12-31') as valid_to, next is null as is_current,
			surrogate_key({key}, valid_from) as surrogate_key
		from closed where op <> 'D'`
)

// ingest adds the steps for a source's new files, if it has any.
func (p *baselinePlan) ingest(source *project.Source, files []string) error {
	fragments := p.sourceFragments(source)
	sql := func(template duckdb.Template) string { return duckdb.SQL(template, fragments) }
	if len(files) > 0 {
		var err error
		if fragments["files"], err = readFiles(source, files); err != nil {
			return err
		}
		p.steps = append(p.steps, step{SQL: sql(writeBronze), Action: "land", Table: sql("raw_{name}"), Query: sql(landRows)})
		p.exec(sql(typeRows))
		p.insert(source.QuarantineTable(), sql(rejects))
		const pastMaxQuarantine = "count(*) filter (not ok) - count(*) / 10"
		p.find(source.QuarantineTable(), assertNone("fail", pastMaxQuarantine), sql("typed_{name}"))
		p.apply(source, fragments, files[len(files)-1])
	}
	if source.Mode == project.CDC && source.History == nil {
		// Deletes stay, flagged, so that an older update that comes later does not undo them.
		p.view(source.SilverTable(), sql("from {latest} where op <> 'D'"))
	}
	return nil
}

// apply adds the steps that take typed rows into silver.
func (p *baselinePlan) apply(source *project.Source, fragments duckdb.Fragments, lastFile string) {
	sql := func(template duckdb.Template) string { return duckdb.SQL(template, fragments) }
	silver := source.SilverTable()
	switch {
	case source.History != nil:
		p.insert(sql("events_{name}"), sql(goodRows))
		fragments["scope"] = sql(touched)
		if p.batch == 0 {
			fragments["scope"] = "true"
		}
		p.change(step{
			SQL:    sql("delete from silver_{name} where {scope};\ninsert into silver_{name} " + versions),
			Action: "splice", Table: silver, Query: sql(versions), Scope: fragments["scope"],
		})
	case source.Mode == project.Snapshot:
		p.replace(silver, sql(goodRows)+" and _file = "+duckdb.Literal(lastFile))
	case len(source.Key) > 0:
		p.change(step{
			SQL: sql(mergeNewest), Action: "merge", Table: fragments["latest"], Query: sql(newest),
			Key: source.Key, Newer: fragments["newer"],
		})
	default:
		p.insert(silver, sql(goodRows))
	}
}

func (p *baselinePlan) sourceFragments(source *project.Source) duckdb.Fragments {
	casts, castsOK := []string{}, []string{"true"}
	for _, column := range source.Columns {
		raw := cmp.Or(column.Expr, "raw."+column.FieldNames()[0])
		cast := raw
		if column.Type != "varchar" {
			cast = cmp.Or(p.casts[source.Name+"."+column.Name], fmt.Sprintf("try_cast(%s as %s)", raw, column.Type))
			castsOK = append(castsOK, fmt.Sprintf("(%s is null) = (%s is null)", raw, cast))
		}
		casts = append(casts, cast+" as "+column.Name)
	}
	present := func(column string) string { return column + " is not null" }
	rules := cmp.Or(duckdb.Join(source.Rules, " and ", func(rule project.Rule) string {
		return cmp.Or(duckdb.Join(rule.NotNull, " and ", present), "coalesce("+rule.Expect+", true)")
	}), "true")
	fragments := duckdb.Fragments{
		"name": source.Name, "batch": strconv.Itoa(p.batch), "key": strings.Join(source.Key, ", "),
		"latest": source.SilverTable(), "sequence": "_row", "newer": "true", "bronze": p.bronze,
	}
	if source.Mode == project.CDC {
		casts, rules, fragments["latest"] = append(casts, "op"), "(op = 'D' or "+rules+")", "latest_"+source.Name
	}
	fragments["casts"], fragments["casts_ok"] = strings.Join(casts, ", "), strings.Join(castsOK, " and ")
	fragments["valid"] = cmp.Or(duckdb.Join(source.Key, " and ", present), "true") + " and " + rules
	if len(source.Sequence) > 0 {
		fragments["sequence"] = source.Sequence[0]
		fragments["newer"] = fmt.Sprintf("new.%[1]s >= old.%[1]s", source.Sequence[0])
	}
	if h := source.History; h != nil {
		fragments["time"], fragments["valid_from"] = h.Time, h.Time
		if h.FirstValidFrom == "beginning" {
			fragments["valid_from"] = "if(row_number() over earlier = 1, timestamp '0001-01-01', " + h.Time + ")"
		}
		fragments["differs"] = duckdb.Join(tracked(source), " or ", func(column string) string {
			return fmt.Sprintf("%[1]s is distinct from lag(%[1]s) over earlier", column)
		})
	}
	return fragments
}

func tracked(source *project.Source) []string {
	if len(source.History.Track) > 0 {
		return source.History.Track
	}
	var names []string
	for _, column := range source.Columns {
		if !slices.Contains(slices.Concat(source.Key, source.Sequence, []string{source.History.Time}), column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// readFiles is a query for the files' fields, as text.
func readFiles(source *project.Source, files []string) (string, error) {
	if strings.HasSuffix(source.Path, ".jsonl") {
		var paths [][]string
		for _, column := range source.Columns {
			paths = append(paths, strings.Split(column.FieldNames()[0], "."))
		}
		list := "[" + duckdb.Join(files, ", ", duckdb.Literal) + "]"
		return fmt.Sprintf(readJSON, list, textFields(paths, "%q: '%s'")), nil
	}
	var reads []string
	for _, path := range files {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		names, err := bufio.NewReader(file).ReadString('\n')
		file.Close()
		if err != nil {
			return "", err
		}
		fields := duckdb.Join(strings.Split(strings.TrimSpace(names), ","), ", ", func(name string) string {
			return name + ": 'varchar'"
		})
		reads = append(reads, fmt.Sprintf(readCSV, path, fields))
	}
	return strings.Join(reads, " union all by name "), nil
}

// textFields declares the fields that paths lead through, each by format from its name and its type.
func textFields(paths [][]string, format string) string {
	var names []string
	inside := map[string][][]string{}
	for _, path := range paths {
		if !slices.Contains(names, path[0]) {
			names = append(names, path[0])
		}
		if len(path) > 1 {
			inside[path[0]] = append(inside[path[0]], path[1:])
		}
	}
	return duckdb.Join(names, ", ", func(name string) string {
		if inside[name] == nil {
			return fmt.Sprintf(format, name, "varchar")
		}
		return fmt.Sprintf(format, name, "struct("+textFields(inside[name], "%q %s")+")")
	})
}
