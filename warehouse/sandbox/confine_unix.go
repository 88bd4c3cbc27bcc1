//go:build linux || darwin

package sandbox

import (
	"errors"
	"os/signal"
	"syscall"
)

// lowerFileLimits also forbids core dumps, which would hold the tables.
func lowerFileLimits(fileSize int64) error {
	signal.Ignore(syscall.SIGXFSZ) // so that the write fails, rather than the process
	return errors.Join(lower(syscall.RLIMIT_FSIZE, fileSize), lower(syscall.RLIMIT_CORE, 0))
}

// lower sets a limit for good, unless it is lower already.
func lower(resource int, most int64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, uint64(most))
	limit.Max = limit.Cur
	return syscall.Setrlimit(resource, &limit)
}
