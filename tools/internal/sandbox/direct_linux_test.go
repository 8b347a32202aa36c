package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestDirectConnections(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.needs("curl", "python3", "getent")
		listed, _ := serve(f.T, "tcp", "127.0.0.9:0")
		other, otherCount := serve(f.T, "tcp", "127.0.0.9:0")
		port := listed.(*net.TCPAddr).Port
		direct := f.allow(port)
		f.succeeds("curl -sS --noproxy '*' "+listed.String(), "reached")
		f.succeeds(python(fmt.Sprintf(`s = socket(AF_INET6); s.connect(("::ffff:127.0.0.9", %d))
s.send(b"GET / HTTP/1.0\r\n\r\n"); print(s.makefile().read())`, port)), "reached")
		f.succeeds("getent ahosts db.test", "198.19.192.1 ")
		f.fails("curl -sS --noproxy '*' "+other.String(), "getent ahosts other.test", "true >/dev/tcp/db.test/1")
		if otherCount.Load() != 0 {
			f.Error("a listener that is not listed was reached")
		}
		var missed []string
		for _, miss := range direct.Misses() {
			missed = append(missed, miss.Hosts[len(miss.Hosts)-1]+":"+strconv.Itoa(miss.Port))
		}
		for _, want := range []string{other.String(), "other.test:0", "db.test:1"} {
			if !slices.Contains(missed, want) {
				f.Errorf("the misses %v lack %s", missed, want)
			}
		}
	})
}

// A slowNetwork takes a second to connect, and then greets on port 1 and refuses on any other.
type slowNetwork struct{}

func (slowNetwork) Answer([]byte) []byte { return nil }

func (slowNetwork) Connect(_ context.Context, to netip.AddrPort) (func(net.Conn), error) {
	time.Sleep(900 * time.Millisecond)
	if to.Port() != 1 {
		return nil, syscall.ECONNREFUSED
	}
	return func(inside net.Conn) {
		if inside != nil {
			_, _ = io.WriteString(inside, "hello")
			_ = inside.Close()
		}
	}, nil
}

func TestASlowConnectionKeepsItsTrueOutcome(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.Parallel()
		f.needs("python3")
		f.allow(9)
		f.Network = slowNetwork{}
		f.succeeds(python(`print(create_connection(("127.0.0.9", 1), 20).recv(5))`), "hello")
		f.succeeds(python(`print("errno", socket().connect_ex(("127.0.0.9", 2)))`), "errno 111")
	})
}

func TestWhatWasSentJustBeforeTheEndArrives(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		listener, err := net.Listen("tcp", "127.0.0.9:0")
		must(f.T, err)
		defer func() { _ = listener.Close() }()
		received := make(chan int64)
		go func() {
			conn, _ := listener.Accept()
			n, _ := io.Copy(io.Discard, conn)
			received <- n
		}()
		port := listener.Addr().(*net.TCPAddr).Port
		f.allow(port)
		f.succeeds(fmt.Sprintf("head -c 20000000 /dev/zero >/dev/tcp/127.0.0.9/%d", port), "")
		if n := <-received; n != 20000000 {
			f.Errorf("%d bytes arrived", n)
		}
	})
}

func TestOnlyListedSocketsAreReached(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.needs("curl")
		f.put("folder/file", "hunter2")
		f.put("folder/data/file", "")
		serve(f.T, "unix", f.root+"/outside/listed")
		serve(f.T, "unix", f.root+"/folder/any")
		_, other := serve(f.T, "unix", f.root+"/outside/other")
		_, hidden := serve(f.T, "unix", f.root+"/folder/data/own")
		must(f.T, os.Symlink(f.root+"/outside/other", f.root+"/folder/link"))
		f.Sockets, f.Hidden = []string{f.root + "/outside/listed", f.root + "/folder"}, []string{f.root + "/folder/data"}
		var tried sync.Map
		f.TriedSocket = func(path string, granted bool) { tried.Store(path, granted) }
		const curl = "curl -sS http://x/ --unix-socket "
		f.succeeds("test -S $ROOT/outside/listed; "+curl+"$ROOT/outside/listed", "reached")
		f.succeeds(curl+"../folder/any", "reached")
		f.fails(curl+"$ROOT/outside/other", curl+"$ROOT/folder/link", curl+"$ROOT/folder/data/own", "cat $ROOT/folder/file")
		if granted, _ := tried.Load(f.root + "/outside/other"); granted != false || other.Load()+hidden.Load() != 0 {
			f.Errorf("granted: %v; connections: %d and %d", granted, other.Load(), hidden.Load())
		}
	})
}

func TestAKitHoldsFilesAndServices(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.needs("python3")
		var kit string
		f.Kit = func(dir string, _ []string) ([]File, []string) {
			kit = dir
			return []File{
				{Name: "bin/greet", Mode: 0o500, Data: []byte("#!/bin/sh\necho greetings")}, {Name: "line", Mode: os.ModeSocket},
			}, []string{"KIT=" + dir}
		}
		f.Services = map[string]func(net.Conn){"line": func(conn net.Conn) { _, _ = io.WriteString(conn, "served") }}
		f.succeeds("$KIT/bin/greet", "greetings")
		f.succeeds(python(`import os; s = socket(AF_UNIX); s.connect(os.environ["KIT"] + "/line"); print(s.recv(9))`), "served")
		if _, err := os.Stat(kit); err == nil {
			f.Errorf("%s is left behind", kit)
		}
	})
}
