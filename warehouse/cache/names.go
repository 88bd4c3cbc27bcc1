package cache

import (
	"path/filepath"
	"slices"
	"strings"
)

// Folder is the name of a Dir in its project.
const Folder = ".tarn"

// A Dir is the path of a project's Folder.
type Dir string

// In returns the Dir of the project at a path.
func In(project string) Dir { return Dir(filepath.Join(project, Folder)) }

// A Name is that of a file or folder in a Dir. Nothing else is put there.
type Name string

// The names. A new one also goes in one of the two lists below.
const (
	// Metrics spares a run from compiling metrics that have not changed.
	Metrics Name = "metrics.json"
	// Marks has the pii marks that were last seen on this machine. It keeps a mark that `check` or a server has seen
	// until a run can put it in the lake, by which time its column may have been deleted.
	Marks Name = "marks.json"
	// Notified has what webhooks were told while runs could not open or write their records.
	Notified Name = "notified.json"
	// Archives is the folder of the lists of files in archives that have landed in a bucket.
	Archives Name = "archives"
	// Schemas is the folder of the JSON Schemas that editors read.
	Schemas Name = "schemas"
	// TokenKey signs tokens. It alone is no cache: deleting it ends every token.
	TokenKey Name = "token.key"

	// Compiled spares DuckDB from parsing and binding SQL that has not changed. It names the fields of files.
	Compiled Name = "compiled.bin"
	// Idle spares a run with nothing to do from starting DuckDB and compiling the project. It has the checks' samples.
	Idle Name = "settled.json"
	// Indexes is the folder of the engine's indexes on large data files, and of its copies of their rows.
	Indexes Name = "indexes"
	// CheckResults is the folder of the results of checks' queries, which are refreshed as models are.
	CheckResults Name = "checks"
	// Serve is the folder of a server's DuckDB files and their overlays, one for each version of a table.
	Serve Name = "serve"
	// Objects is the folder of copies of files that are in a bucket.
	Objects Name = "objects"
	// Pulls is the folder of rows that have been pulled from a database or an API, and are not yet in bronze.
	Pulls Name = "pull"
	// Running is the folder of the reports of runs under way, if the lake is in a bucket.
	Running Name = "running"
	// Spills begins the name of each folder for an engine's work that exceeds its memory.
	Spills Name = "spill-"
)

var (
	withoutValues = []Name{Metrics, Marks, Notified, Archives, Schemas, TokenKey}
	withValues    = []Name{Compiled, Idle, Indexes, CheckResults, Serve, Objects, Pulls, Running, Spills}
)

// NameOf returns the Name of a file or folder that is directly in a Dir, if Tarn has made it.
func NameOf(entry string) (name Name, known bool) {
	if strings.HasPrefix(entry, string(Spills)) {
		return Spills, true
	}
	name = Name(entry)
	return name, slices.Contains(withValues, name) || slices.Contains(withoutValues, name)
}

// HoldsValues reports whether the file or folder can have values from tables' rows, or hashes of them.
func (n Name) HoldsValues() bool { return slices.Contains(withValues, n) }

// Path is where a file or folder is.
func (d Dir) Path(name Name) string { return filepath.Join(string(d), string(name)) }
