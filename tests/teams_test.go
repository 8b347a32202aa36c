package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

// as makes a token, and returns the site of somebody who has only that and the server's address.
func (f *front) as(name string, flags ...string) *site {
	f.t.Helper()
	token := query[client.Token](f.site, append([]string{"token", "create", name}, flags...)...)[0].Token
	return f.with("REMIT_SERVER="+f.url, "REMIT_TOKEN="+token, "REMIT_DATA="+f.path("no data"), "REMIT_DB=", "REMIT_REDIS=")
}

// oneLine checks that a command said what is wrong in one line.
func (p *process) oneLine(texts ...string) {
	p.t.Helper()
	if p.says(texts...); strings.Count(p.text(), "\n") != 1 {
		p.t.Errorf("%v says more than one line:\n%s", p.cmd.Args[1:], p.text())
	}
}

func TestARemoteCommandSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	f := newSite(t).front()
	ann := f.as("ann", "--scope", "write")
	nobody, err := testkit.FreeAddr()
	must(t, err)
	ann.run(1, "jobs", "--server", "http://"+nobody).oneLine("cannot reach the server", "remit serve")
	ann.run(2, "jobs", "--server", "http://remit.invalid").oneLine("plain HTTP only to loopback", "https://")
	ann.with("REMIT_TOKEN=remit_wrong").run(1, "jobs").oneLine("unknown, revoked or expired", "remit token create")
	ann.with("REMIT_TOKEN=").run(1, "jobs").oneLine("REMIT_TOKEN")
	ann.run(1, "jobs").oneLine("the scope read")
	for _, local := range [][]string{{"run", "r.yaml"}, {"serve"}, {"backup", "b"}, {"secret", "rotate"}} {
		ann.run(2, local...).oneLine("cannot act on a server")
	}

	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"status":404,"detail":"there is no such route; /api/v1/openapi.json lists them"}`, http.StatusNotFound)
	}))
	defer old.Close()
	ann.run(1, "audit", "--server", old.URL).oneLine("older version", "upgrade")

	ann.with("REMIT_TOKEN=remit_a\nb").run(2, "jobs").oneLine("line break", "remit token create")
	ann.run(1, "jobs", "--server", f.url+"/api/v1").oneLine("the scope read")
	ann.run(1, "jobs", "--server", strings.Replace(f.url, "http", "https", 1)).oneLine("give the server a certificate")
	brief := f.as("brief", "--scope", "read", "--expires", "1s")
	testkit.Await(t, "the token to expire", func() bool { return brief.start("jobs").wait() != 0 })
	brief.run(1, "jobs").oneLine("expired", "remit token create")

	signIn := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<h1>Sign in</h1>") })
	proxy, untrusted := httptest.NewServer(signIn), httptest.NewTLSServer(signIn)
	defer proxy.Close()
	defer untrusted.Close()
	ann.run(1, "token", "revoke", "ann", "--server", proxy.URL).oneLine("does not answer as a Remit server")
	ann.run(1, "jobs", "--server", untrusted.URL).oneLine("unknown authority", "SSL_CERT_FILE")

	// A token that can only write can do what that scope promises.
	f.apply("r", "queue: nobody\n"+quietRoutine)
	ann.run(0, "cancel", ann.trigger("r"))
	ann.pipe("{}\n", 0, "trigger", "r", "--batch", "-")
	ann.run(1, "trigger", "r", "--wait").says("queued 1 job, but cannot wait", "the scope read", f.latest())
}

func TestFollowersOutlastARestart(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			f := s.front()
			s.apply("r", askRoutine)
			ann := f.as("ann", "--scope", "read,write,approve")
			waiter := ann.start("trigger", "r", "--wait")
			ask := s.awaitAsk()
			follower := ann.start("logs", "-f", string(ask.Job))
			follower.awaitText("waits for a person")

			f.server.signal(signal)
			f.server.wait()
			s.daemon("serve", "--listen", strings.TrimPrefix(f.url, "http://"))
			ann.run(0, "approve", string(ask.ID))
			waiter.exits(0).says("succeeded")
			if text := follower.exits(0).says("job succeeded").text(); strings.Count(text, "waits for a person") != 1 {
				t.Errorf("the log is not printed once:\n%s", text)
			}
		})
	}
}

func TestCheckOnAServerUsesItsPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("policy.yaml", "approval: {tools: [shell], rules: [{deny: shell(rm *)}]}")
	s.write("r.yaml", "approval: {tools: [shell]}\nsteps: [{shell: rm x}]")
	ann := s.front("--policy", "policy.yaml").as("ann", "--scope", "read")
	s.run(0, "check", "r.yaml")
	ann.run(3, "check", "r.yaml").says("denied by the worker layer")
	ann.run(0, "explain", "r.yaml", "shell", "rm y").says("denied by the worker layer")
}

func TestATeamSeesOnlyItsOwnRoutines(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		f := s.front()
		s.apply("red.own", quietRoutine)
		s.apply("blue.secret", askRoutine)
		theirs := s.trigger("blue.secret")
		ask := string(s.awaitAsk().ID)
		red := f.as("red", "--scope", "admin", "--routine", "red.*")
		red.run(0, "trigger", "red.own", "--wait")

		for _, line := range []string{"routines", "jobs", "approvals", "report", "audit", "jobs --routine blue.secret"} {
			if text := red.run(0, strings.Fields(line)...).text(); strings.Contains(text, "blue") {
				t.Errorf("%s shows the other team:\n%s", line, text)
			}
		}
		for verb, id := range map[string]string{"show": theirs, "logs": theirs[12:], "cancel": theirs, "approve": ask[12:], "deny": ask} {
			red.run(1, verb, id).says("has the id")
		}
		red.run(1, "trigger", "blue.secret").says("there is no routine")
		red.run(1, "apply", "blue.secret.yaml").says("is limited to the routines red.*")
		red.run(1, "token", "create", "wider", "--scope", "admin").says("is limited")
		s.wantFile("ws/approved", "")

		token := "Authorization: Bearer " + strings.TrimPrefix(red.env[len(red.env)-4], "REMIT_TOKEN=")
		f.awaitOK("/metrics", `routine="red.own"`, token).lacks("blue").is(http.StatusOK, `remit_jobs{state="waiting"} 0`)
		browser := f.signInWith("--name", "red", "--routine", "red.*")
		for _, page := range []string{"/", "/routines", "/jobs", "/audit"} {
			browser.call("GET "+page, "").is(http.StatusOK).lacks("blue")
		}
		for _, page := range []string{"/jobs/" + theirs, "/jobs/" + theirs + "/log", "/asks/" + ask, "/routines/blue.secret"} {
			browser.call("GET "+page, "").is(http.StatusNotFound)
		}
	})
}

func TestATeamSeesOnlyItsOwnAgents(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Say("blue's plans"), model.Say("red's plans"))
	for _, name := range []string{"blue", "red"} {
		s.write(name+".yaml", "model: openai/m\n"+shellAgent)
		s.run(0, "run", name+".yaml")
	}
	red := s.front().as("red", "--scope", "read", "--routine", "red")
	for _, line := range []string{"report", "report --json"} {
		if text := red.run(0, strings.Fields(line)...).says("red's plans").text(); strings.Contains(text, "blue") {
			t.Errorf("%s shows the other team:\n%s", line, text)
		}
	}
}

func TestDoctorOnAServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	f := s.front()
	admin := f.as("admin", "--scope", "admin")
	admin.run(0, "doctor").says("ok  server: "+f.url, "ok  storage", "ok  key", "ok  workers: 1 live worker")
	admin.run(2, "doctor", "--policy", "p.yaml").oneLine("--server=")
	f.as("ann", "--scope", "read").run(1, "doctor").oneLine("the scope admin")
	if s.exists("no data") {
		t.Error("it made a local data folder")
	}
}

func TestTheAuditRecordNamesWhoDidWhat(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		f := s.front()
		s.apply("r", "queue: nobody\n"+quietRoutine)
		ann, bob := f.as("ann", "--scope", "read,write"), f.as("bob", "--scope", "read,write")
		id := ann.trigger("r")
		bob.run(0, "cancel", id)
		ann.run(0, "retry", id)
		bob.run(1, "delete", "r")
		s.run(0, "show", id).says("token ann", "cancelled  by token bob", "retried    by token ann")

		var got []string
		for _, e := range query[client.AuditEntry](s, "audit", "--by", "bob") {
			got = append(got, fmt.Sprint(e.By, " ", e.Action, " ", e.Target, " ", e.Allowed))
		}
		if want := "token bob delete r false; token bob cancel " + id + " true"; strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
		s.run(0, "audit", "--routine", "r", "--refused").says("token bob", "delete")
		f.signIn("admin").call("GET /audit?refused=on", "").is(http.StatusOK, "token bob", "delete").lacks("token ann")

		for i := range 50 {
			f.call("GET /api/v1/jobs", "", fmt.Sprint("Authorization: Bearer remit_", i)).is(http.StatusUnauthorized)
			f.call("POST /login", fmt.Sprint("code=", i)).is(http.StatusUnauthorized)
		}
		if strangers := query[client.AuditEntry](s, "audit", "--by", "a stranger"); len(strangers) != 2 {
			t.Errorf("100 bad credentials of two kinds left %d entries", len(strangers))
		}
	})
}

func TestAChangeThatCannotBeRecordedIsNotMade(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine)
	s.sql("CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'no room'); END")
	s.run(1, "pause", "r").says("no room")
	s.run(1, "trigger", "r").says("no room")
	s.run(1, "token", "create", "ci", "--scope", "read").says("no room")
	if s.routine("r").Paused != "" || len(s.jobs()) > 0 || len(query[client.Credential](s, "token", "list")) > 0 {
		t.Error("a change was made without its entry")
	}
}

const twoPersonRoutine = `workspace: ws
approval:
  rules: [{ask: shell(touch *)}]
  approvers: {names: [ann, bob, cy, UALLOWED], count: 2, not_requester: true}
steps: [{shell: touch approved}]
`

func TestAnAskWithApprovers(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.slackServer()
		f := s.front("--settings", "server.yaml")
		s.apply("r", twoPersonRoutine)
		ann, bob := f.as("ann", "--scope", "admin"), f.as("bob", "--scope", "admin")
		cy, eve := f.as("cy", "--scope", "admin"), f.as("eve", "--scope", "admin")
		id := ann.trigger("r")
		ask := string(s.awaitAsk().ID)

		s.with("SUDO_USER=token cy").run(1, "approve", ask).says("local command line")
		ann.run(1, "approve", ask).says("asked for this job")
		eve.run(1, "approve", ask).says("not among")
		eve.run(1, "deny", ask).says("not among")
		bob.run(1, "approve", ask, "--always").says("no standing grant")
		bob.run(0, "approve", ask).says("1 more approval, from cy or UALLOWED")
		bob.run(1, "approve", ask).says("already approved")
		f.signInWith("--name", "bob").submit("/asks/"+ask, "answer", "approve").is(http.StatusConflict, "already approved")
		s.run(0, "approvals").says("approved by token bob", "from cy or UALLOWED")
		if s.job(id).State != jobctx.Waiting || s.exists("ws/approved") {
			t.Fatal("one person's approval let the call run")
		}
		press := fmt.Sprintf(`{"type": "block_actions", "user": {"id": "UALLOWED"},
			"container": {"channel_id": "C1", "message_ts": "1.2"},
			"actions": [{"type": "button", "block_id": "b", "action_id": "approve", "value": %q}]}`, ask)
		slackRequest(f, "/slack/actions", url.Values{"payload": {press}}, slackSecret, time.Now()).is(http.StatusOK)
		s.awaitEnd(id, jobctx.Succeeded, "")
		s.run(0, "logs", id).says("approved by token bob and slack UALLOWED")

		// One denial is final, and whoever asked for a job has asked for its retry too.
		s.sh("rm ws/approved")
		id = ann.trigger("r")
		ask = string(s.awaitAsk().ID)
		bob.run(0, "approve", ask)
		cy.run(0, "deny", ask)
		s.awaitEnd(id, jobctx.Failed, jobctx.ReasonApprovalDenied)
		eve.run(0, "retry", id)
		ann.run(1, "approve", string(s.awaitAsk().ID)).says("asked for this job")
		s.wantFile("ws/approved", "")

		s.run(0, "learn", "r").says("approvers:", "count: 2", "not_requester: true")
		s.write("bad.yaml", "approval: {approvers: {names: [ann, ann], count: 2}}\n"+quietRoutine)
		s.run(2, "check", "bad.yaml").oneLine("bad.yaml:1", "count is 2", "add a name")
	})
}

func TestAForegroundJobSaysHowApproversAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", twoPersonRoutine)
	s.run(4, "run", "r.yaml", "--no-wait").says("its approvers answer", "--server URL")
	s.wantFile("ws/approved", "")
}

func TestReplay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	host := strings.TrimPrefix(site.URL, "http://")
	routine := func(approval, limit string) {
		s.write("r.yaml", "workspace: ws\napproval: "+approval+"\nsteps:\n  - {shell: echo ran >> log}\n"+
			"  - {shell: 'curl -s --noproxy \"\" "+site.URL+"', limit: {"+limit+"}}\n")
	}
	changes := func(status int, args ...string) string {
		var lines []string
		for _, c := range objects[client.ReplayedCall](s.run(status, append([]string{"replay", "--json"}, args...)...)) {
			lines = append(lines, fmt.Sprint(c.Call, " ", c.Was, " ", c.Now))
		}
		return strings.Join(lines, ", ")
	}
	open := "{tools: [shell], network: ['" + host + "']"
	routine(open+"}", "")
	s.run(1, "replay", "r.yaml").says("no job")
	s.run(0, "run", "r.yaml")
	for _, c := range []struct {
		approval, limit string
		status          int
		want            string
	}{
		{open + "}", "", 0, ""},
		{open + ", rules: [{ask: shell(curl *)}]}", "", 0, "2 allow ask"},
		{open + ", rules: [{deny: shell(echo *)}]}", "", 3, "1 allow deny"},
		{"{tools: [shell]}", "", 3, "2 allow deny"},
		{open + "}", "rules: [{deny: shell}]", 3, "2 allow deny"},
	} {
		routine(c.approval, c.limit)
		if got := changes(c.status, "r.yaml"); got != c.want {
			t.Errorf("%s, limit %s: got %q, want %q", c.approval, c.limit, got, c.want)
		}
	}
	s.write("policy.yaml", `approval: {tools: [shell], write: ["*"], network: ["*"], rules: [{deny: shell(curl *)}]}`)
	if got := changes(3, "--policy", "policy.yaml"); got != "2 allow deny" {
		t.Errorf("under the policy alone: %q", got)
	}
	s.front().as("ann", "--scope", "read").run(3, "replay", "--policy", "policy.yaml").says("was allow, now deny", "worker layer")
	s.wantFile("ws/log", "ran\n")
}

func TestRotatingTheKey(t *testing.T) {
	const next = "a new key that is long enough"
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.pipe("a value for the fixture", 0, "secret", "set", "TOKEN")
		s.apply("kept", keptRoutine)
		waiting := s.trigger("kept")
		s.run(4, "continue", waiting, "--no-wait")
		key := filepath.Join(s.dataDir(), "key")
		old, err := os.ReadFile(key)
		must(t, err)

		s.pipe("short", 2, "secret", "rotate").says("at least 16")
		s.with("REMIT_KEY=the wrong key, of some length").pipe(next, 1, "secret", "rotate").says("nothing was changed", "TOKEN")
		server := s.serve()
		server.awaitText("worker started")
		s.pipe(next, 1, "secret", "rotate").says("stop every")
		server.signal(syscall.SIGTERM)
		server.exits(0)

		// A crash before the commit leaves the new key aside, and one after it leaves the old key in its place.
		must(t, os.WriteFile(key+".next", []byte(next), 0o600))
		s.run(0, "doctor")
		queued := s.trigger("kept")
		s.pipe(next+"\n", 0, "secret", "rotate")
		must(t, os.Rename(key, key+".next"))
		must(t, os.WriteFile(key, old, 0o600))

		s.with("REMIT_KEY="+string(old)).run(1, "doctor").says("does not open")
		s.with("REMIT_KEY="+next).run(0, "doctor")
		for _, id := range []string{waiting, queued, s.trigger("kept")} {
			s.run(4, "continue", id, "--no-wait")
			s.run(0, "approve", string(s.awaitAsk().ID))
			s.run(0, "continue", id)
		}
	})
}

func TestEachCallerHasARate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("server.yaml", "rate_limit: 1")
	f := s.front("--settings", "server.yaml")
	hasty, other := s.bearer("read"), s.bearer("read,write")
	var refused httpAnswer
	testkit.Await(t, "a refusal", func() bool {
		refused = f.call("GET /api/v1/jobs", "", hasty)
		return refused.status != http.StatusOK
	})
	if refused.is(http.StatusTooManyRequests, "rate_limit").header.Get("Retry-After") != "1" {
		t.Errorf("headers: %v", refused.header)
	}
	f.call("GET /api/v1/jobs", "", other).is(http.StatusOK)
	s.with("REMIT_SERVER="+f.url, "REMIT_TOKEN="+strings.TrimPrefix(hasty, "Authorization: Bearer ")).run(0, "jobs") // it waits
}

func TestAProgramElsewhereNeedsOnlyTheClient(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	checkout, err := filepath.Abs("..")
	must(t, err)
	s.with("CHECKOUT=" + checkout).sh(`mkdir program && cd program && cp "$CHECKOUT"/examples/client/main.go "$CHECKOUT"/go.sum .
		sed 's|^module .*|module example.com/program|' "$CHECKOUT"/go.mod > go.mod
		go mod edit -require github.com/remit-run/remit@v0.0.0 -replace "github.com/remit-run/remit=$CHECKOUT"
		CGO_ENABLED=0 GOPROXY=off go build -o ../answer .
		! go list -deps . | grep -E 'gorm|pgx|sqlite|asynq' || exit 1`)
	s.apply("r", askRoutine)
	if out := s.front().as("ci", "--scope", "read,write,approve").sh("echo y | ./answer r"); !strings.Contains(out, "succeeded") {
		t.Errorf("it printed:\n%s", out)
	}
	if !s.exists("ws/approved") {
		t.Error("the approved call did not run")
	}
}
