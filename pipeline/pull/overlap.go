package pull

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format"
	"tarn/pipeline/bronze"
	"tarn/pipeline/project"
	"tarn/pipeline/spelling"
	"tarn/warehouse/engine"
)

// A pulled row is repeated if bronze has as many copies of it. Only the stored rows that share a probe with a pulled
// one are read whole: the probe is the key, or else the watermark.
const repeatedRows = `
	with pulled as (
		select _row, {probes}, {digest} as digest from ({bronze}) where _batch_id = {delivery}
	), stored as (
		select {names}, digest, count(*) as copies, max(place) = max(max(place)) over (partition by {names}) as is_latest
		from (
			select {probes}, {digest} as digest, row(_batch_id, _row) as place
			from (from ({bronze}) where {earlier}) bronze semi join pulled on {same_probe})
		group by {names}, digest
	), judged as (
		select _row, is_latest,
			row_number() over (partition by digest order by _row) <= coalesce(copies, 0) as is_repeated,
			_row = max(_row) over (partition by {pulled_names}) as is_last, {pulled_names}
		from pulled left join stored using (digest)
	)
	select _row from judged
	qualify is_repeated and (not ({keyed} and is_last) or is_latest and bool_and(is_repeated) over (partition by {names}))`

// findRepeated returns the _row of each row of a staged delivery that bronze had before it.
//
// With a key, the row that arrives last may be the one that stands. So a key's last row counts as repeated only if it
// would still be the last without it: a value that changes and changes back is delivered again.
func (p *puller) findRepeated(
	ctx context.Context, tx *format.Transaction, delivery bronze.Delivery, watermark string,
) (*roaring64.Bitmap, error) {
	repeated := roaring64.New()
	staged, err := tx.Staged(ctx)
	if err != nil {
		return nil, err
	}
	ledger, err := bronze.ReadLedger(staged)
	if err != nil {
		return nil, err
	}
	fields := ledger.Layouts[delivery.Layout].Fields
	keyed := p.Source.Mode != project.Append
	probes, found := keyColumns(p.Source, fields)
	if !keyed {
		if probes = []string{bronze.ErrorColumn}; columnOf(fields, watermark) != "" {
			probes[0] = columnOf(fields, watermark)
		}
	} else if !found {
		return repeated, nil // silver keeps one row of each key however often it comes
	}
	holes := probeHoles(probes)
	if holes["bronze"], err = p.session.Scan(ctx, staged, engine.ScanOptions{}); err != nil {
		return nil, err
	}
	columns := append(bronze.DataColumns(staged.Schema()).Names(), bronze.UnparsedColumn)
	holes["digest"] = "md5_number(to_json([" + engine.Join(columns, ", ", asText) + "]))"
	holes["delivery"], holes["keyed"] = strconv.FormatInt(delivery.ID, 10), strconv.FormatBool(keyed)
	holes["earlier"] = p.earlier(ledger, delivery.ID)
	var row int64
	err = p.session.Each(ctx, engine.SQL(repeatedRows, holes), func() error {
		repeated.Add(uint64(row))
		return nil
	}, &row)
	return repeated, err
}

func asText(column string) string { return engine.Ident(column) + "::varchar" }

func probeHoles(probes []string) engine.Holes {
	var selected, names, pulled, same []string
	for i, column := range probes {
		name := "__tarn_probe_" + strconv.Itoa(i)
		value := "coalesce(" + asText(column) + ", '')"
		selected, names, pulled = append(selected, value+" as "+name), append(names, name), append(pulled, "pulled."+name)
		same = append(same, "coalesce(bronze."+asText(column)+", '') = pulled."+name)
	}
	return engine.Holes{
		"probes": strings.Join(selected, ", "), "names": strings.Join(names, ", "),
		"pulled_names": strings.Join(pulled, ", "), "same_probe": strings.Join(same, " and "),
	}
}

// earlier is true of the rows that came before a delivery. What was withdrawn stays out when the next pull overlaps
// with it, but a backfill asks for it again.
func (p *puller) earlier(ledger *bronze.Ledger, delivery int64) string {
	left := []string{strconv.FormatInt(delivery, 10)}
	for i, live := range ledger.Live() {
		if d := ledger.Deliveries[i]; !live && (!d.Withdrawn || p.Window != nil) {
			left = append(left, strconv.FormatInt(d.ID, 10))
		}
	}
	return fmt.Sprintf("%s not in (%s)", bronze.BatchColumn, strings.Join(left, ", "))
}

// keyColumns returns the columns that hold the fields of a source's key, unless it is computed or a field is absent.
func keyColumns(source *project.Source, fields []bronze.Field) (columns []string, found bool) {
	for _, key := range source.Key {
		names := []string{key}
		for _, column := range source.Columns {
			if spelling.Fold(column.Name) == spelling.Fold(key) {
				if names = column.FieldNames(); column.Expr != "" {
					return nil, false
				}
			}
		}
		i := slices.IndexFunc(names, func(name string) bool { return columnOf(fields, name) != "" })
		if i < 0 {
			return nil, false
		}
		columns = append(columns, columnOf(fields, names[i]))
	}
	return columns, len(columns) > 0
}

// columnOf returns the column of the field that a name means, or "".
func columnOf(fields []bronze.Field, name string) (column string) {
	for _, field := range fields {
		if field.Name == name {
			return field.Column
		} else if column == "" && spelling.Fold(field.Name) == spelling.Fold(name) {
			column = field.Column
		}
	}
	return column
}
