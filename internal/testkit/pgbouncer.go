package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The pool is smaller than one process's, so that sessions change hands all the time.
const pgbouncerSettings = `[databases]
* = host=127.0.0.1 port=%s user=remit

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 6
max_client_conn = 300
server_login_retry = 1
`

// PgBouncer starts a pooler in transaction mode for the length of a test, before the PostgreSQL at a loopback address.
func PgBouncer(t testing.TB, postgres string) *Server {
	t.Helper()
	const program = "/usr/sbin/pgbouncer"
	if _, err := os.Stat(program); err != nil {
		check(t, fmt.Errorf("PgBouncer %w", ErrNotInstalled))
	}
	addr, err := FreeAddr()
	check(t, err)
	_, far, _ := strings.Cut(postgres, ":")
	_, near, _ := strings.Cut(addr, ":")
	args := []string{filepath.Join(t.TempDir(), "pgbouncer.ini"), "--quiet"}
	check(t, os.WriteFile(args[0], fmt.Appendf(nil, pgbouncerSettings, far, near), 0o600))
	if os.Geteuid() == 0 {
		args = append(args, "--user", "nobody")
	}
	s := &Server{Addr: addr, quit: syscall.SIGKILL}
	s.command = func() *exec.Cmd { return exec.Command(program, args...) }
	s.ready = s.listens
	check(t, s.Start())
	t.Cleanup(s.Stop)
	return s
}
