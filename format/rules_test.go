package format_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tarn/format"
)

const (
	idField     = `{"name":"id","type":"long","nullable":true,"metadata":{}}`
	amountField = `{"name":"amount","type":"long","nullable":true,"metadata":{}}`
	withVectors = `"delta.enableDeletionVectors":"true"`
)

// alter is another writer's commit that gives a foreignTable a configuration and fields, as JSON.
func alter(t *testing.T, dir, configuration string, fields ...string) *format.Snapshot {
	schema := `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
	writeCommit(t, dir, int(latest(t, open(dir)).Version())+1, `{"metaData":{"id":"x","format":{"provider":"parquet"},`+
		`"partitionColumns":[],"schemaString":`+strconv.Quote(schema)+`,"configuration":{`+configuration+`}}}`)
	return latest(t, open(dir))
}

func adding(fields ...format.Field) func(*testing.T, *format.Transaction) {
	return func(t *testing.T, tx *format.Transaction) {
		check(t, tx.SetSchema(slices.Concat(tx.Schema(), fields), nil))
	}
}

func TestWhatAnotherWritersTableRefuses(t *testing.T) {
	type change = func(*testing.T, *format.Transaction)
	appending := func(t *testing.T, tx *format.Transaction) { add(t, tx, 1) }
	emptying := func(t *testing.T, tx *format.Transaction) {
		tx.RemoveAll()
		check(t, tx.SetSchema(format.Schema{column("other", format.Long)}, nil))
	}
	domain := func(name string) change {
		return func(_ *testing.T, tx *format.Transaction) { tx.SetDomain(name, "") }
	}
	setting := func(key, value string) change {
		return func(_ *testing.T, tx *format.Transaction) { tx.SetProperty(key, value) }
	}
	nested := func(field format.Field) format.Field {
		item := format.Type{Kind: format.Struct, Fields: []format.Field{field}}
		return format.Field{Name: "items", Nullable: true, Type: format.Type{Kind: format.Array, Element: &item}}
	}
	const feed = `"delta.enableChangeDataFeed":"true"`
	const mapped = `"delta.columnMapping.mode":"name","delta.columnMapping.maxColumnId":"1"`
	for i, c := range []struct {
		protocol, configuration, metadata string
		change                            change
		refusal                           string // empty if it is allowed
	}{
		{change: adding(column("at", format.TimestampNTZ)), refusal: `column "at", a timestamp without`},
		{change: adding(nested(column("at", format.TimestampNTZ))), refusal: "delta.feature.timestampNtz"},
		{change: adding(column("at", format.TimestampNTZ)), configuration: `"delta.feature.timestampNtz":"supported"`},
		{change: domain("mine"), refusal: "domainMetadata"},
		{change: domain("mine"), protocol: versions(1, 7) + `,"writerFeatures":["domainMetadata"]`},
		{change: domain("delta.x"), configuration: `"tarn.own":"true"`, refusal: "belongs to the protocol"},
		{change: adding(column("a b", format.Long)), refusal: `"a b"`},
		{change: adding(nested(column("a=b", format.Long))), refusal: `"items.a=b"`},
		{change: adding(column("a b", format.Long)), protocol: versions(2, 5), configuration: mapped},
		{change: adding(column("a b", format.Long)), configuration: `"tarn.own":"true"`},
		{change: adding(column("_Commit_Version", format.Long)), configuration: feed, refusal: "change data feed"},
		{
			change: adding(column("_change_type", format.Long)), configuration: `"delta.enableChangeDataCapture":"true"`,
			refusal: "change data feed",
		},
		{change: adding(column("_change_type", format.Long))},
		{change: adding(column("more", format.Long)), configuration: `"delta.constraints.c":"id > 0"`},
		{change: emptying, configuration: `"delta.constraints.c":"id > 0"`, refusal: `constraint "c"`},
		{change: emptying, metadata: `"delta.generationExpression":"1"`, refusal: "generatedColumns"},
		{change: emptying, configuration: "\"delta.dataSkippingStatsColumns\":\"`ID`\"", refusal: "StatsColumns names it"},
		{change: setting("delta.constraints.c", "id > 0"), refusal: "changing checkConstraints"},
		{change: setting("delta.columnMapping.mode", "name"), refusal: "changing delta.columnMapping.mode"},
		{change: appending, metadata: `"__CHAR_VARCHAR_TYPE_STRING":"char(3)"`, refusal: "char(3)"},
		{change: appending, configuration: `"delta.universalFormat.enabledFormats":"hudi"`, refusal: "hudi"},
		{change: appending, configuration: `"delta.compatibility.symlinkFormatManifest.enabled":"true"`, refusal: "manifests"},
		{change: appending, configuration: `"delta.future":"x"`, metadata: `"delta.future":1`},
	} {
		t.Run(fmt.Sprint(i, c.refusal), func(t *testing.T) {
			if c.protocol == "" {
				c.protocol = versions(1, 4)
			}
			tx := latest(t, open(foreignTable(t, c.protocol, c.configuration, c.metadata))).Begin("")
			c.change(t, tx)
			if _, err := tx.Commit(t.Context()); c.refusal == "" {
				check(t, err)
			} else {
				wantError(t, err, c.refusal)
			}
		})
	}
}

func TestATableOfTarnsIsKnownWithoutItsProperty(t *testing.T) {
	for engine, own := range map[string]bool{"Tarn": true, "delta-rs": false} {
		dir := t.TempDir()
		writeCommit(t, dir, 0, `{"commitInfo":{"engineInfo":"`+engine+`"}}`, `{"protocol":{`+versions(1, 2)+`}}`,
			`{"metaData":{"id":"x","schemaString":`+strconv.Quote(`{"type":"struct","fields":[`+idField+`]}`)+`}}`)
		tx := latest(t, open(dir)).Begin("")
		check(t, tx.RecognizeOwn(t.Context()))
		adding(column("more", format.Long))(t, tx)
		if got := commit(t, tx).Begin("").Own(); got != own {
			t.Errorf("a table of %s's: Own = %v", engine, got)
		}
	}
}

func TestANewColumnLeavesTheOthersAsTheyWere(t *testing.T) {
	const udt = `{"class":"V","sqlType":{"fields":[` + `{"metadata":{},"name":"n","nullable":true,"type":"long"}` +
		`],"type":"struct"},"type":"udt"}`
	const field = `{"name":"v","type":{"type":"array","elementType":` + udt + `,"containsNull":true},"nullable":true,` +
		`"metadata":{"comment":"c","ml_attr":{"n":12345678901234567890}}}`
	s := alter(t, foreignTable(t, versions(1, 2), "", ""), "", field)
	tx := s.Begin("")
	adding(column("more", format.Long))(t, tx)
	if got, err := json.Marshal(commit(t, tx).Schema()[0]); err != nil || string(got) != field {
		t.Errorf("the field became %s (%v)", got, err)
	}
	tx, wider := latest(t, s.Table()).Begin(""), *s.Schema()[0].Type.Element
	wider.Fields = append(slices.Clone(wider.Fields), column("m", format.Long))
	schema := slices.Clone(tx.Schema())
	schema[0].Type.Element = &wider
	check(t, tx.SetSchema(schema, nil))
	_, err := tx.Commit(t.Context())
	wantError(t, err, "user-defined")
}

func TestRestoreKeepsToTheRulesOfRows(t *testing.T) {
	restore := func(s, old *format.Snapshot) (*format.Snapshot, error) {
		tx := s.Begin("RESTORE")
		check(t, tx.Restore(t.Context(), old))
		return tx.Commit(t.Context())
	}
	dir := foreignTable(t, versions(1, 6), withVectors, "")
	whole := appendIDs(t, open(dir), -1, 2, 3)
	commit(t, deleteAt(t, whole.Begin("DELETE"), 0, 0))
	_, err := restore(alter(t, dir, `"delta.constraints.positive":"id > 0"`, idField), whole)
	wantError(t, err, `"positive"`) // the row would come back from under its vector
	narrow := alter(t, dir, "", idField)
	_, err = restore(alter(t, dir, `"delta.constraints.paid":"amount > 0"`, idField, amountField), narrow)
	wantError(t, err, `"paid"`)

	identity := func(mark string) string {
		return strings.Replace(idField, "{}", `{"delta.identity.start":1,"delta.identity.step":1`+mark+`}`, 1)
	}
	for _, mark := range []string{"", `,"delta.identity.highWaterMark":3`} {
		old := alter(t, dir, "", identity(mark))
		tx := alter(t, dir, "", identity(`,"delta.identity.highWaterMark":9`), amountField).Begin("DELETE")
		tx.RemoveAll()
		s, err := restore(commit(t, tx), old)
		check(t, err)
		wantRows(t, s, 2, 3)
		if got := fmt.Sprint(s.Schema()[0].Metadata["delta.identity.highWaterMark"]); got != "9" || len(s.Schema()) != 1 {
			t.Errorf("the mark is %s, and the columns are %v", got, s.Schema().Names())
		}
	}
}

func TestPropertiesChooseTheStatistics(t *testing.T) {
	for configuration, want := range map[string]bool{
		``: true, `"delta.dataSkippingNumIndexedCols":"0"`: false, `"delta.dataSkippingNumIndexedCols":"-1"`: true,
		`"delta.dataSkippingStatsColumns":"other"`:                                                    false,
		"\"delta.dataSkippingStatsColumns\":\"a.b, `ID`\",\"delta.dataSkippingNumIndexedCols\":\"0\"": true,
	} {
		s := appendIDs(t, open(foreignTable(t, versions(1, 2), configuration, "")), 4242)
		if stats := s.Files()[0].Stats; strings.Contains(stats, "4242") != want || s.NumRows() != 1 {
			t.Errorf("with %s, the statistics are %s", configuration, stats)
		}
	}
}

func TestPropertiesSayWhatExpires(t *testing.T) {
	for configuration, want := range map[string]struct{ log, app bool }{
		``: {app: true}, `"delta.enableExpiredLogCleanup":"FALSE"`: {log: true, app: true},
		`"delta.setTransactionRetentionDuration":"interval 1 week"`: {},
	} {
		dir, c := foreignTable(t, versions(1, 2), configuration, ""), clock{time.Now()}
		tx := appendIDs(t, c.open(dir), 1).Begin("WRITE")
		tx.SetAppVersion("app", 1)
		commit(t, tx)
		c.now = c.now.AddDate(0, 2, 0)
		check(t, c.open(dir).Checkpoint(t.Context()))
		_, err := c.open(dir).Vacuum(t.Context(), format.VacuumOptions{})
		check(t, err)
		_, err = os.Stat(filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", 0)))
		if _, app := latest(t, open(dir)).AppVersion("app"); (err == nil) != want.log || app != want.app {
			t.Errorf("with %s: the first commit: %v; the application is known: %v", configuration, err, app)
		}
	}
}

func TestTargetFileSize(t *testing.T) {
	for text, want := range map[string]int64{"1000": 1000, "32MB": 32 << 20, "1g": 1 << 30, "big": format.TargetFileSize} {
		s := latest(t, open(foreignTable(t, versions(1, 2), `"delta.targetFileSize":"`+text+`"`, "")))
		if got := s.TargetFileSize(); got != want {
			t.Errorf("%s is %d bytes", text, got)
		}
	}
}
