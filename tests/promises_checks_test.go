package tests

import (
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
)

func TestDoctorFailsWithAKeyThatOpensNoSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.pipe("a value of some length", 0, "secret", "set", "TOKEN")
	s.run(0, "doctor").says("it opens 1 stored secret")
	s.with("REMIT_KEY=quite another key, and long").run(1, "doctor").says("does not open 1 of 1 stored secret: TOKEN", "REMIT_KEY")
}

func TestARedisThatRefusesWritesIsNotReady(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, port, _ := strings.Cut(s.withRedis().Addr, ":")
	f := s.front()
	f.awaitOK("/readyz", "ok")
	s.sh("redis-cli -h 127.0.0.1 -p " + port + " config set min-replicas-to-write 1")
	f.call("GET /readyz", "").is(http.StatusServiceUnavailable, "Redis")
	s.run(1, "doctor").says("write to Redis")
}

func TestADatabaseThatTakesNoWritesIsNotReady(t *testing.T) {
	t.Parallel()
	f := newSite(t).front()
	f.awaitOK("/readyz", "ok")
	db, err := sql.Open("sqlite3", filepath.Join(f.dataDir(), "remit.db")+"?_txlock=immediate&_busy_timeout=60000")
	must(t, err)
	writer, err := db.BeginTx(context.WithoutCancel(t.Context()), nil)
	must(t, err)
	testkit.Await(t, "a failing probe", func() bool { return strings.Contains(f.call("GET /readyz", "").body, "takes no writes") })
	must(t, writer.Rollback())
	must(t, db.Close())
	f.awaitOK("/readyz", "ok")
}

// freezableRelay passes connections on to an address. While it is locked, it passes on nothing and hangs up on nobody.
func freezableRelay(t *testing.T, to string) (address string, frozen *sync.RWMutex) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	frozen = &sync.RWMutex{}
	pass := func(dst, src net.Conn) {
		defer func() { _ = dst.Close() }()
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			frozen.RLock()
			defer frozen.RUnlock()
			return dst.Write(p)
		}), src)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", to); err == nil {
				go pass(client, server)
				go pass(server, client)
			}
		}
	}()
	return listener.Addr().String(), frozen
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAFrozenPostgresHangsNoRequest(t *testing.T) {
	t.Parallel()
	url := testkit.Postgres(t)
	_, rest, _ := strings.Cut(url, "@")
	address, _, _ := strings.Cut(rest, "/")
	relay, frozen := freezableRelay(t, address)
	f := newSite(t).with("REMIT_DB=" + strings.Replace(url, address, relay, 1)).front()
	token := f.bearer("read")
	f.call("GET /api/v1/jobs", "", token).is(http.StatusOK)

	frozen.Lock()
	defer frozen.Unlock()
	f.call("GET /api/v1/jobs", "", token).is(http.StatusServiceUnavailable)
	f.call("GET /metrics", "", token).is(http.StatusServiceUnavailable)
	f.call("GET /metrics", "").is(http.StatusOK, "remit_database_up 0")
}

func TestCheckWarnsOfWhatCannotWork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("routines/r.yaml", `approval: {tools: [shell]}
steps:
  - {id: a, shell: pg_dump bad | gzip > f}
  - {shell: "true", if: a.failed, limit: {exec: host}}
`)
	s.write("routines/team/nested.yaml", quietRoutine)
	s.run(0, "check", "routines").says("a.failed never holds", "may_fail", "limit.exec", "even if pg_dump fails", "pipefail", "nested.yaml")
	s.serve("--routines", "routines").says("in a sub-folder", "nested.yaml")

	for _, text := range []string{
		"pg_dump bad | gzip # pipefail", "set -o pipefail; set +o pipefail; pg_dump bad | gzip",
		"pg_dump bad | gzip; set -o pipefail", "set -o pipefail; /bin/sh -c 'pg_dump bad | gzip'",
	} {
		s.write("pipe.yaml", "approval: {tools: [shell]}\nsteps:\n  - shell: |\n      "+text)
		s.run(0, "check", "pipe.yaml").says("even if pg_dump fails")
	}
	s.write("sound.yaml", `approval: {tools: [shell], exec: host}
steps:
  - {id: a, shell: 'set -o pipefail; pg_dump db | gzip > f', may_fail: true}
  - {shell: 'echo a | wc; if ps | grep x; then :; fi', if: a.failed, limit: {exec: host}}
`)
	if warnings := s.run(0, "check", "sound.yaml").stderr.String(); warnings != "" {
		t.Errorf("a sound routine gets warnings:\n%s", warnings)
	}
}

func TestASecretIsNotStoredWithoutTheServersEnvironment(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	service := s.with("REMIT_KEY=the service's own key")
	service.serve()
	s.pipe("a value of some length", 1, "secret", "set", "TOKEN").says("REMIT_KEY", "remit.service")
	if stored := query[struct{ Name string }](service, "secret", "list"); len(stored) > 0 {
		t.Fatalf("stored under another key: %v", stored)
	}
	s.run(0, "jobs").says("warning", "REMIT_KEY")
	service.pipe("a value of some length", 0, "secret", "set", "TOKEN")
}
