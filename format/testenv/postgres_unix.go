//go:build unix

package testenv

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// PostgresVariable names the folder of PostgreSQL's initdb and postgres, where those are not on the PATH.
const PostgresVariable = "TARN_TEST_POSTGRES"

// Postgres starts a server on loopback for the length of a test, and returns a URL for its superuser.
func Postgres(t testing.TB) string {
	t.Helper()
	initdb, err := exec.LookPath(filepath.Join(os.Getenv(PostgresVariable), "initdb"))
	if err != nil {
		t.Skipf("needs PostgreSQL: put initdb on the PATH, or set %s to its folder", PostgresVariable)
	}
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatalf("start PostgreSQL: %v", err)
		}
	}
	dir, err := os.MkdirTemp("", "tarn-postgres-") //nolint:usetesting // the parent of t.TempDir is closed to other users
	check(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	owner, err := unprivileged(dir)
	check(err)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(initdb), name), append(args, "-D", "data")...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	const password = "for-tests"
	check(os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644))
	setup := command("initdb", "-U", "postgres", "--pwfile=password", "-A", "scram-sha-256",
		"-E", "UTF8", "--no-locale", "-N")
	if out, err := setup.CombinedOutput(); err != nil {
		check(fmt.Errorf("%w\n%s", err, out))
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	check(listener.Close())
	var log bytes.Buffer
	server := command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
	server.Stderr = &log
	check(server.Start())
	stop := func() {
		_ = server.Process.Signal(syscall.SIGINT) // it ends its sessions and exits
		_ = server.Wait()
	}
	t.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		status, _ := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
		if bytes.Contains(status, []byte("\nready")) {
			return "postgres://postgres:" + password + "@127.0.0.1:" + port + "/postgres"
		} else if time.Now().After(deadline) {
			stop()
			t.Fatalf("PostgreSQL did not start:\n%s", log.Bytes())
		}
	}
}

// unprivileged gives dir to a user that PostgreSQL will run as, which root is not. It returns nil for any other.
func unprivileged(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // both are numbers on Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}
