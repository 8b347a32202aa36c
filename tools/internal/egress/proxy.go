package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/net/proxy"
)

// Handler returns a forward proxy for plain requests and CONNECT. A refusal is
// a 403 that says why. A tunnel ends with its request's context.
func (g Guard) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.Method == http.MethodConnect:
			g.tunnel(w, req)
		case req.URL.IsAbs():
			g.forward(w, req)
		default:
			http.Error(w, "remit: this is a proxy, so a request needs an absolute URL", http.StatusBadRequest)
		}
	})
}

func statusOf(err error) int {
	_, denied := errors.AsType[deniedError](err)
	if _, refused := errors.AsType[*RefusedError](err); refused || denied {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

// fail answers a CONNECT that got no tunnel.
func fail(w http.ResponseWriter, err error) {
	http.Error(w, "remit: "+err.Error(), statusOf(err))
}

// breakOff answers a request that its host did not, and ends the handler. The reply says why, and stops one
// byte short: curl without --fail takes any whole reply for the host's, saves it, and exits with 0.
func breakOff(w http.ResponseWriter, req *http.Request, err error) {
	text := "remit: " + err.Error() + "\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(statusOf(err))
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
	if req.ProtoMajor > 1 { // HTTP/1 ends a short reply by itself, and lets the client finish reading it
		panic(http.ErrAbortHandler)
	}
}

func (g Guard) tunnel(w http.ResponseWriter, req *http.Request) {
	ctx := req.Context()
	r, err := g.route(ctx, &url.URL{Scheme: "https", Host: req.URL.Host})
	if err != nil {
		fail(w, err)
		return
	}
	server, err := r.dial(ctx)
	if err != nil {
		fail(w, g.explain(r, err))
		return
	}
	defer func() { _ = server.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		fail(w, err)
		return
	}
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	// Reading the end of the stream through buffered would cancel ctx, and
	// cut off the reply to a client that has only finished sending.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	g.carry(ctx, link{client, server, []string{r.host}, r.port, early})
}

// join copies both ways between two connections, until both streams have ended.
// A read deadline on the server ends its stream alone, so that the client's last words still arrive.
func join(client, server net.Conn) {
	var up sync.WaitGroup
	up.Go(func() {
		_, err := io.Copy(server, client)
		passOn(server, err)
	})
	if _, err := io.Copy(client, server); !errors.Is(err, os.ErrDeadlineExceeded) {
		passOn(client, err)
	}
	up.Wait()
}

// passOn ends a stream as its source ended, so that one which broke off does not seem whole.
func passOn(to net.Conn, failure error) {
	if half, ok := to.(interface{ CloseWrite() error }); ok && failure == nil {
		_ = half.CloseWrite()
		return
	}
	if tcp, ok := to.(*net.TCPConn); ok && !errors.Is(failure, syscall.EPIPE) {
		_ = tcp.SetLinger(0)
	}
	_ = to.Close()
}

func (r route) dial(ctx context.Context) (net.Conn, error) {
	switch {
	case r.upstream == nil && r.access == Private:
		return anyDialer.DialContext(ctx, "tcp", r.address())
	case r.upstream == nil:
		return publicDialer.DialContext(ctx, "tcp", r.address())
	case r.upstream.Scheme == "http" || r.upstream.Scheme == "https":
		return r.dialUpstream(ctx)
	}
	socks, err := proxy.FromURL(r.upstream, anyDialer)
	dialer, ok := socks.(proxy.ContextDialer)
	if err != nil || !ok {
		return nil, fmt.Errorf("the worker's upstream proxy has the scheme %q; use http, https or socks5",
			r.upstream.Scheme)
	}
	return dialer.DialContext(ctx, "tcp", r.address())
}

// dialUpstream opens a tunnel through the worker's own HTTP proxy.
func (r route) dialUpstream(ctx context.Context) (net.Conn, error) {
	dial, port := anyDialer.DialContext, "80"
	if r.upstream.Scheme == "https" {
		dial, port = (&tls.Dialer{NetDialer: anyDialer}).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(r.upstream.Hostname(), cmp.Or(r.upstream.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("reach the worker's upstream proxy: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, anyDialer.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	req := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: r.address()}, Host: r.address(), Header: http.Header{},
	}
	if user := r.upstream.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization",
			"Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	var response *http.Response
	if err = req.Write(conn); err == nil {
		response, err = http.ReadResponse(bufio.NewReader(byteAtATime{conn}), req)
	}
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %s", response.Status)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("connect to %s through the worker's upstream proxy: %w", r.address(), err)
	}
	return conn, nil
}

// byteAtATime keeps a buffered reader from taking the start of the tunnel
// along with the header before it.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
