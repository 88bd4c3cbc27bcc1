package ops

import (
	"tarn/format"
	"tarn/warehouse/lake"
	"tarn/warehouse/release"
)

// Schemas returns the columns of the tables that runs keep, which are known before any run has made them.
func Schemas() map[string]format.Schema {
	return map[string]format.Schema{
		RunsTable: lake.RecordSchema[runRecord](), TasksTable: lake.RecordSchema[taskRecord](),
		ChecksTable: lake.RecordSchema[checkRecord](), FilesTable: lake.RecordSchema[fileRecord](),
		release.Table: release.Schema(),
	}
}
