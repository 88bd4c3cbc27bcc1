package pull

import (
	"os/exec"
	"strconv"
)

// killAsGroup makes the end of a command's context kill the processes that it has started too.
func killAsGroup(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run() }
}
