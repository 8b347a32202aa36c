package sandbox

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/tools/internal/egress"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// serve counts connections to a web server of the test's own.
func serve(t testing.TB, network, address string) (net.Addr, *atomic.Int32) {
	listener, err := net.Listen(network, address)
	must(t, err)
	var connections atomic.Int32
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "reached") }),
		ConnState: func(net.Conn, http.ConnState) { connections.Add(1) },
	}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr(), &connections
}

// allow lists one port of loopback, and gives the name db.test an address.
func (f *fixture) allow(listed int) *egress.Direct {
	f.Loopback = []int{listed}
	direct := &egress.Direct{Lists: func(host string) bool { return host == "db.test" }, Guard: egress.Guard{
		Allow: func(host string, port int) egress.Access {
			if (host == "127.0.0.1" || host == "127.0.0.9") && port == listed {
				return egress.Private
			}
			return egress.Refused
		},
		Upstream: func(*url.URL) (*url.URL, error) { return nil, nil },
	}}
	f.Proxy, f.Network = direct.Guard.Handler(), direct
	return direct
}

func python(code string) string { return "python3 -c 'from socket import *\n" + code + "'" }

func TestOnlyListedListenersAreReached(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.needs("curl", "python3")
		listed, listedCount := serve(f.T, "tcp", "127.0.0.1:0")
		other, otherCount := serve(f.T, "tcp", "127.0.0.1:0")
		f.Env = append(f.Env, "LISTED="+listed.String(), "OTHER="+other.String())
		f.fails("curl -sS $LISTED")
		if listedCount.Load() != 0 {
			f.Error("a command without a network reached a listener")
		}

		f.allow(listed.(*net.TCPAddr).Port)
		f.succeeds("curl -sS $LISTED", "reached")
		f.succeeds("curl -sS --noproxy '' $LISTED", "reached")
		f.succeeds("curl -sS --noproxy '' --proxytunnel $LISTED", "reached")
		f.succeeds("! curl -sS --noproxy '' $OTHER", `add "`+other.String()+`" to network`)
		port := other.(*net.TCPAddr).Port
		f.fails("curl -sS $OTHER", "curl -sS --noproxy '' --proxytunnel $OTHER",
			python(fmt.Sprintf(`socket(AF_INET6).connect(("::ffff:127.0.0.1", %d))`, port)),
			python(fmt.Sprintf(`socket().sendto(b"x", MSG_FASTOPEN, ("127.0.0.1", %d))`, port)))
		if otherCount.Load() != 0 {
			f.Error("a listener that is not listed was reached")
		}
	})
}

func TestOwnServersAreReached(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.needs("python3")
		f.succeeds(python(`
for family, address in (AF_INET, ("127.0.0.1", 0)), (AF_UNIX, "own.sock"):
    server = socket(family); server.bind(address); server.listen()
    client = socket(family); client.connect(server.getsockname()); client.send(b"own")
    print(server.accept()[0].recv(3).decode(), end="")`), "ownown")
	})
}

func TestUnixSocketsAndUDPAreClosed(t *testing.T) {
	eachMechanism(t, func(f *fixture) {
		f.needs("python3")
		paths := []string{f.root + "/outside/sock", "@" + f.root}
		if f.Mechanism == Landlock || f.maxABI == 0 && supervisor.ABI() >= supervisor.SocketABI {
			paths = append(paths, f.work+"/sock")
		}
		for _, path := range paths {
			_, connections := serve(f.T, "unix", path)
			f.fails(python(`socket(AF_UNIX).connect("` + path + `".replace("@", "\0"))`))
			if connections.Load() != 0 {
				f.Errorf("%s was reached", path)
			}
		}
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(f.T, err)
		defer func() { _ = udp.Close() }()
		f.allow(udp.LocalAddr().(*net.UDPAddr).Port)
		f.shell(python(fmt.Sprintf(`socket(type=SOCK_DGRAM).sendto(b"x", ("127.0.0.1", %d))`, udp.LocalAddr().(*net.UDPAddr).Port)))
		f.shell(fmt.Sprintf("echo x > /dev/udp/127.0.0.1/%d", udp.LocalAddr().(*net.UDPAddr).Port))
		must(f.T, udp.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
		if n, _ := udp.Read(make([]byte, 8)); n > 0 {
			f.Error("a datagram got out")
		}
	})
}
