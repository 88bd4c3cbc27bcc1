package sandbox

import (
	"errors"
	"os"
	"syscall"
)

// confine sets the limits that the operating system keeps, before DuckDB opens. RLIMIT_DATA makes an allocation fail,
// which DuckDB reports and survives; under RLIMIT_AS it would not start.
func confine(memory, fileSize int64) error {
	// If the machine runs out first, this process is the one to end. Not every container lets that be said.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	return errors.Join(lower(syscall.RLIMIT_DATA, memory), lowerFileLimits(fileSize))
}
