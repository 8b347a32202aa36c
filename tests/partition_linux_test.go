package tests

import (
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// A cable carries TCP connections to a server, except while it is cut.
type cable struct {
	mu          sync.Mutex
	cut         bool
	connections []net.Conn
}

// newCable returns a cable to the server of a URL, and the URL that leads through it.
func newCable(t *testing.T, server string) (*cable, string) {
	address, err := url.Parse(server)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c, target := &cable{}, address.Host
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.carry(near, target)
		}
	}()
	address.Host = listener.Addr().String()
	return c, address.String()
}

func (c *cable) carry(near net.Conn, target string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		_ = near.Close()
		return
	}
	c.connections = append(c.connections, near, far)
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go pour(near, far)
	go pour(far, near)
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = cut
	for _, connection := range c.connections {
		_ = connection.Close()
	}
}

func TestAWorkerThatWasCutOffKillsItsCommandBeforeItRunsItAgain(t *testing.T) {
	t.Parallel()
	db := testkit.OwnPostgres(t)
	s := newSite(t).with("REMIT_DB=" + db.URL)
	s.withRedis()
	s.write("policy.yaml", openPolicy)
	s.apply("r", `
workspace: ws
approval: {tools: [shell]}
steps:
  - stop_grace: 1h
    shell: |
      if [ -e on ]; then echo second >> log; sleep 0.3; exit; fi
      trap '' TERM; echo on > on; while :; do echo first >> log; sleep 0.02; done`)
	s.serve("--slots", "0")
	link, through := newCable(t, db.URL)
	s.with("REMIT_DB="+through).daemon("worker", "--policy", "policy.yaml")
	id := s.trigger("r")
	s.awaitFile("ws/on")
	link.setCut(true)
	testkit.Await(t, "the lease to run out", func() bool { return s.job(id).State == jobctx.Queued })
	if s.working() == 0 {
		t.Fatal("the command did not outlast a short outage")
	}
	s.run(0, "cancel", id)
	s.run(0, "retry", id)
	link.setCut(false)
	s.awaitEnd(s.latest(), jobctx.Succeeded, "")
	if log := s.read("ws/log"); !strings.HasSuffix(log, "first\nsecond\n") || s.working() != 0 {
		t.Errorf("%d processes are left, and the log ends %q", s.working(), log[max(0, len(log)-60):])
	}
}
