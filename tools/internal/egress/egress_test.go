package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/jobctx"
)

func direct(*url.URL) (*url.URL, error) { return nil, nil }

// only allows one server, at one level of access.
func only(server *httptest.Server, access Access) Guard {
	return Guard{Upstream: direct, Allow: func(_ string, port int) Access {
		if port == server.Listener.Addr().(*net.TCPAddr).Port {
			return access
		}
		return Refused
	}}
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func counting(t *testing.T) (*httptest.Server, *atomic.Int32) {
	var requests atomic.Int32
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = fmt.Fprint(w, "reached ", r.Host, r.Header.Get("Proxy-Authorization"))
	})), &requests
}

func get(transport http.RoundTripper, target string) (string, error) {
	response, err := (&http.Client{Transport: transport}).Get(target)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// exchange sends raw text in two parts, and returns the whole reply.
func exchange(t *testing.T, server *httptest.Server, first, then string) string {
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, first)
	reader := bufio.NewReader(conn)
	status, _ := reader.ReadString('\n')
	_, _ = io.WriteString(conn, then)
	if strings.HasPrefix(first, "CONNECT") {
		_ = conn.(*net.TCPConn).CloseWrite()
	}
	rest, _ := io.ReadAll(reader)
	return status + string(rest)
}

func connect(server *httptest.Server) string {
	return "CONNECT " + server.Listener.Addr().String() + " HTTP/1.1\r\nHost: x\r\n\r\n"
}

func TestAddresses(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "203.0.113.9 100.128.0.1 172.32.0.1 2001:db8::1 ::ffff:203.0.113.9 64:ff9b::cb00:7109",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("isPublic(%s) is not %v", address, want)
			}
		}
	}
	for host, want := range map[string]bool{"localhost": true, "a.localhost": true, "2130706433": true, "0x7f.0x1": true, "127.1": true, "1.example": false} {
		if looksPrivate(host) != want {
			t.Errorf("looksPrivate(%s) is not %v", host, want)
		}
	}
}

func TestDestination(t *testing.T) {
	for target, want := range map[string]string{
		"https://API.Example.test./x": "api.example.test 443", "http://a.test@b.test": "b.test 80", "http://[::1]:81": "::1 81",
		"http://bücher.test": "xn--bcher-kva.test 80", "ftp://a.test": "", "http://a.test:0": "", "http://a.test:99999": "", "http://": "", "http://*.test": "",
	} {
		u, _ := url.Parse(target)
		if host, port, err := destination(u); (err != nil) != (want == "") || err == nil && fmt.Sprint(host, " ", port) != want {
			t.Errorf("%s: got %s %d, %v; want %q", target, host, port, err, want)
		}
	}
}

func TestEachRedirectIsChecked(t *testing.T) {
	other, requests := counting(t)
	listed := serve(t, http.RedirectHandler(other.URL, http.StatusFound))
	var told *RefusedError
	guard := only(listed, Private)
	guard.Refused = func(refusal *RefusedError) { told = refusal }
	_, err := get(guard.Transport(), listed.URL)
	if refusal, ok := errors.AsType[*RefusedError](err); !ok || refusal != told || refusal.Entry() != other.Listener.Addr().String() {
		t.Errorf("got %v, and was told %v", err, told)
	}
	if _, err := get(Guard{}.Transport(), other.URL); err == nil || requests.Load() != 0 {
		t.Errorf("the unlisted server had %d requests; the zero Guard gave %v", requests.Load(), err)
	}
}

func TestPublicAccessNeverDialsLoopback(t *testing.T) {
	server, requests := counting(t)
	if _, err := get(only(server, Private).Transport(), server.URL); err != nil { // leaves an idle connection
		t.Fatal(err)
	}
	_, err := get(only(server, Public).Transport(), server.URL)
	if refusal, ok := errors.AsType[*RefusedError](err); !ok || !refusal.Private {
		t.Errorf("got %v", err)
	}
	// These skip the check of the name, as a name that resolves to loopback does.
	r := route{host: "localhost", port: server.Listener.Addr().(*net.TCPAddr).Port, access: Public}
	_, dialErr := r.dial(t.Context())
	_, poolErr := get(publicPool, server.URL)
	if !errors.Is(dialErr, errPrivate) || !errors.Is(poolErr, errPrivate) || requests.Load() != 1 {
		t.Errorf("got %v and %v, after %d requests", dialErr, poolErr, requests.Load())
	}
}

func TestProxy(t *testing.T) {
	listed, _ := counting(t)
	other, requests := counting(t)
	proxy := serve(t, only(listed, Private).Handler())
	const inner = "GET / HTTP/1.0\r\n\r\n"
	for _, tt := range []struct{ first, then, want string }{
		{"GET " + listed.URL + " HTTP/1.0\r\nHost: other.test\r\n\r\n", "", "reached 127.0.0.1"},
		{connect(listed), inner, "reached"},
		{connect(listed) + inner, "", "reached"},
		{"GET " + other.URL + " HTTP/1.0\r\n\r\n", "", "403 Forbidden"},
		{connect(other), "", fmt.Sprintf("add %q to network", other.Listener.Addr())},
		{inner, "", "400 Bad Request"},
	} {
		if got := exchange(t, proxy, tt.first, tt.then); !strings.Contains(got, tt.want) {
			t.Errorf("%q: got %q, want %q", tt.first, got, tt.want)
		}
	}
	if requests.Load() != 0 {
		t.Error("the unlisted server was reached")
	}
}

func TestUpstreamProxy(t *testing.T) {
	server, requests := counting(t)
	var authorised atomic.Int32
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "Basic bWU6cHc=" {
			authorised.Add(1)
		}
		only(server, Private).Handler().ServeHTTP(w, r)
	}))
	guard := only(server, Private)
	guard.Upstream = func(*url.URL) (*url.URL, error) {
		return url.Parse("http://me:pw@" + upstream.Listener.Addr().String())
	}
	body, err := get(guard.Transport(), server.URL)
	tunnelled := exchange(t, serve(t, guard.Handler()), connect(server), "GET / HTTP/1.0\r\n\r\n")
	if err != nil || authorised.Load() != 2 || requests.Load() != 2 || !strings.Contains(tunnelled, "reached") || strings.Contains(body+tunnelled, "Basic") {
		t.Errorf("%d of 2 went through the upstream: %q, %q, %v", authorised.Load(), body, tunnelled, err)
	}

	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	req.Host = upstream.Listener.Addr().String()
	if _, err := guard.Transport().RoundTrip(req); err == nil || authorised.Load() != 2 {
		t.Errorf("a Host header led the upstream elsewhere: %v", err)
	}
}

func TestTunnelEndsWithItsContext(t *testing.T) {
	server, _ := counting(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		only(server, Private).Handler().ServeHTTP(w, r.WithContext(ctx))
	}))
	conn, err := net.Dial("tcp", proxy.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, connect(server))
	status, _ := bufio.NewReader(conn).ReadString('\n')
	cancel()
	if _, err := io.ReadAll(conn); err != nil || !strings.Contains(status, "200") {
		t.Errorf("after %q the tunnel stayed open: %v", status, err)
	}
}

func TestEveryMethodToABoundHostIsJudged(t *testing.T) {
	server, requests := counting(t)
	guard := only(server, Private)
	guard.Secrets = &Secrets{
		Bound: []binding.Secret{{Name: "T", Value: "tok-4f9a17c2", Binding: binding.Binding{Hosts: []string{"127.0.0.1"}}}},
		Judge: func(jobctx.Subject) error { return errors.New("denied") },
	}
	proxy := serve(t, guard.Handler())
	for _, start := range []string{"DELETE /", "delete /", "MKCOL /a", "DELETE " + server.URL + "/"} {
		request := fmt.Sprintf("%s HTTP/1.0\r\nHost: %s\r\n\r\n", start, server.Listener.Addr())
		if got := exchange(t, proxy, connect(server)+request, ""); requests.Load() != 0 {
			t.Fatalf("%s reached the host: %q", start, got)
		}
	}
}
