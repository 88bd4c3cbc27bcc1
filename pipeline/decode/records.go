package decode

// FindRecords returns the path of the array of records that a JSON document wraps, or "" if it wraps none.
// expected is as in Options.
func FindRecords(document []byte, expected map[string]bool) (string, error) {
	return findRecords(document, expected)
}
