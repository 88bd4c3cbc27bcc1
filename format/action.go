package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Action is one line of a commit or one row of a checkpoint. One field is set, or none if the action is of a kind
// that does not bear on the table's state.
type Action struct {
	CommitInfo json.RawMessage `json:"commitInfo,omitempty"`
	Protocol   *Protocol       `json:"protocol,omitempty"`
	Metadata   *Metadata       `json:"metaData,omitempty"`
	Txn        *Txn            `json:"txn,omitempty"`
	Domain     *DomainMetadata `json:"domainMetadata,omitempty"`
	Remove     *Tombstone      `json:"remove,omitempty"`
	Add        *File           `json:"add,omitempty"`
	Change     *ChangeFile     `json:"cdc,omitempty"`
	Sidecar    *Sidecar        `json:"sidecar,omitempty"`
}

// Metadata is the metaData action: a table's identity, schema and properties.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           FileFormat        `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime,omitempty"`
}

// FileFormat names the encoding of a table's data files.
type FileFormat struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// Txn is the txn action: how far an application has got with what it writes to the table.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty"`
}

// DomainMetadata is the domainMetadata action: a named text that the table keeps for its writer.
type DomainMetadata struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// File is the add action: a data file, less the rows in its deletion vector.
type File struct {
	Path string `json:"path"` // a URI; see Name
	// PartitionValues is keyed by the columns' physical names. A nil or empty value is NULL.
	PartitionValues  map[string]*string `json:"partitionValues"`
	Size             int64              `json:"size"`
	ModificationTime int64              `json:"modificationTime"`
	DataChange       bool               `json:"dataChange"`
	Stats            string             `json:"stats,omitempty"`
	Tags             map[string]string  `json:"tags,omitempty"`
	DeletionVector   *DeletionVector    `json:"deletionVector,omitempty"`
}

// Tombstone is the remove action. It keeps vacuum from a file while older snapshots may still be read.
type Tombstone struct {
	Path                 string             `json:"path"`
	DeletionTimestamp    int64              `json:"deletionTimestamp,omitempty"`
	DataChange           bool               `json:"dataChange"`
	ExtendedFileMetadata bool               `json:"extendedFileMetadata"`
	PartitionValues      map[string]*string `json:"partitionValues"`
	Size                 int64              `json:"size"`
	DeletionVector       *DeletionVector    `json:"deletionVector,omitempty"`
}

// Sidecar names a file that holds some of a V2 checkpoint's file actions.
type Sidecar struct {
	Path string `json:"path"`
}

// Name is the file's name in the table's store.
func (f File) Name() string { return decodePath(f.Path) }

// NumDeleted is the number of rows in the file's deletion vector.
func (f File) NumDeleted() int64 {
	if f.DeletionVector == nil {
		return 0
	}
	return f.DeletionVector.Cardinality
}

// fileKey identifies a logical file: the same data file under two deletion vectors is two of them.
type fileKey struct{ name, deletionVector string }

func (f File) key() fileKey      { return fileKey{f.Name(), f.DeletionVector.ID()} }
func (r Tombstone) key() fileKey { return fileKey{decodePath(r.Path), r.DeletionVector.ID()} }

// decodePath turns a URI of the log into a name for the store.
func decodePath(uri string) string {
	if rest, ok := strings.CutPrefix(uri, "file:/"); ok {
		uri = "/" + strings.TrimLeft(rest, "/")
	}
	if name, err := url.PathUnescape(uri); err == nil {
		return name
	}
	return uri // some writers leave a bare % as it is
}

func encodePath(name string) string {
	return percentEscape(name, "/=")
}

// percentEscape escapes every byte but the unreserved ones of a URI and those in keep.
func percentEscape(text, keep string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if alphanumeric || strings.IndexByte("-_.", c) >= 0 || strings.IndexByte(keep, c) >= 0 {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}

// validate rejects an action that lacks what identifies it, which is how a damaged key shows.
func (a *Action) validate() error {
	switch {
	case a.Add != nil && a.Add.Path == "", a.Remove != nil && a.Remove.Path == "":
		return errors.New("a file action has no path")
	case a.Metadata != nil && a.Metadata.SchemaString == "":
		return errors.New("the metaData action has no schema")
	case a.Protocol != nil && a.Protocol.MinReaderVersion < 1:
		return errors.New("the protocol action has no reader version")
	}
	return nil
}

// decodeActions parses a commit, or a checkpoint in JSON.
func decodeActions(data []byte) ([]Action, error) {
	actions := make([]Action, 0, 4)
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		actions = append(actions, Action{})
		action := &actions[len(actions)-1]
		err := json.Unmarshal(line, action)
		if string(action.CommitInfo) == "null" { // some writers write null for the kinds that a line is not
			action.CommitInfo = nil
		}
		if err == nil {
			err = action.validate()
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if len(actions) == 0 {
		return nil, errors.New("it is empty")
	}
	return actions, verifyChecksum(actions)
}

func encodeActions(actions []Action) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, action := range actions {
		if err := encoder.Encode(action); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}
