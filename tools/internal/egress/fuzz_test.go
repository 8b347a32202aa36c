package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/jobctx"
)

const (
	fuzzToken = "tok-4f9a17c2e8b35d60"
	// tokenHost is the one place to which the token may go unencrypted. Like the others, it is never dialled.
	tokenHost = "localhost:81"
)

var fuzzHosts = []string{"listed.test:80", "listed.test:443", "bound.test:80", "bound.test:443", tokenHost}

// An outside plays the worker's upstream proxy, and so sees where every request was meant to go.
type outside struct {
	tokens atomic.Int64
	mu     sync.Mutex
	faults []string
}

func (o *outside) fault(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.faults = append(o.faults, fmt.Sprintf(format, args...))
}

func (o *outside) takeFaults() (faults []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	faults, o.faults = o.faults, nil
	return faults
}

func (o *outside) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	host := strings.TrimSuffix(strings.ToLower(req.URL.Hostname()), ".")
	to := host + ":" + strings.TrimLeft(cmp.Or(req.URL.Port(), "80"), "0")
	if !slices.Contains(fuzzHosts, to) {
		o.fault("%s %s went to a host that is not listed", req.Method, req.RequestURI)
	}
	if req.Method == http.MethodConnect {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
		return
	}
	headers := fmt.Sprint(req.Header)
	for _, value := range req.Header.Values("Authorization") {
		credentials, _ := basic(value)
		headers += credentials
	}
	if strings.Contains(headers, fuzzToken) {
		o.tokens.Add(1)
		if to != tokenHost {
			o.fault("the token went to %s", req.RequestURI)
		}
		if strings.EqualFold(req.Method, "DELETE") || strings.HasPrefix(path.Clean("/"+req.URL.Path), "/admin") {
			o.fault("%s %s is denied, but got the token", req.Method, req.RequestURI)
		}
	}
	w.Header().Set("Echo", headers)
	_, _ = io.WriteString(w, headers)
}

// reachOnly leaves the package no way to look up a name, or to dial anything but one address.
func reachOnly(f *testing.F, address string) {
	errShut := errors.New("the test reaches only its own listener")
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, errShut }
	dialer := &net.Dialer{
		Timeout:  time.Minute,
		Resolver: &net.Resolver{PreferGo: true, Dial: refuse},
		Control: func(_, to string, _ syscall.RawConn) error {
			if to != address {
				return errShut
			}
			return nil
		},
	}
	pool := newPool(dialer)
	f.Cleanup(pool.CloseIdleConnections)
	setDuring(f, &anyDialer, dialer)
	setDuring(f, &publicDialer, dialer)
	setDuring(f, &privatePool, pool)
	setDuring(f, &publicPool, pool)
	setDuring(f, &net.DefaultResolver, dialer.Resolver)
}

func setDuring[T any](f *testing.F, variable *T, value T) {
	old := *variable
	*variable = value
	f.Cleanup(func() { *variable = old })
}

// converse sends bytes to a proxy through a pipe.
// It returns what came back by the end of the first reply that is no tunnel's.
func converse(proxy http.Handler, sent []byte, patience time.Duration) []byte {
	near, far := net.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	listener := newSoleListener(far)
	server := &http.Server{Handler: proxy, ErrorLog: silent}
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	serving.Go(func() { _ = server.Serve(listener) })
	serving.Go(func() { _, _ = near.Write(slices.Concat(sent, []byte("\r\n\r\n"))) })
	_ = near.SetDeadline(time.Now().Add(patience))
	var received bytes.Buffer
	replies := bufio.NewReader(io.TeeReader(near, &received))
	reply, err := http.ReadResponse(replies, nil)
	if err == nil && reply.Status == "200 Connection established" {
		reply, err = http.ReadResponse(replies, nil)
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, reply.Body)
	}
	cancel()
	_, _ = near.Close(), server.Close()
	serving.Wait()
	return received.Bytes()
}

// Whatever a command sends to its proxy, only listed hosts are reached, and a bound secret
// goes only to its host, only with a request that is allowed, and never back to the command.
func FuzzProxy(f *testing.F) {
	var world outside
	server := httptest.NewServer(&world)
	f.Cleanup(server.Close)
	reachOnly(f, server.Listener.Addr().String())
	rules := []jobctx.Layer{jobctx.NewLayer(jobctx.JobLayer, &jobctx.Context{Rules: []jobctx.Rule{
		{Action: jobctx.Allow, Tool: "http"},
		{Action: jobctx.Deny, Tool: "http", Pattern: "DELETE *"},
		{Action: jobctx.Deny, Tool: "http", Pattern: "* http://" + tokenHost + "/admin*"},
	}}, "/", time.Now())}
	authority, err := NewAuthority("test")
	if err != nil {
		f.Fatal(err)
	}
	proxy := Guard{
		Upstream: func(*url.URL) (*url.URL, error) { return url.Parse(server.URL) },
		Allow: func(host string, port int) Access {
			if slices.Contains(fuzzHosts, fmt.Sprint(host, ":", port)) {
				return Private
			}
			return Refused
		},
		Secrets: &Secrets{
			Bound: []binding.Secret{
				{Name: "T", Value: fuzzToken, Binding: binding.Binding{Hosts: []string{"bound.test", tokenHost}}},
			},
			Authority: authority,
			Judge: func(subject jobctx.Subject) error {
				call := jobctx.Call{Tool: "http", Subjects: []jobctx.Subject{subject}}
				if jobctx.Decide(rules, call).Action != jobctx.Allow {
					return errors.New("denied")
				}
				return nil
			},
		},
	}.Handler()

	rest := " HTTP/1.1\r\nHost: " + tokenHost + "\r\nAuthorization: Bearer " + binding.Placeholder("T") + "\r\n\r\n"
	tunnel := "CONNECT " + tokenHost + " HTTP/1.1\r\nHost: x\r\n\r\n"
	for _, allowed := range []string{"GET http://" + tokenHost + "/" + rest, tunnel + "GET /" + rest} {
		before := world.tokens.Load()
		if reply := converse(proxy, []byte(allowed), time.Minute); world.tokens.Load() == before {
			f.Fatalf("the token does not even go with %q: %s", allowed, reply)
		}
	}
	for _, line := range []string{
		"GET http://listed.test/", "GET http://LISTED.test.:080/a?b", "GET https://listed.test/",
		"GET http://other.test/", "GET http://listed.test@other.test/", "GET http://listed.test:81/",
		"GET http://[::1%25listed.test]/", "GET http:listed.test", "GET http://bound.test/", "GET /", "OPTIONS *",
		"CONNECT listed.test:443", "CONNECT other.test:443", "CONNECT /listed.test",
		"GET http://localhost:81/a", "delete http://localhost:81/a", "GET http://localhost:81/a/../admin",
		"GET http://localhost:81//%61dmin", tunnel + "POST /a", tunnel + "DELETE /a",
		tunnel + "GET /a/%2e%2e/admin", tunnel + "GET http://listed.test/",
		"GET http://ｌisted.test/", "GET http://listed。test/", "GET http://ｌocalhost:81/",
	} {
		f.Add([]byte(line + rest))
	}
	// A request that is not whole gets no reply, so the fuzzer gives up early. The seeds are whole. Giving up on one
	// would hide its faults, and leave its handler running while the dialers are put back.
	patience := 5 * time.Minute
	if flag.Lookup("test.fuzz").Value.String() != "" {
		patience = 250 * time.Millisecond
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		if bytes.Contains(sent, []byte(fuzzToken)) {
			return
		}
		if reply := converse(proxy, sent, patience); bytes.Contains(reply, []byte(fuzzToken)) {
			t.Errorf("the reply shows the token: %q", reply)
		}
		for _, fault := range world.takeFaults() {
			t.Error(fault)
		}
	})
}

// The spelling that rules see leads where the URL did, and is read back as itself.
func FuzzCanonicalise(f *testing.F) {
	for _, text := range []string{
		"https://API.Example.test.:443/a/../b/?q#f", "http://u:p@[::1]:81/%2e%2e/a%2Fb", "http://bücher.test/./",
		"http://a.test:080//a", "https://a.test../", "https://a.test。/",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := url.Parse(text)
		if err != nil || Canonicalise(u) != nil {
			return
		}
		host, port, err := destination(u)
		if err != nil {
			return // it is never sent
		}
		again, err := url.Parse(u.String())
		if err != nil || Canonicalise(again) != nil || again.String() != u.String() {
			t.Fatalf("%q is spelt %q, which is read back as %q, %v", text, u, again, err)
		}
		if u.Hostname() != host || Port(u) != port {
			t.Errorf("%q is judged as %q, but leads to %s port %d", text, u, host, port)
		}
		segments := strings.Split(again.Path, "/")
		if slices.Contains(segments, "..") || slices.Contains(segments, ".") {
			t.Errorf("%q keeps its dots: %q", text, u)
		}
	})
}

// Only a listed name gets an address, and that is a stand-in.
func FuzzAnswer(f *testing.F) {
	for _, name := range []string{"listed.test.", "LISTED.test.", "other.test.", "1.0.0.127.in-addr.arpa."} {
		question := dnsmessage.Question{
			Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET,
		}
		query, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		d := Direct{Lists: func(host string) bool { return host == "listed.test" }}
		packed := d.Answer(query)
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil {
			t.Fatalf("the reply cannot be read: %v", err)
		}
		for _, answer := range reply.Answers {
			address, _ := answer.Body.(*dnsmessage.AResource)
			listed := strings.EqualFold(answer.Header.Name.String(), "listed.test.")
			if !listed || address == nil || !standIns.Contains(netip.AddrFrom4(address.A)) {
				t.Errorf("the reply has %v", answer.GoString())
			}
		}
	})
}
