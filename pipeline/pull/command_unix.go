//go:build unix

package pull

import (
	"os/exec"
	"syscall"
)

// killAsGroup makes the end of a command's context kill the processes that it has started too.
func killAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
