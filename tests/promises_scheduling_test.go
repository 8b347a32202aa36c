package tests

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// turnsRoutine logs each job's name, and fails if it meets another job of its kind. A job named NAME runs until NAME.go exists.
const turnsRoutine = `
workspace: ws
overlap: queue
inputs: {name: none}
approval: {tools: [shell], exec: host}
steps:
  - shell: |
      mkdir busy || { echo overlap >> log; exit 1; }
      echo $INPUT_NAME >> log
      until [ -e $INPUT_NAME.go ]; do sleep 0.05; done
      rmdir busy
      [ ! -e $INPUT_NAME.bad ]
`

func (s *site) awaitLog(want string) {
	s.t.Helper()
	testkit.Await(s.t, "the log "+want, func() bool { return len(s.read("ws/log")) >= len(want) })
	s.wantFile("ws/log", want)
}

func TestEveryWayOfMakingAJobTakesItsTurn(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.serve()
		s.apply("r", turnsRoutine)
		s.sh("cd ws && touch first.go first.bad third.go")
		first := s.trigger("r", "--input", "name=first")
		s.awaitEnd(first, jobctx.Failed, jobctx.ReasonToolError)
		second := s.trigger("r", "--input", "name=second")
		s.awaitLog("first\nsecond\n")

		s.sh("rm ws/first.bad")
		s.run(0, "retry", first).says("waits its turn after job " + second)
		run := s.start("run", "r.yaml", "--input", "name=third")
		run.awaitText("waits its turn")
		s.write("ws/second.go", "")
		run.exits(0)
		s.wantFile("ws/log", "first\nsecond\nfirst\nthird\n")
	})
}

func TestAPausedRoutinesBacklogWaits(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.serve()
		s.apply("r", turnsRoutine)
		s.sh("cd ws && touch backlog.go manual.go")
		s.trigger("r", "--input", "name=first")
		s.awaitLog("first\n")
		backlog := s.trigger("r", "--input", "name=backlog")
		s.run(0, "pause", "r")
		s.write("ws/first.go", "")
		s.awaitEnd(s.trigger("r", "--input", "name=manual"), jobctx.Succeeded, "")
		s.wantFile("ws/log", "first\nmanual\n")
		s.run(0, "show", backlog).says("its routine is paused")

		s.run(0, "resume", "r")
		s.awaitEnd(backlog, jobctx.Succeeded, "")
	})
}

// notified starts a server whose notices all end up in the transcript.
func (s *site) notified(args ...string) (*process, *transcript) {
	notices := &transcript{}
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = notices.Write(append(body, "\n---\n"...))
	}))
	s.t.Cleanup(target.Close)
	s.write("server.yaml", "targets: {hook: {url: 'generic+"+target.URL+"'}}")
	return s.serve(append(args, "--settings", "server.yaml")...), notices
}

func (s *site) awaitNotice(notices *transcript, text string) {
	s.t.Helper()
	testkit.Await(s.t, "a notice with "+text, func() bool { return strings.Contains(notices.String(), text) })
}

func TestJobsThatCannotStartNeedAPerson(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		server, notices := s.notified("--slots", "2")
		s.apply("gpu", "queue: gpu\n"+quietRoutine)
		s.apply("hung", "timeout: none\napproval: {tools: [shell], exec: host}\nsteps: [{shell: sleep 600}]")
		s.apply("starved", quietRoutine)
		s.trigger("gpu")
		hung := []string{s.trigger("hung"), s.trigger("hung")}
		testkit.Await(t, "full slots", func() bool { return len(s.jobs("--state", "running")) == 2 })
		starved := s.trigger("starved")

		for _, text := range []string{"none serves the queue", "have filled every slot"} {
			server.awaitText(text)
			s.awaitNotice(notices, text)
			s.run(0, "report").says("Needs a person", text)
		}
		for _, id := range hung {
			s.run(0, "cancel", id)
		}
		s.awaitEnd(starved, jobctx.Succeeded, "")
		if report := s.run(0, "report").text(); strings.Contains(report, "every slot") {
			t.Errorf("the stall is over, but:\n%s", report)
		}
	})
}

func TestRetryRunsAFailedMayFailStepAndWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", `workspace: ws
approval: {tools: [shell], exec: host}
steps:
  - {id: before, shell: echo before >> log}
  - {id: fetch, shell: 'echo fetch >> log; cat data', may_fail: true}
  - {id: fallback, shell: echo fallback >> log, if: fetch.failed}
  - {id: use, shell: 'echo use >> log; echo "$DATA"', env: {DATA: "${{ steps.fetch.output }}"}}
  - {id: next, shell: 'echo next >> log; echo "$DATA" > result', env: {DATA: "${{ steps.use.output }}"}}
  - {id: apart, shell: echo apart >> log}
  - shell: test -e data
`)
	s.run(1, "run", "r.yaml")
	s.sh("cd ws && rm log && echo fresh > data")
	s.run(0, "continue", string(query[jobctx.Job](s, "retry", s.latest())[0].ID))
	s.wantFile("ws/log", "fetch\nuse\nnext\n")
	s.wantFile("ws/result", "fresh\n")
}

func TestRecoveryIsOfTheSameInputs(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		_, notices := s.notified()
		s.apply("r", "workspace: ws\ninputs: {tenant: none}\napproval: {tools: [shell], exec: host}\nsteps: [{shell: test -e $INPUT_TENANT}]")
		s.write("ws/b", "")
		s.run(1, "trigger", "r", "--input", "tenant=a", "--wait")
		s.awaitNotice(notices, "tenant=a")
		s.run(0, "trigger", "r", "--input", "tenant=b", "--wait")
		s.run(1, "trigger", "r", "--input", "tenant=a", "--wait")
		s.run(1, "trigger", "r", "--input", "tenant=c", "--wait")
		s.awaitNotice(notices, "tenant=c")
		if text := notices.String(); strings.Count(text, "---") != 2 || strings.Contains(text, "succeeded") {
			t.Fatalf("want one notice for a and one for c:\n%s", text)
		}
		s.write("ws/a", "")
		s.run(0, "trigger", "r", "--input", "tenant=a", "--wait")
		s.awaitNotice(notices, "it succeeded after 2 failures in a row")
	})
}

func TestARunWhoseReaderLeavesRunsToItsEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", "workspace: ws\napproval: {tools: [shell], exec: host}\n"+
		"steps: [{shell: 'until [ -e gone ]; do sleep 0.05; done; seq 1 1000; sleep 0.5'}, {shell: sleep 0.5}, {shell: echo done > end}]")
	s.with("BINARY=" + binary).sh(`set -o pipefail; "$BINARY" run r.yaml | { head -n 1; exec <&-; touch ws/gone; }`)
	s.wantFile("ws/end", "done\n")
	s.awaitEnd(s.latest(), jobctx.Succeeded, "")
}
