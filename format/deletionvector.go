package format

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"
)

// DeletionVector says where the positions of a data file's deleted rows are.
//
// A file of deletion vectors is a version byte and then, for each, a length, the payload and its CRC-32; the numbers
// are big-endian. A payload is a little-endian magic number and a 64-bit roaring bitmap in its portable form.
type DeletionVector struct {
	StorageType    string `json:"storageType"` // u: named by a UUID; p: by a path; i: inline
	PathOrInlineDV string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"` // of the payload
	Cardinality    int64  `json:"cardinality"`
}

const (
	vectorFileVersion = 1
	vectorMagic       = 1681511377
	encodedUUIDLength = 20
)

// ID tells a deletion vector from any other. It is empty for nil.
func (d *DeletionVector) ID() string {
	switch {
	case d == nil:
		return ""
	case d.Offset == nil:
		return d.StorageType + d.PathOrInlineDV
	}
	return d.StorageType + d.PathOrInlineDV + "@" + strconv.Itoa(int(*d.Offset))
}

func vectorFileName(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }

// fileName is the name of the file that holds the vector, or "" if there is none.
func (d *DeletionVector) fileName() (string, error) {
	switch {
	case d == nil || d.StorageType == "i":
		return "", nil
	case d.StorageType == "p":
		return decodePath(d.PathOrInlineDV), nil
	case d.StorageType != "u" || len(d.PathOrInlineDV) < encodedUUIDLength:
		return "", fmt.Errorf("%q does not locate a deletion vector", d.ID())
	}
	split := len(d.PathOrInlineDV) - encodedUUIDLength
	raw, err := decodeZ85(d.PathOrInlineDV[split:])
	if err != nil {
		return "", err
	}
	id, err := uuid.FromBytes(raw)
	return path.Join(d.PathOrInlineDV[:split], vectorFileName(id)), err
}

// DeletedRows returns the positions, from 0, of the rows of f that are deleted; nil if it has no deletion vector. The
// bitmap is the caller's own.
func (s *Snapshot) DeletedRows(ctx context.Context, f File) (*roaring64.Bitmap, error) {
	return s.table.deletedRows(ctx, f)
}

func (t *Table) deletedRows(ctx context.Context, f File) (*roaring64.Bitmap, error) {
	d := f.DeletionVector
	if d == nil {
		return nil, nil
	}
	name, err := d.fileName()
	var payload []byte
	switch {
	case err != nil:
		name = logDir
	case name == "":
		name = logDir
		payload, err = d.inlinePayload()
	default:
		file, openErr := t.store.Open(ctx, name)
		if errors.Is(openErr, fs.ErrNotExist) {
			return nil, t.Missing(name)
		} else if openErr != nil {
			return nil, fmt.Errorf("read the deletion vector of %s: %w", f.Name(), openErr)
		}
		defer file.Close()
		payload, err = d.storedPayload(file, file.Size())
	}
	var rows *roaring64.Bitmap
	if err == nil {
		rows, err = decodeVector(payload, d.Cardinality, f.NumRecords())
	}
	if err != nil {
		return nil, t.Corrupt(name, fmt.Errorf("the deletion vector of %s: %w", f.Name(), err))
	}
	return rows, nil
}

func (d *DeletionVector) inlinePayload() ([]byte, error) {
	payload, err := decodeZ85(d.PathOrInlineDV)
	if err != nil {
		return nil, err
	}
	if d.SizeInBytes < 0 || int(d.SizeInBytes) > len(payload) {
		return nil, fmt.Errorf("it has %d bytes, not %d", len(payload), d.SizeInBytes)
	}
	return payload[:d.SizeInBytes], nil
}

func (d *DeletionVector) storedPayload(file io.ReaderAt, fileSize int64) ([]byte, error) {
	offset, size := int64(1), int64(d.SizeInBytes)
	if d.Offset != nil {
		offset = int64(*d.Offset)
	}
	if offset < 0 || size < 0 || offset+4+size+4 > fileSize {
		return nil, fmt.Errorf("%d bytes at offset %d are past the end of the file", size, offset)
	}
	record := make([]byte, 4+size+4)
	if n, err := file.ReadAt(record, offset); n < len(record) {
		return nil, err
	}
	payload := record[4 : 4+size]
	if stored := binary.BigEndian.Uint32(record); int64(stored) != size {
		return nil, fmt.Errorf("it has %d bytes where the log says %d", stored, size)
	}
	if binary.BigEndian.Uint32(record[4+size:]) != crc32.ChecksumIEEE(payload) {
		return nil, errors.New("its checksum is wrong")
	}
	return payload, nil
}

// decodeVector parses a payload and checks it against the log. numRecords is negative if unknown.
func decodeVector(payload []byte, cardinality, numRecords int64) (rows *roaring64.Bitmap, err error) {
	const headerSize = 4 + 8
	if len(payload) < headerSize || binary.LittleEndian.Uint32(payload) != vectorMagic {
		return nil, errors.New("it does not begin as a deletion vector does")
	}
	if buckets := binary.LittleEndian.Uint64(payload[4:]); buckets > uint64(len(payload)) {
		return nil, fmt.Errorf("it claims %d bitmaps in %d bytes", buckets, len(payload))
	}
	defer func() { // the library trusts its input
		if problem := recover(); problem != nil {
			rows, err = nil, fmt.Errorf("its bitmap is malformed: %v", problem)
		}
	}()
	rows = roaring64.New()
	if _, err := rows.ReadFrom(bytes.NewReader(payload[4:])); err != nil {
		return nil, err
	}
	if count := rows.GetCardinality(); count != uint64(cardinality) {
		return nil, fmt.Errorf("it has %d rows where the log says %d", count, cardinality)
	}
	if !rows.IsEmpty() && numRecords >= 0 && rows.Maximum() >= uint64(numRecords) {
		return nil, fmt.Errorf("it names row %d of a file of %d", rows.Maximum(), numRecords)
	}
	return rows, nil
}

// vectorFile is a file of deletion vectors in the making.
type vectorFile struct {
	id   uuid.UUID
	data []byte
}

func newVectorFile() *vectorFile { return &vectorFile{id: uuid.New(), data: []byte{vectorFileVersion}} }

func (v *vectorFile) add(rows *roaring64.Bitmap) (*DeletionVector, error) {
	rows.RunOptimize()
	bitmap, err := rows.ToBytes()
	if err != nil {
		return nil, err
	}
	payload := append(binary.LittleEndian.AppendUint32(nil, vectorMagic), bitmap...)
	offset := int32(len(v.data))
	v.data = binary.BigEndian.AppendUint32(v.data, uint32(len(payload)))
	v.data = append(v.data, payload...)
	v.data = binary.BigEndian.AppendUint32(v.data, crc32.ChecksumIEEE(payload))
	return &DeletionVector{
		StorageType: "u", PathOrInlineDV: encodeZ85(v.id[:]), Offset: &offset,
		SizeInBytes: int32(len(payload)), Cardinality: int64(rows.GetCardinality()),
	}, nil
}
