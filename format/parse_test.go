package format

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/format/storage"
)

func TestVectorFileName(t *testing.T) {
	name, err := (&DeletionVector{StorageType: "u", PathOrInlineDV: "ab^-aqEH.-t@S}K{vb[*k^"}).fileName()
	if want := "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"; err != nil || name != want {
		t.Errorf("got %q, %v; want %q", name, err, want)
	}
}

// Lakes hold these checksums, so the value can never change.
func TestChecksumIsStable(t *testing.T) {
	vector := &DeletionVector{StorageType: "u", PathOrInlineDV: "v", Offset: new(int32(1))}
	got := checksum([]Action{
		{Metadata: &Metadata{SchemaString: "s", PartitionColumns: []string{"p", "q"}}},
		{Txn: &Txn{AppID: "a", Version: 2}},
		{Domain: &DomainMetadata{Domain: "d", Configuration: "c"}},
		{Remove: &Tombstone{Path: "r", DeletionVector: vector}},
		{Add: &File{Path: "f", Stats: "{}", PartitionValues: map[string]*string{"q": nil, "p": new("1")}}},
		{Change: &ChangeFile{Path: "g"}},
	})
	const covered = "metaData s p q txn a 2 domainMetadata d c false remove r uv@1 false add f  false {} p 1 q cdc g "
	if want := crc32.ChecksumIEEE([]byte(strings.ReplaceAll(covered, " ", "\x00"))); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

type namedFormat struct{ DataFileFormat }

func (namedFormat) Name() string { return "parquet" }

const seedSchema = `{"type":"struct","fields":[{"name":"a","type":"decimal(10,2)","nullable":true,"metadata":{}},` +
	`{"name":"b","type":{"type":"map","keyType":"string","valueType":{"type":"array","elementType":"date",` +
	`"containsNull":false},"valueContainsNull":true},"nullable":false,"metadata":{"delta.columnMapping.id":2}}]}`

func FuzzSchema(f *testing.F) {
	f.Add(seedSchema)
	f.Fuzz(func(t *testing.T, text string) {
		schema, err := parseSchema(text)
		if err != nil {
			return
		}
		written, err := json.Marshal(schema.asType())
		if err != nil {
			t.Fatal(err)
		}
		if again, err := parseSchema(string(written)); err != nil || !identical(schema, again) {
			t.Fatalf("%s came back as %v: %v", written, again, err)
		}
	})
}

func FuzzCommit(f *testing.F) {
	schema, _ := json.Marshal(seedSchema)
	f.Add([]byte(`{"commitInfo":{"operation":"WRITE"}}
{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[]}}
{"metaData":{"id":"x","partitionColumns":["a"],"schemaString":` + string(schema) + `}}
{"remove":{"path":"a%20b"}}
{"add":{"path":"a%20b","partitionValues":{"a":"1.5"},"stats":"{\"numRecords\":2}","deletionVector":{"offset":1}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		actions, err := decodeActions(data)
		if err != nil {
			return
		}
		table := NewTable(storage.Local("none"), namedFormat{}, Options{})
		s, err := table.empty().advance(commit{0, actions})
		if err != nil {
			return
		}
		s.NumRows()
		s.CompactionGroups(TargetFileSize)
		s.FilesWhere(Condition{Column: "a", Op: AtLeast, Values: []string{"1"}})
		// Applying a commit twice is as good as once.
		if again, err := s.advance(commit{1, actions}); err != nil || len(again.files) != len(s.files) {
			t.Fatalf("the second replay differs: %v", err)
		}
	})
}

func FuzzDeletionVector(f *testing.F) {
	rows := roaring64.BitmapOf(3, 70_000, 1<<33)
	rows.AddRange(100, 9000)
	file := newVectorFile()
	vector, err := file.add(rows)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(file.data[5:5+vector.SizeInBytes], vector.Cardinality)
	f.Fuzz(func(t *testing.T, payload []byte, cardinality int64) {
		_, _ = vector.storedPayload(bytes.NewReader(payload), int64(len(payload)))
		_, _ = (&DeletionVector{PathOrInlineDV: string(payload), SizeInBytes: int32(cardinality)}).inlinePayload()
		rows, err := decodeVector(payload, cardinality, -1)
		if err == nil && cardinality < 1<<20 && int64(len(rows.ToArray())) != cardinality {
			t.Fatalf("accepted %d rows as %d", len(rows.ToArray()), cardinality)
		}
	})
}

func FuzzStringBoundsEncloseTheValue(f *testing.F) {
	const boundLength = 32
	for _, last := range []string{"😀", "\U0010FFFF", "\uD7FF", "z"} {
		f.Add(strings.Repeat("z", boundLength) + last)
		f.Add(strings.Repeat(last, boundLength+1))
	}
	f.Fuzz(func(t *testing.T, value string) {
		low := stringBound(value, boundLength, false).(string)
		high, bounded := stringBound(value, boundLength, true).(string)
		if low > value || bounded && high < value || !utf8.ValidString(low) || !utf8.ValidString(high) {
			t.Fatalf("%q is not between %q and %q", value, low, high)
		}
	})
}
