package parquet

import (
	"errors"
	"io"

	"tarn/format"
	"tarn/format/storage"
)

// ReadCheckpoint implements format.DataFileFormat.
func (Format) ReadCheckpoint(storage.File, bool) ([]format.Action, error) {
	return nil, errors.ErrUnsupported
}

// WriteCheckpoint implements format.DataFileFormat.
func (Format) WriteCheckpoint(io.Writer, []format.Action) error { return errors.ErrUnsupported }
