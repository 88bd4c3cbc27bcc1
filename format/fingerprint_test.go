package format_test

import (
	"testing"

	"tarn/format"
)

// The model test checks that a version keeps its fingerprint from staging on.

func TestHistoriesThatShareANumberHaveDifferentFingerprints(t *testing.T) {
	dir := t.TempDir()
	first := appendIDs(t, open(dir), 1, 2, 3)
	if copied := latest(t, open(copyTable(t, dir))); copied.Fingerprint() != first.Fingerprint() {
		t.Errorf("a copy has the fingerprint %s, want %s", copied.Fingerprint(), first.Fingerprint())
	}
	seen := map[string]string{first.Fingerprint(): "the first version", "": "no table"}
	for name, change := range map[string]func(*format.Transaction){
		"an append":           func(tx *format.Transaction) { add(t, tx, 4) },
		"another append":      func(tx *format.Transaction) { add(t, tx, 5) },
		"a delete":            func(tx *format.Transaction) { deleteAt(t, tx, 0, 0) },
		"another delete":      func(tx *format.Transaction) { deleteAt(t, tx, 0, 1) },
		"a truncation":        func(tx *format.Transaction) { tx.RemoveAll() },
		"a domain":            func(tx *format.Transaction) { tx.SetDomain("a", "bc") },
		"another domain":      func(tx *format.Transaction) { tx.SetDomain("ab", "c") },
		"a property":          func(tx *format.Transaction) { tx.SetProperty("a", "bc") },
		"an application":      func(tx *format.Transaction) { tx.SetAppVersion("a", 1) },
		"a later application": func(tx *format.Transaction) { tx.SetAppVersion("a", 2) },
		"a column": func(tx *format.Transaction) {
			check(t, tx.SetSchema(format.Schema{idSchema[0], column("more", format.String)}, nil))
		},
	} {
		tx := latest(t, open(copyTable(t, dir))).Begin("TEST")
		change(tx)
		fingerprint := commit(t, tx).Fingerprint()
		if other, taken := seen[fingerprint]; taken {
			t.Errorf("%s has the fingerprint of %s", name, other)
		}
		seen[fingerprint] = name
	}
}

func TestFingerprintsStayAsLogsHoldThem(t *testing.T) {
	dir := t.TempDir()
	writeCommit(t, dir, 0,
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["domainMetadata"]}}`,
		`{"metaData":{"id":"t","schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\"}]}","configuration":{"k":"v"}}}`,
		`{"txn":{"appId":"a","version":3}}`, `{"domainMetadata":{"domain":"d","configuration":"c"}}`,
		`{"add":{"path":"a%20b.parquet","size":7}}`)
	if got, want := latest(t, open(dir)).Fingerprint(), "2ac1c7e8932d12e8ec6bfa9c5001c63a"; got != want {
		t.Errorf("the fingerprint is %s, want %s", got, want)
	}
}
