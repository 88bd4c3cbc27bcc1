package format

const (
	// ChangeTypeColumn is the column that a file of the change data feed has beyond the table's. It holds insert,
	// delete, update_preimage or update_postimage.
	ChangeTypeColumn = "_change_type"
	changeDataDir    = "_change_data"
)

// changeFeedColumns are those that readers of the feed add to a table's own.
var changeFeedColumns = []string{ChangeTypeColumn, "_commit_version", "_commit_timestamp"}

// ChangeFile is the cdc action: a file of the rows that a commit changed.
type ChangeFile struct {
	Path            string             `json:"path"`
	PartitionValues map[string]*string `json:"partitionValues"`
	Size            int64              `json:"size"`
	DataChange      bool               `json:"dataChange"` // always false
}

// HasChangeFeed reports whether the table's change data feed is on. A transaction that changes or deletes some rows
// of a file must then list all that it does with AddChangeFile; one that adds or removes whole files need not.
func (s *Snapshot) HasChangeFeed() bool {
	set := s.properties()
	on := set.isTrue(propertyChangeDataFeed) ||
		set.isTrue(propertyChangeDataCapture) && !set.isFalse(propertyChangeDataFeed)
	return on && s.protocol.has("changeDataFeed")
}

// NewChangeFileName is NewFileName for a file of the change data feed.
func (tx *Transaction) NewChangeFileName(partitionValues map[string]*string) string {
	return tx.newName(changeDataDir+"/", partitionValues)
}

// AddChangeFile adds a staged file to the change data feed.
func (tx *Transaction) AddChangeFile(f File) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.feed = append(tx.feed, ChangeFile{Path: f.Path, PartitionValues: orEmpty(f.PartitionValues), Size: f.Size})
}
