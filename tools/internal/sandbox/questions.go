package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// maxPacket holds any question, and any DNS query.
const maxPacket = 8 << 10

// answerQuestions serves the supervisor's questions, and the connections that come of them, until ctx ends.
func (c Command) answerQuestions(ctx context.Context, questions *net.UnixConn) {
	var answering errgroup.Group
	answering.SetLimit(maxConnections)
	defer func() { _ = answering.Wait() }()
	for {
		packet, conn, err := receive(questions)
		if len(packet) == 0 {
			return
		}
		line, ok := conn.(*net.UnixConn)
		if err != nil || !ok {
			continue // the supervisor finds its line closed
		}
		if !answering.TryGo(func() error {
			defer func() { _ = line.Close() }()
			// A connection that the command made just before it ended is still waiting on the line.
			defer context.AfterFunc(ctx, func() { _ = line.SetDeadline(time.Now().Add(drainWait)) })()
			c.answer(ctx, supervisor.Question(packet[0]), string(packet[1:]), line)
			return nil
		}) {
			refuse(line, syscall.EMFILE)
			_ = line.Close()
		}
	}
}

// receive reads one packet, and the socket that comes with it.
func receive(from *net.UnixConn) ([]byte, net.Conn, error) {
	packet, rights := make([]byte, maxPacket), make([]byte, syscall.CmsgSpace(4))
	n, size, _, _, err := from.ReadMsgUnix(packet, rights)
	if err != nil {
		return nil, nil, err
	}
	socket, err := receiveSocket(rights[:size])
	if err != nil {
		return packet[:n], nil, err
	}
	defer func() { _ = socket.Close() }()
	conn, err := net.FileConn(socket)
	return packet[:n], conn, err
}

func (c Command) answer(ctx context.Context, question supervisor.Question, subject string, line *net.UnixConn) {
	switch question {
	case supervisor.AskNames:
		c.serveStandIn(line)
	case supervisor.AskUnix:
		c.grantSocket(subject, line)
	case supervisor.AskService:
		if serve := c.Services[subject]; serve == nil {
			refuse(line, syscall.ECONNREFUSED)
		} else if inside := accept(line); inside != nil {
			defer func() { _ = inside.Close() }()
			defer context.AfterFunc(ctx, func() { _ = inside.Close() })()
			serve(inside)
		}
	case supervisor.AskTCP:
		to, err := netip.ParseAddrPort(subject)
		if err != nil || c.Network == nil {
			refuse(line, supervisor.Unlisted)
			return
		}
		serve, err := c.Network.Connect(ctx, to)
		if err != nil {
			refuse(line, errnoOf(err))
			return
		}
		serve(accept(line))
	}
}

// accept says yes, and returns the command's connection, or nil if it never comes.
func accept(line *net.UnixConn) net.Conn {
	_, _ = line.Write([]byte{0}) // if the supervisor has gone, so has the connection
	_, inside, _ := receive(line)
	_ = line.Close()
	return inside
}

func refuse(line *net.UnixConn, why syscall.Errno) { _, _ = line.Write([]byte{byte(why)}) }

// errnoOf returns what the command's connect fails with.
func errnoOf(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return supervisor.Unlisted
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return syscall.ETIMEDOUT
	}
	return syscall.EHOSTUNREACH
}

// grantSocket sends a reference to a unix socket's file, if its real path lies in the scope.
func (c Command) grantSocket(path string, line *net.UnixConn) {
	file, real, err := openSocket(path)
	if err != nil {
		refuse(line, supervisor.Unlisted)
		return
	}
	defer func() { _ = file.Close() }()
	granted := c.maySocket(real)
	if c.TriedSocket != nil {
		c.TriedSocket(real, granted)
	}
	if !granted {
		refuse(line, supervisor.Unlisted)
		return
	}
	_, _, _ = line.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(file.Fd())), nil)
}

// serveNames answers the queries that arrive at a network namespace's name server.
func (c Command) serveNames(server *net.UDPConn) {
	query := make([]byte, maxPacket)
	for c.Network != nil {
		n, from, err := server.ReadFromUDPAddrPort(query)
		if err != nil {
			return
		}
		if reply := c.Network.Answer(query[:n]); reply != nil {
			_, _ = server.WriteToUDPAddrPort(reply, from)
		}
	}
	_ = server.Close() // so that a lookup fails at once
}

// serveStandIn answers the queries on one of the sockets that take the place of UDP under Landlock.
func (c Command) serveStandIn(line *net.UnixConn) {
	query := make([]byte, maxPacket)
	for c.Network != nil {
		n, err := line.Read(query)
		if err != nil {
			return
		}
		if reply := c.Network.Answer(query[:n]); reply != nil {
			_, _ = line.Write(reply)
		}
	}
}

// maySocket reports whether the command may connect to the socket at a real path.
func (c Command) maySocket(path string) bool {
	holds := func(root string) bool { return fspath.Within(root, path) }
	return slices.ContainsFunc(c.Sockets, holds) &&
		(!slices.ContainsFunc(c.Hidden, holds) || slices.ContainsFunc(c.Own, holds))
}
