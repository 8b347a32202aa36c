package testkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
)

// StartRedis starts a Redis that keeps nothing on disk, with more arguments.
// REMIT_TEST_REDIS names another program for it, such as valkey-server.
func StartRedis(args ...string) (*Server, error) {
	name := cmp.Or(os.Getenv("REMIT_TEST_REDIS"), "redis-server")
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, ErrNotInstalled)
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	_, port, _ := strings.Cut(addr, ":")
	s := &Server{URL: "redis://" + addr, Addr: addr, quit: syscall.SIGKILL}
	s.command = func() *exec.Cmd {
		return exec.Command(program,
			append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", os.TempDir()}, args...)...)
	}
	s.ready = s.listens
	return s, s.Start()
}

// Redis starts a Redis for the length of a test.
func Redis(t testing.TB, args ...string) *Server {
	t.Helper()
	s, err := StartRedis(args...)
	check(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Wipe empties a Redis that needs no password.
func (s *Server) Wipe() error {
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	return errors.Join(client.FlushAll(context.Background()).Err(), client.Close())
}
