package engine_test

import (
	"testing"

	"tarn/warehouse/engine"
	"tarn/warehouse/engine/enginetest"
)

func TestFloatsAreInAnEncodingThatEveryReaderHas(t *testing.T) {
	s := enginetest.Session(t, engine.Options{})
	table := enginetest.Overwrite(t, s, newTable(t), "select [range / 3] as ratios from range(5000)")
	path := engine.PathLiteral(table.Table().Store().Location(table.Files()[0].Name()))
	if got := enginetest.Rows(t, s, "select encodings from parquet_metadata("+path+")"); got != "PLAIN" {
		t.Errorf("the encoding is %s", got)
	}
}
