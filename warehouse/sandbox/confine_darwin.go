package sandbox

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

// confine sets the limits that the operating system keeps. macOS does not apply RLIMIT_DATA to mapped memory, so the
// process watches its own resident size.
func confine(memory, fileSize int64) error {
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			var usage syscall.Rusage
			if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil && usage.Maxrss > memory {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(1)
			}
		}
	}()
	return lowerFileLimits(fileSize)
}
