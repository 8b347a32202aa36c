package tests

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestJobKeepsTheContextThatItWasMadeWith(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.withRedis()
	const steps = "\nworkspace: ws\nsteps: [{tool: write_file, with: {path: allowed, content: x}}, {shell: echo > widened}]"
	s.apply("r", "approval: {tools: [write_file]}"+steps)
	p := s.serve("--slots", "0")
	id := s.trigger("r")
	p.kill()
	must(t, server.Wipe())
	s.apply("r", "approval: {tools: [write_file, shell]}"+steps)
	s.serve()
	s.awaitEnd(id, jobctx.Failed, jobctx.ReasonDenied)
	s.wantFile("ws/allowed", "x")
	s.wantFile("ws/widened", "")
	s.awaitEnd(s.trigger("r"), jobctx.Succeeded, "")
}

// blocking is a routine whose second step runs until the file "go" exists.
func blocking(retries int) string {
	return fmt.Sprintf(`
workspace: ws
approval: {tools: [shell]}
steps:
  - shell: echo first >> log
  - {shell: 'echo second >> log; echo on > on; until [ -e go ]; do sleep 0.02; done', retries: %d}
  - shell: echo third >> log
`, retries)
}

func TestKillWithinAStep(t *testing.T) {
	t.Parallel()
	for retries, want := range []string{"first\nsecond\n", "first\nsecond\nsecond\nthird\n"} {
		t.Run(fmt.Sprint(retries, " retries"), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.apply("r", blocking(retries))
			p, id := s.serve(), s.trigger("r")
			s.awaitFile("ws/on")
			p.kill()
			s.write("ws/go", "")
			s.serve()
			if retries == 0 {
				s.awaitEnd(id, jobctx.Failed, jobctx.ReasonInterrupted)
			} else {
				s.awaitEnd(id, jobctx.Succeeded, "")
			}
			s.wantFile("ws/log", want)
		})
	}
}

// The kill comes while a read is held up, which is where nothing with an effect is under way.
func TestKillBetweenSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var requests atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(web.Close)
	s.write("r.yaml", fmt.Sprintf(`
workspace: ws
approval: {tools: [shell, http], network: [%q]}
steps:
  - {id: a, shell: 'echo first >> log; echo $RANDOM$RANDOM | tee said'}
  - {tool: http, with: {url: %q}}
  - {shell: 'echo "$A" > heard; echo last >> log', env: {A: "${{ steps.a.output }}"}}
`, web.Listener.Addr(), web.URL))
	p := s.start("run", "r.yaml")
	testkit.Await(t, "the request", func() bool { return requests.Load() == 1 })
	p.kill()
	s.run(0, "continue", s.latest())
	s.wantFile("ws/log", "first\nlast\n")
	s.wantFile("ws/heard", s.read("ws/said"))
}

func TestTermLetsTheCallFinishAndHandsBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", blocking(0))
	p, id := s.serve(), s.trigger("r")
	s.awaitFile("ws/on")
	p.signal(syscall.SIGTERM)
	p.awaitText("stopping")
	s.write("ws/go", "")
	p.exits(0)
	s.wantFile("ws/log", "first\nsecond\n")
	s.run(0, "show", id).says("queued", "no live worker")
	s.run(0, "continue", id)
	s.wantFile("ws/log", "first\nsecond\nthird\n")
}

func TestTermEndsACallThatOutlastsTheGrace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", blocking(1))
	p, id := s.serve("--grace", "100ms"), s.trigger("r")
	s.awaitFile("ws/on")
	p.signal(syscall.SIGTERM)
	p.exits(0)
	s.write("ws/go", "")
	s.run(0, "continue", id).says("outcome is unknown", "attempt 2")
	s.wantFile("ws/log", "first\nsecond\nsecond\nthird\n")
}

func TestRunPolicyStaysWithTheJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("policy.yaml", "approval: {write: [ws], rules: [{allow: shell(echo *)}]}")
	s.write("r.yaml", "workspace: ws\napproval: {tools: [shell], rules: [{ask: shell(echo *)}]}\nsteps: [{shell: echo > asked}, {shell: touch more}]")
	s.run(4, "run", "r.yaml", "--policy", "policy.yaml", "--no-wait")
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(3, "continue", s.latest()).says("worker layer")
	s.wantFile("ws/asked", "\n")
	s.wantFile("ws/more", "")
}

// sql runs a statement on the site's SQLite database, behind Remit's back.
func (s *site) sql(statement string, args ...any) (value []byte) {
	s.t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(s.dataDir(), "remit.db")+"?_busy_timeout=20000")
	must(s.t, err)
	defer func() { must(s.t, db.Close()) }()
	if err := db.QueryRow(statement, args...).Scan(&value); !errors.Is(err, sql.ErrNoRows) {
		must(s.t, err)
	}
	return value
}

func TestJobWithoutAReadableContext(t *testing.T) {
	t.Parallel()
	const stored = `"approval":{"tools":["write_file"]},`
	for name, context := range map[string]string{
		"missing": "", "null": `"approval":null,`, "wrong type": `"approval":"write_file",`,
		"unknown key": `"approval":{"tools":["write_file"],"except":["x"]},`, "unknown autonomy": `"approval":{"tools":["write_file"],"autonomy":"free"},`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.apply("r", "workspace: ws\napproval: {tools: [write_file]}\nsteps: [{tool: echo, with: {text: still here}}, {tool: write_file, with: {path: out, content: x}}]")
			id := s.trigger("r")
			envelope := s.sql("SELECT envelope FROM jobs")
			if !bytes.Contains(envelope, []byte(stored)) {
				t.Fatalf("envelope: %s", envelope)
			}
			envelope = bytes.Replace(envelope, []byte(stored), []byte(context), 1)
			digest := sha256.Sum256(envelope)
			s.sql("UPDATE jobs SET envelope = ?, digest = ?", envelope, digest[:])
			if strings.HasPrefix(name, "unknown") {
				s.run(1, "continue", id).says("a newer Remit")
				s.run(0, "show", id).says("queued", "left to a newer worker")
			} else {
				s.run(3, "continue", id).says("| still here", "no approval context")
			}
			s.wantFile("ws/out", "")
		})
	}
}

func TestNewerDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "steps: [{tool: time}]")
	s.sql("INSERT INTO migrations VALUES (999)")
	s.run(1, "trigger", "r").says("format 999", "upgrade Remit")
	if n := string(s.sql("SELECT COUNT(*) FROM jobs")); n != "0" {
		t.Errorf("%s jobs were stored", n)
	}
}

func TestBackupOfALiveInstallationRestores(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(1, "backup", "copy.db").says("no database")
	s.run(1, "jobs", "--db", "host=db password=x").says("postgres://")
	s.pipe("kept-secret", 0, "secret", "set", "TOKEN")
	s.apply("r", "workspace: ws\napproval: {rules: [{ask: shell}], secrets: [TOKEN]}\nsteps: [{shell: 'echo $TOKEN > out', secrets: [TOKEN]}]")
	p, id := s.serve(), s.trigger("r")
	ask := s.awaitAsk()
	s.run(0, "backup", "copy.db")
	s.run(1, "backup", "copy.db").says("exists")
	p.kill()
	s.sh(`mv "$REMIT_DATA" old && mkdir "$REMIT_DATA" && cp old/key old/machine "$REMIT_DATA" && cp copy.db "$REMIT_DATA/remit.db"`)
	s.run(0, "approve", string(ask.ID))
	s.run(0, "continue", id)
	s.wantFile("ws/out", "kept-secret\n")
}
