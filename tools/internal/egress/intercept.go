package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A link is a command's connection, and the worker's to the server that it asked for.
type link struct {
	client, server net.Conn
	// hosts are the allowed ones that the command may mean. There are several where names share an address.
	hosts []string
	port  int
	// early is what has been read from the client and not yet passed on.
	early []byte
}

const tlsHandshake = 0x16

// requestLine knows a usual method by its start, since a long URL may not have arrived whole,
// and any other by its version.
var requestLine = regexp.MustCompile(`^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /|^[\w-]+ \S+ HTTP/1\.`)

// carry serves a link until it or ctx ends. HTTP for a host that a secret is bound to is read,
// and sent on request by request. Everything else passes untouched.
func (g Guard) carry(ctx context.Context, l link) {
	if slices.ContainsFunc(l.hosts, func(host string) bool { return g.Secrets.covers(host, l.port) }) {
		if len(l.early) == 0 {
			l.awaitFirstWords()
		}
		if requestLine.Match(l.early) {
			g.intercept(ctx, l, "http")
			return
		}
		if len(l.early) > 0 && l.early[0] == tlsHandshake {
			if l.chooseHost(); g.Secrets.covers(l.hosts[0], l.port) {
				g.intercept(ctx, l, "https")
				return
			}
		}
	}
	defer context.AfterFunc(ctx, func() {
		_ = l.server.SetReadDeadline(time.Now())
		_ = l.server.SetWriteDeadline(time.Now().Add(lastWords))
		_ = l.client.SetDeadline(time.Now().Add(lastWords))
	})()
	if _, err := io.Copy(l.server, bytes.NewReader(l.early)); err == nil {
		join(l.client, l.server)
	}
}

// awaitFirstWords waits until either side has spoken, since in some protocols, such as MySQL's, the server is first.
func (l *link) awaitFirstWords() {
	var greeting sync.WaitGroup
	greeting.Go(func() {
		_, _ = io.CopyN(l.client, l.server, 1) // whatever failed will fail again
		_ = l.client.SetReadDeadline(time.Now())
	})
	buffer := make([]byte, 4<<10)
	n, _ := l.client.Read(buffer)
	l.early = buffer[:n]
	_ = l.server.SetReadDeadline(time.Now())
	greeting.Wait()
	_ = l.client.SetReadDeadline(time.Time{})
	_ = l.server.SetReadDeadline(time.Time{})
}

// chooseHost keeps the one host that the client names in its TLS greeting. One that names none means an address.
func (l *link) chooseHost() {
	chosen := l.hosts[len(l.hosts)-1]
	if len(l.hosts) > 1 {
		var read bytes.Buffer
		tap := replay{l.client, io.MultiReader(bytes.NewReader(l.early), io.TeeReader(l.client, &read)), io.Discard}
		_ = tls.Server(tap, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if name := strings.ToLower(hello.ServerName); slices.Contains(l.hosts, name) {
				chosen = name
			}
			return nil, errors.New("only the name was wanted")
		}}).Handshake()
		l.early = append(l.early, read.Bytes()...)
	}
	l.hosts = []string{chosen}
}

// A replay is a connection with other streams in place of its own.
type replay struct {
	net.Conn
	from io.Reader
	to   io.Writer
}

func (r replay) Read(p []byte) (int, error)  { return r.from.Read(p) }
func (r replay) Write(p []byte) (int, error) { return r.to.Write(p) }

// intercept plays the server to the client. The real one is reached afresh, with its certificate verified.
func (g Guard) intercept(ctx context.Context, l link, scheme string) {
	_ = l.server.Close()
	listener := newSoleListener(replay{l.client, io.MultiReader(bytes.NewReader(l.early), l.client), l.client})
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    silent,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				_ = listener.Close()
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			req.URL.Scheme, req.URL.Host = scheme, req.Host
			if err := l.admits(req.URL); err != nil {
				g.Secrets.tell(err.Error())
				breakOff(w, req, deniedError{err})
				return
			}
			g.forward(w, req)
		}),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if scheme == "http" {
		_ = server.Serve(listener)
	} else if certificate, err := g.Secrets.Authority.issue(l.hosts[0]); err == nil {
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
		_ = server.ServeTLS(listener, "", "")
	}
}

// admits returns an error unless a request is for the host and port that the connection was made to.
func (l link) admits(target *url.URL) error {
	host, port, err := destination(target)
	if err != nil || port != l.port || !slices.Contains(l.hosts, host) || target.Opaque != "" {
		return fmt.Errorf("a request for the host %.80q was refused, because its connection is to %s",
			target.Host, net.JoinHostPort(l.hosts[0], strconv.Itoa(l.port)))
	}
	return nil
}

// A soleListener yields one connection, and then waits to be closed.
type soleListener struct {
	conns   chan net.Conn
	address net.Addr
	close   func()
}

func newSoleListener(conn net.Conn) soleListener {
	conns := make(chan net.Conn, 1)
	conns <- conn
	return soleListener{conns, conn.LocalAddr(), sync.OnceFunc(func() { close(conns) })}
}

func (l soleListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l soleListener) Addr() net.Addr { return l.address }

func (l soleListener) Close() error {
	l.close()
	return nil
}
