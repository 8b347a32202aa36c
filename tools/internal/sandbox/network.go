package sandbox

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// serve starts a task that serves a copy of one of the supervisor's sockets until ctx ends.
func (c Command) serve(ctx context.Context, tasks *sync.WaitGroup, message supervisor.Message, socket *os.File) error {
	if message == supervisor.NameServer || message == supervisor.Questions {
		conn, err := net.FileConn(socket)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if message == supervisor.NameServer {
			tasks.Go(func() { c.serveNames(conn.(*net.UDPConn)) })
		} else {
			tasks.Go(func() { c.answerQuestions(ctx, conn.(*net.UnixConn)) })
		}
		return nil
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	if message == supervisor.ProxyListener {
		tasks.Go(func() { serveProxy(ctx, listener, c.Proxy) })
	} else {
		tasks.Go(func() { forward(ctx, listener, c.Reached) })
	}
	return nil
}

// serveProxy serves the command's proxy until ctx ends, which also ends the
// context of every request.
func serveProxy(ctx context.Context, listener net.Listener, proxy http.Handler) {
	server := &http.Server{
		Handler:           proxy,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(limitedListener{listener, ctx, semaphore.NewWeighted(maxConnections)})
}

// A limitedListener has only so many connections open. Unlike netutil's, they keep the methods of TCP,
// with which a tunnel moves data inside the kernel and passes on a stream's end.
type limitedListener struct {
	net.Listener
	ctx   context.Context
	slots *semaphore.Weighted
}

func (l limitedListener) Accept() (net.Conn, error) {
	if err := l.slots.Acquire(l.ctx, 1); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { l.slots.Release(1) })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return limitedConn{conn.(*net.TCPConn), release}, nil
}

type limitedConn struct {
	*net.TCPConn
	release func()
}

func (c limitedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}

// maxConnections keeps one command from using up the worker's descriptors.
const maxConnections = 512

// forward joins each connection to the same port of the host's loopback.
func forward(ctx context.Context, listener net.Listener, reached func(port int)) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	port := listener.Addr().(*net.TCPAddr).Port
	var relays errgroup.Group
	relays.SetLimit(maxConnections)
	for {
		inside, err := listener.Accept()
		if err != nil {
			_ = relays.Wait()
			return
		}
		if reached != nil {
			reached(port)
		}
		relays.Go(func() error {
			relay(ctx, inside, strconv.Itoa(port))
			return nil
		})
	}
}

// relay joins one connection to a port of the host's loopback, over IPv4 or else IPv6.
func relay(ctx context.Context, inside net.Conn, port string) {
	defer func() { _ = inside.Close() }()
	var dialer net.Dialer
	outside, err := dialer.DialContext(ctx, "tcp", "127.0.0.1:"+port)
	if err != nil {
		if outside, err = dialer.DialContext(ctx, "tcp", "[::1]:"+port); err != nil {
			return
		}
	}
	defer func() { _ = outside.Close() }()
	// What the command sent just before it ended still has to arrive.
	defer context.AfterFunc(ctx, func() {
		_ = outside.SetReadDeadline(time.Now())
		_ = outside.SetWriteDeadline(time.Now().Add(drainWait))
		_ = inside.SetDeadline(time.Now().Add(drainWait))
	})()
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.(*net.TCPConn).CloseWrite()
	}
	var back sync.WaitGroup
	back.Go(func() { pour(inside, outside) })
	pour(outside, inside)
	back.Wait()
}
