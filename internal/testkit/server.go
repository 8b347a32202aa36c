// Package testkit starts the real servers that tests and benchmarks need, each
// on a loopback port of its own. A test skips aloud if one is not installed.
package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// A Server is a process that a test has started.
type Server struct {
	// URL is for --redis or --db.
	URL string
	// Addr is its host and port.
	Addr string

	command func() *exec.Cmd
	ready   func() error
	quit    syscall.Signal
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start starts a stopped server again, on the same port, and waits until it answers.
func (s *Server) Start() error {
	var output bytes.Buffer
	cmd, exited := s.command(), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop ends it with a signal
		close(exited)
	}()
	for deadline := time.Now().Add(time.Minute); ; {
		err := s.ready()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			s.Stop()
		}
		select {
		case <-exited:
			return fmt.Errorf("%s did not come up: %w\n%s", cmd.Path, err, &output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// listens returns an error unless the server takes a connection.
func (s *Server) listens() error {
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Stop ends the server abruptly, as a crash would.
func (s *Server) Stop() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(s.quit) // it may have ended by itself
		<-s.exited
	}
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// ErrNotInstalled is wrapped by the error for a missing program.
var ErrNotInstalled = errors.New("is not installed")

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Await polls until a condition holds, and fails the test if it never does.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	const patience = 5 * time.Minute // some tests compile a program from nothing, on a busy machine
	deadline := time.Now().Add(patience)
	for wait := 2 * time.Millisecond; !holds(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(wait)
	}
}
