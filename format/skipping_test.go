package format_test

import (
	"testing"

	"tarn/format"
)

func TestSkipping(t *testing.T) {
	tx := latest(t, open(t.TempDir())).Begin("CREATE")
	check(t, tx.SetSchema(format.Schema{
		column("n", format.Long), column("s", format.String), column("t", format.Timestamp), column("f", format.Double),
		{Name: "d", Type: format.Type{Kind: format.Decimal, Precision: 18}}, column("unknown", format.Long),
		column("empty", format.Long), column("day", format.Date), column("region", format.String),
	}, []string{"day", "region"}))
	s := commit(t, tx)
	file := format.File{
		PartitionValues: map[string]*string{"day": new("2024-01-31"), "region": new("")},
		Stats: `{"numRecords": 4, "nullCount": {"n": 0, "s": 1, "empty": 4},
			"minValues": {"n": 10, "s": "b", "t": "2024-01-31T10:00:00.000Z", "f": 1, "d": 9e17},
			"maxValues": {"n": 9007199254740993, "s": "cut", "t": "2024-01-31T11:00:00.000+01:00", "f": 2, "d": 9e17}}`,
	}
	for _, c := range []struct {
		column string
		op     format.Op
		values []string
		want   bool
	}{
		{"n", format.In, []string{"9007199254740993"}, true},
		{"N", format.In, []string{"9007199254740994", "9"}, false},
		{"n", format.In, []string{"3", "12"}, true},
		{"n", format.AtMost, []string{"9"}, false},
		{"n", format.AtMost, []string{"nine"}, true},
		{"n", format.IsNull, nil, false},
		{"s", format.IsNull, nil, true},
		{"s", format.In, []string{"cut😀"}, true},
		{"s", format.AtLeast, []string{"cuu"}, false},
		{"t", format.In, []string{"2024-01-31 10:00:00.0007"}, true},
		{"t", format.AtLeast, []string{"2024-01-31 10:00:00.001+00"}, false},
		{"f", format.AtLeast, []string{"3"}, true}, // it may hold NaN
		{"f", format.In, []string{"NaN"}, true},
		{"f", format.In, []string{"3"}, false},
		{"d", format.In, []string{"899999999999999999"}, true},
		{"d", format.AtMost, []string{"800000000000000000"}, false},
		{"unknown", format.In, []string{"1"}, true},
		{"empty", format.In, []string{"1"}, false},
		{"empty", format.NotNull, nil, false},
		{"day", format.In, []string{"2024-01-31"}, true},
		{"day", format.AtLeast, []string{"2024-02-01"}, false},
		{"region", format.IsNull, nil, true},
		{"region", format.In, []string{"north"}, false},
	} {
		if got := s.Matcher(format.Condition{Column: c.column, Op: c.op, Values: c.values})(file); got != c.want {
			t.Errorf("%s, op %d, %v: got %v", c.column, c.op, c.values, got)
		}
	}
}

// Each case is what some writer logs as both bounds of a file that holds the value.
func TestInexactBoundsSkipNoRow(t *testing.T) {
	decimal := func(precision, scale int) format.Type {
		return format.Type{Kind: format.Decimal, Precision: precision, Scale: scale}
	}
	text, instant := format.Type{Kind: format.String}, format.Type{Kind: format.Timestamp}
	for _, c := range []struct {
		columnType          format.Type
		bound, held, absent string
	}{
		{decimal(20, 0), `9223372036854775807`, "12345678901234567891", "5"},
		{decimal(20, 0), `-9223372036854775808`, "-12345678901234567891", "5"},
		{decimal(22, 2), `9223372036854775807.00`, "12345678901234567891", "5"}, // widened since
		{decimal(38, 30), `2e-30`, "3e-30", "5e-30"},
		{decimal(9, 9), `0.49999999999999994`, "0.5", "0.6"},
		{decimal(9, 2), `150`, "1.5", ""},
		{text, `"cut\ufffd"`, "cut😀", "cuu"},
		{text, `"cut?\ufffd"`, "cut😀", "cuu"},
		{instant, `"1971-01-01T00:00:00.000-00:44"`, "1971-01-01 00:44:30", "1971-01-01 00:46:00"},
		{instant, `"1910-01-01T00:00:00.000+00:09"`, "1909-12-31 23:50:39", "1909-12-31 23:49:00"},
		{format.Type{Kind: format.Date}, `"0054-06-01"`, "2023-06-02", ""},
	} {
		tx := latest(t, open(t.TempDir())).Begin("CREATE")
		check(t, tx.SetSchema(format.Schema{{Name: "v", Type: c.columnType}}, nil))
		s := commit(t, tx)
		file := format.File{Stats: `{"minValues": {"v": ` + c.bound + `}, "maxValues": {"v": ` + c.bound + `}}`}
		for _, op := range []format.Op{format.In, format.AtLeast, format.AtMost} {
			if !s.Matcher(format.Condition{Column: "v", Op: op, Values: []string{c.held}})(file) {
				t.Errorf("the bound %s hides %s from op %d", c.bound, c.held, op)
			}
		}
		if c.absent != "" && s.Matcher(format.Condition{Column: "v", Values: []string{c.absent}})(file) {
			t.Errorf("the bound %s does not rule out %s", c.bound, c.absent)
		}
	}
}
