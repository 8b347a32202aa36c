package sandbox

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

const (
	leasePoll = 200 * time.Millisecond
	// killWait is longer than a supervisor spends trying to kill a tree.
	killWait = 10 * time.Second
)

// A session is the worker's side of one command.
type session struct {
	supervisor    *supervisorProcess
	control       *net.UnixConn
	stdin, output *os.File
	errors        *os.File // nil unless stderr is kept apart
	ended         atomic.Bool
}

// open hands a supervisor the descriptors of a command. The command gets pipes and never
// the worker's own descriptors, which could be a terminal or a file outside the scopes.
func open(kind supervisorKind, splitErrors bool) (_ *session, err error) {
	s := &session{}
	var stdin, output, stderr, control *os.File
	defer func() {
		for _, theirs := range []*os.File{stdin, output, stderr, control} {
			_ = theirs.Close()
		}
		if err != nil {
			s.close()
		}
	}()
	if stdin, s.stdin, err = os.Pipe(); err != nil {
		return nil, err
	}
	if s.output, output, err = os.Pipe(); err != nil {
		return nil, err
	}
	if stderr = output; splitErrors {
		if s.errors, stderr, err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	if s.control, control, err = socketPair(); err != nil {
		return nil, err
	}
	rights := syscall.UnixRights(int(stdin.Fd()), int(output.Fd()), int(stderr.Fd()), int(control.Fd()))
	if s.supervisor, err = supervisors.assign(kind, rights); err != nil {
		return nil, err
	}
	s.supervisor.wire.Use(s.control)
	return s, nil
}

// socketPair returns the worker's and the supervisor's ends of a connection.
func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "control"), os.NewFile(uintptr(fds[1]), "control")
	defer func() { _ = ours.Close() }()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, theirs, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

func (s *session) close() {
	_ = s.stdin.Close()
	_ = s.output.Close()
	_ = s.errors.Close()
	if s.control != nil {
		_ = s.control.Close()
	}
	if s.supervisor != nil {
		// The kernel takes a while to dismantle namespaces, and the command's
		// processes have all gone, so nobody needs to wait for it.
		go supervisors.release(s.supervisor)
	}
}

// direct sends the command, its lease renewals, and the order to stop once stop is closed.
// It hangs up, which kills the command, when ctx ends or the command may have no more time.
func (s *session) direct(ctx context.Context, stop <-chan struct{}, spec supervisor.Spec, c Command) {
	ctx, hangUp := context.WithCancel(ctx)
	var guard sync.WaitGroup
	defer guard.Wait()
	defer hangUp()
	guard.Go(func() { // apart from the messages, whose writing may block
		c.awaitKill(ctx, stop)
		_ = s.control.CloseWrite()
		_ = s.control.SetReadDeadline(time.Now().Add(killWait))
		s.wake()
	})

	spec.Lease = c.lease()
	err := s.supervisor.wire.SendSpec(&spec)
	sent := supervisor.Order{Lease: spec.Lease}
	poll := time.NewTicker(leasePoll)
	defer poll.Stop()
	for stopping := stop; err == nil; {
		order := sent
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
		case <-stopping:
			stopping = nil
			order.Stop = !c.overdue() // the supervisor acts on a timeout by itself
			s.wake()
		}
		order.Lease = c.lease()
		if order != sent {
			sent = order
			err = s.supervisor.wire.SendOrder(order)
		}
	}
}

// awaitKill returns when ctx ends, or when the command must not be waited for any longer.
func (c Command) awaitKill(ctx context.Context, stop <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-c.Kill:
	case <-stop:
		select {
		case <-ctx.Done():
		case <-c.Kill:
		case <-time.After(max(c.Grace, c.Grace+killWait)): // the sum may overflow
		}
	}
}

// wake continues the supervisor, which an unconfined command can stop.
func (s *session) wake() { _ = s.supervisor.process.Signal(syscall.SIGCONT) }

// await passes on the supervisor's messages until it sends its result.
func (s *session) await(
	started func(), serve func(supervisor.Message, *os.File) error,
) (result supervisor.Result, err error) {
	for {
		first, rights := make([]byte, 1), make([]byte, syscall.CmsgSpace(4))
		n, size, _, _, err := s.control.ReadMsgUnix(first, rights)
		if err != nil {
			return result, err
		}
		if n == 0 {
			return result, io.EOF
		}
		switch message := supervisor.Message(first[0]); message {
		case supervisor.Started:
			started()
		case supervisor.Finished:
			return s.supervisor.wire.ReadResult()
		default:
			socket, err := receiveSocket(rights[:size])
			if err != nil {
				return result, err
			}
			err = serve(message, socket)
			_ = socket.Close()
			if err != nil {
				return result, err
			}
		}
	}
}

// feed copies a reader, if there is one, to the command's input.
func (s *session) feed(from io.Reader) {
	if from != nil {
		_, _ = io.Copy(s.stdin, from)
		_ = s.stdin.Close()
	}
}

func receiveSocket(rights []byte) (*os.File, error) {
	fds := supervisor.Descriptors(rights)
	if len(fds) == 0 {
		return nil, errors.New("no socket arrived; the worker may have too many open files")
	}
	return os.NewFile(uintptr(fds[0]), "socket"), nil
}

// drainWait bounds the wait for output once the command has ended, in case it
// passed its pipe to a process that is not its own.
const drainWait = 250 * time.Millisecond

// copyOutput keeps reading after a failed write, so the command never blocks.
func (s *session) copyOutput(from *os.File, to io.Writer) (failure error) {
	buffer := make([]byte, 32<<10)
	for left := 1 << 20; left > 0; { // the most that a pipe can hold
		ended := s.ended.Load()
		if ended {
			_ = from.SetReadDeadline(time.Now().Add(drainWait))
		}
		n, err := from.Read(buffer)
		if n > 0 && to != nil && failure == nil {
			_, failure = to.Write(buffer[:n])
		}
		if ended {
			left -= n
		}
		if err != nil && (ended || !errors.Is(err, os.ErrDeadlineExceeded)) {
			break
		}
	}
	return failure
}
