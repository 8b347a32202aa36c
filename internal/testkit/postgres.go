package testkit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// nobody runs PostgreSQL for a test that runs as root, which PostgreSQL refuses to be.
const nobody = 65534

// A Cluster is a PostgreSQL server with its files.
type Cluster struct {
	Server
	dir       string
	databases atomic.Int64
}

func postgresPrograms() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps them off the PATH
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return "", fmt.Errorf("PostgreSQL %w", ErrNotInstalled)
	}
	real, err := filepath.EvalSymlinks(found[len(found)-1])
	return filepath.Dir(real), err
}

// StartPostgres makes and starts a cluster with more settings, such as "fsync=off".
func StartPostgres(settings ...string) (_ *Cluster, err error) {
	programs, err := postgresPrograms()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Server: Server{quit: syscall.SIGQUIT}}
	if c.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "remit-postgres-"); err != nil {
		return nil, err
	}
	var attr syscall.SysProcAttr
	if os.Geteuid() == 0 {
		attr.Credential, err = &syscall.Credential{Uid: nobody, Gid: nobody}, os.Chown(c.dir, nobody, nobody)
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(programs, name), append([]string{"-D", c.dir}, args...)...)
		cmd.Dir, cmd.SysProcAttr = c.dir, &attr
		return cmd
	}
	if out, initErr := command("initdb", "-U", "remit", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync").
		CombinedOutput(); initErr != nil {
		return nil, errors.Join(err, fmt.Errorf("initdb: %w\n%s", initErr, out), os.RemoveAll(c.dir))
	}
	_, port, _ := strings.Cut(c.Addr, ":")
	args := []string{"-p", port, "-h", "127.0.0.1", "-k", "", "-c", "max_connections=300"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	c.URL = c.url("postgres")
	c.command = func() *exec.Cmd { return command("postgres", args...) }
	c.ready = func() error { return c.exec("SELECT 1") }
	return c, c.Start()
}

func (c *Cluster) url(database string) string {
	return "postgres://remit@" + c.Addr + "/" + database + "?sslmode=disable"
}

func (c *Cluster) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, c.URL)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// Database makes an empty database and returns its URL.
func (c *Cluster) Database() (string, error) {
	name := fmt.Sprintf("remit%d", c.databases.Add(1))
	return c.url(name), c.exec("CREATE DATABASE " + name)
}

// Remove stops the cluster and deletes its files.
func (c *Cluster) Remove() {
	c.Stop()
	_ = os.RemoveAll(c.dir) // it lies among the temporary files
}

// OwnPostgres starts a cluster for one test, which may stop it.
func OwnPostgres(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	c, err := StartPostgres(settings...)
	check(t, err)
	t.Cleanup(c.Remove)
	return c
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Postgres returns the URL of an empty database in a cluster that a package's
// tests share. Their TestMain must call Shutdown.
func Postgres(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.cluster, shared.err = StartPostgres("fsync=off") })
	check(t, shared.err)
	url, err := shared.cluster.Database()
	check(t, err)
	return url
}

// Shutdown removes the shared cluster, if one was started.
func Shutdown() {
	if shared.cluster != nil {
		shared.cluster.Remove()
	}
}
