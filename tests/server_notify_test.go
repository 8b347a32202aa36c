package tests

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// An endpoint takes notifications. Until it is up it drops every connection, but holds its port, so that no other test gets it.
type endpoint struct {
	t       *testing.T
	addr    string
	working atomic.Bool
	got     transcript
}

func newEndpoint(t *testing.T) *endpoint {
	e := &endpoint{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !e.working.Load() {
			panic(http.ErrAbortHandler)
		}
		_, _ = fmt.Fprintf(&e.got, "%s %s\n", r.URL.Path, body)
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(server.Close)
	e.addr = server.Listener.Addr().String()
	return e
}

func (e *endpoint) up() *endpoint {
	e.working.Store(true)
	return e
}

func (e *endpoint) url(path string) string { return "generic+http://" + e.addr + "/" + path }

func (e *endpoint) await(text string) {
	e.t.Helper()
	testkit.Await(e.t, "a notification with "+text, func() bool { return strings.Contains(e.got.String(), text) })
}

func (e *endpoint) wantCount(text string, want int) {
	e.t.Helper()
	if got := strings.Count(e.got.String(), text); got != want {
		e.t.Errorf("%q arrived %d times, want %d:\n%s", text, got, want, e.got.String())
	}
}

const flakyRoutine = "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: test -e fixed}]\n"

func TestNotificationOutlastsARestartOfBoth(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		phone := newEndpoint(t)
		s.write("server.yaml", "targets: {phone: {url_env: PHONE}}")
		s = s.with("PHONE=" + phone.url("private-topic"))
		s.apply("r", askRoutine)
		s.apply("answered", askRoutine)
		f := s.front("--settings", "server.yaml")
		answered := s.trigger("answered")
		s.run(0, "approve", string(s.awaitAsk().ID))
		s.awaitEnd(answered, jobctx.Succeeded, "") // if a restart interrupted it, its failure would be notified
		s.trigger("r")
		ask := s.awaitAsk()
		f.server.awaitText("it stays in the outbox")
		f.server.signal(syscall.SIGTERM)
		if f.server.exits(0); strings.Contains(f.server.text(), "private-topic") {
			t.Errorf("the log shows the target's URL:\n%s", f.server.text())
		}
		s.serve().kill() // a server without targets leaves it all alone

		phone.up()
		f = s.front("--settings", "server.yaml")
		phone.await(f.url + "/asks/" + string(ask.ID))
		phone.wantCount("command: touch approved", 1)
		phone.wantCount("Routine: answered", 0)
	})
}

func TestNotificationsGoWhereRoutinesSay(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		e := newEndpoint(t).up()
		silent, err := net.Listen("tcp", "127.0.0.1:0") // it takes connections, and never answers
		must(t, err)
		t.Cleanup(func() { must(t, silent.Close()) })
		s.apply("old", flakyRoutine)
		s.apply("flaky", flakyRoutine+"pause_after: 3")
		s.apply("muted", flakyRoutine+"notify: {targets: []}")
		s.apply("picky", quietRoutine+"notify: {targets: [pager], events: [success]}")
		s.serve()
		s.run(1, "trigger", "old", "--wait")

		// Two servers share one target, and a third has others.
		s.write("a.yaml", fmt.Sprintf("targets: {all: {url: %q}, dead: {url: 'generic+http://%s'}}", e.url("all"), silent.Addr()))
		s.write("b.yaml", fmt.Sprintf("targets: {pager: {url: 'ntfy://%s/pager?scheme=http', opt_in: true}}", e.addr))
		for _, file := range []string{"a.yaml", "a.yaml", "b.yaml"} {
			s.serve("--settings", file, "--slots", "0")
		}
		s.run(1, "trigger", "muted", "--wait")
		for range 4 {
			s.run(1, "trigger", "flaky", "--wait")
		}
		s.write("ws/fixed", "")
		s.run(0, "trigger", "flaky", "--wait")
		s.run(0, "trigger", "picky", "--wait")
		e.await("/pager Remit: a job succeeded")
		st := s.records()
		testkit.Await(t, "all but the dead target's outbox to empty", func() bool {
			boxes, err := st.Outboxes(t.Context())
			return err == nil && len(boxes) == 1 && boxes[0].Target == "dead" && boxes[0].Waiting == 3
		})
		for text, count := range map[string]int{
			"/all Remit: a job failed": 1, "/all Remit: a routine was paused": 1, "/all Remit: a routine recovered": 1,
			"/all ": 3, "/pager ": 1, "Routine: old": 0, "Routine: muted": 0,
		} {
			e.wantCount(text, count)
		}
	})
}

func TestMissedSlotsAreNotified(t *testing.T) {
	t.Parallel()
	s, e := newSite(t), newEndpoint(t).up()
	s.write("server.yaml", fmt.Sprintf("targets: {all: {url: %q}}", e.url("all")))
	s.apply("tick", quietRoutine+"schedule: '@every 1s'\ncatchup: last")
	st := s.records()
	testkit.Await(t, "slots to pass", func() bool {
		r, err := st.Routine(t.Context(), "tick")
		return err == nil && st.Now().Sub(r.NextSlot).Seconds() > 3
	})
	s.serve("--settings", "server.yaml")
	e.await("a slot was missed\nRoutine: tick")
	if len(s.jobs("--state", string(jobctx.Skipped))) == 0 {
		t.Error("no slot is recorded as missed")
	}
}

func TestSettingsFaultsNameTheirPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for text, says := range map[string]string{
		"target: {}": "server.yaml:1: target: unknown key \"target\"; did you mean targets?",
		"targets: {a: {url_env: NOT_SET_AT_ALL}}":                                    "NOT_SET_AT_ALL is not set",
		"targets: {a: {opt_in: true}}":                                               "give either url or url_env",
		"targets: {a: {url: 'nope://hunter2@x'}}":                                    "targets.a: it is not the URL of a known service",
		"public_url: https://example.com/?a":                                         "public_url",
		"tls: {cert: none.pem, key: none.pem}":                                       "none.pem",
		"slack: {token: a, signing_secret: hunter2, channel: C1, owner: '@someone'}": "member id",
	} {
		s.write("server.yaml", text)
		if p := s.run(2, "serve", "--listen", "127.0.0.1:0", "--settings", "server.yaml").says(says); strings.Contains(p.text(), "hunter2") {
			t.Errorf("the message shows a credential: %s", p.text())
		}
	}
}

func TestNoJobChangesTheSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const settings = "public_url: https://example.invalid\n"
	s.write("ws/server.yaml", settings)
	s.apply("r", "workspace: ws\napproval: {tools: [write_file]}\nsteps: [{tool: write_file, with: {path: server.yaml, content: changed}}]")
	s.serve("--settings", "ws/server.yaml")
	s.awaitEnd(s.trigger("r"), jobctx.Failed, jobctx.ReasonDenied)
	s.wantFile("ws/server.yaml", settings)
}
