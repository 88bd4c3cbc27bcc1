package bronze

import (
	"regexp"
	"slices"
	"strings"

	"tarn/pipeline/project"
	"tarn/pipeline/source/decode"
	"tarn/pipeline/source/parse"
	"tarn/warehouse/duckdb"
)

// fieldRules says how silver will use each field of a file, so that bronze compares files only by what matters there.
type fieldRules struct {
	source  *project.Source
	ledger  *Ledger
	options decode.Options
}

// isNumbered reports whether a layout starts with a column that has no name and that the source leaves out, such as the
// row numbers that pandas and R write.
func (r *fieldRules) isNumbered(layout Layout) bool {
	const unnamed = "column_1"
	return r.source.Header && len(r.source.Columns) > 0 && len(layout.Fields) > 0 && layout.Fields[0].Name == unnamed &&
		!r.options.Expected[parse.Fold(unnamed)]
}

// dataColumns returns a layout's columns of bronze by name, without one that only numbers the rows.
func (r *fieldRules) dataColumns(layout Layout) (columns []string) {
	for i, field := range layout.Fields {
		if i > 0 || !r.isNumbered(layout) {
			columns = append(columns, field.Column)
		}
	}
	slices.Sort(columns)
	return columns
}

// usualOrder is the order of dates that the source's formats give, or else that its last deliveries showed.
func (r *fieldRules) usualOrder() parse.DateOrder {
	for _, column := range r.source.Columns {
		if day, month := strings.Index(column.Format, "%d"), strings.Index(column.Format, "%m"); day == 0 && month > 0 {
			return parse.DayFirst
		} else if month == 0 && day > 0 {
			return parse.MonthFirst
		}
	}
	const maxInspected = 20 // more than the 12 days of a month that show nothing
	var shown parse.Hints
	for _, d := range r.ledger.Deliveries[max(len(r.ledger.Deliveries)-maxInspected, 0):] {
		for field := range r.ledger.Layouts[d.Layout].Fields {
			shown |= d.Hints.Of(field)
		}
	}
	return shown.DateOrder()
}

// isNormalized reports whether silver ignores how a field's values are formatted, as it does for numbers and dates.
func (r *fieldRules) isNormalized(field Field) bool {
	return len(r.source.Columns) > 0 && !slices.ContainsFunc(r.source.Columns, func(column project.Column) bool {
		return reads(column, field) && (!normalizedType.MatchString(column.Type) || column.Format != "") || computesFrom(column, field)
	})
}

// isUsed reports whether silver takes anything from a field.
func (r *fieldRules) isUsed(field Field) bool {
	return len(r.source.Columns) == 0 || slices.ContainsFunc(r.source.Columns, func(column project.Column) bool {
		return reads(column, field) || computesFrom(column, field)
	})
}

// usedOf returns those of some columns that all of some deliveries have, and that silver takes something from.
func (r *fieldRules) usedOf(ids []int64, columns []string) []string {
	for _, id := range ids {
		fields := r.ledger.Layouts[r.ledger.Delivery(id).Layout].Fields
		columns = slices.DeleteFunc(slices.Clone(columns), func(name string) bool {
			return !slices.ContainsFunc(fields, func(f Field) bool { return f.Column == name && r.isUsed(f) })
		})
	}
	return columns
}

func (r *fieldRules) readsNames() bool {
	return slices.ContainsFunc(r.source.Columns, func(column project.Column) bool { return fileName.MatchString(column.Expr) })
}

// unformatted returns SQL for the text of a column of bronze, in ISO 8601 where the source's format reads a time from it.
func (r *fieldRules) unformatted(text, column string) string {
	for _, layout := range slices.Backward(r.ledger.Layouts) {
		at := slices.IndexFunc(layout.Fields, func(f Field) bool { return f.Column == column })
		if at < 0 {
			continue
		}
		for _, declared := range r.source.Columns {
			if time := timeOf(text, declared.Format); time != "" && reads(declared, layout.Fields[at]) {
				return "coalesce(" + time + "::varchar, " + text + ")"
			}
		}
		break
	}
	return text
}

// textOf returns SQL for a column of bronze as text, without the padding that silver would not keep, and with one kind
// of line end.
func (r *fieldRules) textOf(column string) string {
	text := PlainLineEnds(duckdb.Ident(column) + "::varchar")
	if r.options.Verbatim {
		return text
	}
	return "nullif(trim(" + text + ", ' ' || chr(9)), '')"
}

// normalizedField returns the position of a column among a delivery's fields, or -1 unless its values are normalized
// before they are compared.
func (r *fieldRules) normalizedField(id int64, column string) int {
	layout := r.ledger.Layouts[r.ledger.Delivery(id).Layout]
	at := slices.IndexFunc(layout.Fields, func(f Field) bool { return f.Column == column })
	if at < 0 || layout.Format == decode.Parquet || !r.isNormalized(layout.Fields[at]) {
		return -1
	}
	return at
}

func computesFrom(column project.Column, field Field) bool {
	return strings.Contains(parse.Fold(column.Expr), parse.Fold(field.Name))
}

func reads(column project.Column, field Field) bool {
	return slices.ContainsFunc(column.FieldNames(), func(name string) bool {
		return parse.Fold(name) == parse.Fold(field.Name)
	})
}

var fileName = regexp.MustCompile(`(?i)\b_file\b`)

var normalizedType = regexp.MustCompile(`(?i)^(u?(tiny|small|big|huge)?int|dec|numeric|double|float|real|date|timestamp|bool)`)
