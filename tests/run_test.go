package tests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// The README's first command, on a repository that has this one's examples.
func TestReadmeExample(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.example("repo-report.yaml")
	s.example("refused-push.yaml")
	s.sh("mkdir examples && mv *.yaml examples")
	s.write("store/a.go", "package store\n\nvar A int\n")
	s.sh("git init -q . && git add . && git commit -qm 'First commit' && git init -q --bare ws/origin && git remote add origin ws/origin")
	s.run(3, "run", "examples/refused-push.yaml").says("job layer", "default (strict)", "allowed tools: echo, time, shell",
		"- allow: shell(git push origin HEAD)")
	s.run(0, "run", "examples/repo-report.yaml").says("First commit")
	if report := s.read("report.md"); !strings.Contains(report, "First commit") || !strings.Contains(report, "3 store") {
		t.Errorf("report:\n%s", report)
	}
	if refs := s.sh("git -C ws/origin for-each-ref"); refs != "" {
		t.Errorf("the refused push happened: %s", refs)
	}
}

func TestJobAndWorkerMustBothAllow(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ job, worker, layer string }{
		{"write_file", "write_file", ""}, {"write_file", "read_file", "worker"}, {"read_file", "write_file", "job"}, {"read_file", "read_file", "worker"},
	} {
		s := newSite(t)
		s.write("policy.yaml", "approval: {write: [ws], tools: ["+tt.worker+"]}")
		s.write("r.yaml", "workspace: ws\napproval: {tools: ["+tt.job+"]}\nsteps: [{tool: write_file, with: {path: out, content: x}, retries: 2, may_fail: true}]")
		if tt.layer == "" {
			s.run(0, "run", "r.yaml", "--policy", "policy.yaml")
			s.wantFile("ws/out", "x")
			continue
		}
		s.run(3, "run", "r.yaml", "--policy", "policy.yaml")
		s.wantFile("ws/out", "")
		if denials := s.events(s.latest(), jobctx.CallDenied); len(denials) != 1 || string(denials[0].Layer) != tt.layer {
			t.Errorf("%+v: want one denial, never retried; got %+v", tt, denials)
		}
	}
}

func TestStepsPassDataAndBranch(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", `
workspace: ws
inputs: {who: nobody}
approval: {tools: [shell, write_file]}
steps:
  - {id: test, shell: 'echo "hello $INPUT_WHO"; exit 3', may_fail: true}
  - {id: cheer, if: test.succeeded, shell: touch cheered}
  - {if: test.failed, shell: 'printf %s "$SAID" > said', env: {SAID: "${{ steps.test.output }}"}}
  - {if: cheer.skipped, tool: write_file, with: {path: a/b/who, content: "${{ inputs.who }}"}}
  - {shell: 'echo try >> tries; [ "$(wc -l < tries)" = 3 ]', retries: 2, backoff: 10ms}
`)
	const who = "$(touch pwned) ${{ inputs.who }} \x1b]0;title\a"
	p := s.run(0, "run", "r.yaml", "--input", "who="+who).says("exit status 3", "cheer: shell skipped", "(attempt 3)")
	if strings.ContainsAny(p.text(), "\x1b\a") {
		t.Errorf("control characters reached the output: %q", p.text())
	}
	s.wantFile("ws/said", "hello "+who)
	s.wantFile("ws/a/b/who", who)
	s.wantFile("ws/cheered", "")
	s.wantFile("ws/pwned", "")
	s.wantFile("ws/tries", "try\ntry\ntry\n")
	s.run(2, "run", "r.yaml", "--input", "woh=x").says(`no input "woh"`, "who")
}

func TestEventsKeepTheirContract(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", "approval: {rules: [{allow: shell(false)}]}\nsteps: [{shell: 'false', may_fail: true}, {tool: list_dir, limit: {write: []}}]")
	want := [][]string{
		{"job_queued"}, {"job_start", "worker", "tools", "permissions", "scopes"}, {"call_start", "call", "tool"}, {"call_end", "call", "tool", "ok", "output"},
		{"call_denied", "call", "tool", "action", "layer", "rule", "requirement", "reason"}, {"job_end", "state", "reason"},
	}
	live := s.run(3, "run", "r.yaml", "--json")
	events := objects[map[string]json.RawMessage](live)
	if len(events) != len(want) {
		t.Fatal(live.text())
	}
	for i, e := range events {
		if string(e["type"]) != strconv.Quote(want[i][0]) || string(e["seq"]) != strconv.Itoa(i+1) || string(e["v"]) != "1" {
			t.Errorf("event %d: %s", i+1, e)
		}
		for _, field := range append(want[i][1:], "job", "time") {
			if e[field] == nil {
				t.Errorf("%s lacks %s", want[i][0], field)
			}
		}
	}
	id := s.latest()
	if stored := s.run(0, "logs", id[len(id)-6:], "--json"); stored.stdout.String() != live.stdout.String() {
		t.Errorf("logs differs from run:\n%s", stored.text())
	}
	job := query[map[string]json.RawMessage](s, "show", id[:14])[0]
	for _, field := range []string{"id", "routine", "state", "reason", "worker", "scheduled_at", "created_at", "approval"} {
		if job[field] == nil {
			t.Errorf("a job lacks %s", field)
		}
	}
}

// ticking is a step whose processes, one of which has left its session, write for as long as they live.
const ticking = `'setsid bash -c "while :; do echo >> ticks; sleep 0.02; done" & echo on > on; while :; do echo >> ticks; sleep 0.02; done'`

// awaitStillness waits until no process of a ticking step writes any more.
func (s *site) awaitStillness() {
	s.t.Helper()
	testkit.Await(s.t, "the processes to end", func() bool {
		before := s.read("ws/ticks")
		time.Sleep(500 * time.Millisecond)
		return before != "" && s.read("ws/ticks") == before
	})
}

func TestProcessTreeEnds(t *testing.T) {
	t.Parallel()
	for _, exec := range []string{"sandbox", "host"} {
		for _, how := range []string{"step timeout", "job timeout", "cancel", "interrupt", "kill"} {
			t.Run(exec+"/"+how, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				limits := map[string][2]string{"step timeout": {"1h", "2s"}, "job timeout": {"2s", "1h"}}[how]
				s.write("r.yaml", fmt.Sprintf("workspace: ws\ntimeout: %s\napproval: {tools: [shell], exec: %s}\nsteps: [{shell: %s, timeout: %s}, {shell: touch next}]",
					cmp.Or(limits[0], "none"), exec, ticking, cmp.Or(limits[1], "none")))
				p := s.start("run", "r.yaml")
				s.awaitFile("ws/on")
				switch how {
				case "cancel":
					s.run(0, "cancel", s.latest())
					p.exits(1).says("job cancelled")
				case "interrupt":
					p.signal(syscall.SIGINT)
					p.exits(1).says("job cancelled")
				case "kill":
					p.kill()
				default:
					p.exits(1).says("failed (timeout)")
				}
				s.awaitStillness()
				s.wantFile("ws/next", "")
			})
		}
	}
}

func TestOutputIsLiveAndCapped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: 'echo early$((1+1)); until [ -e go ]; do sleep 0.02; done; seq 100000'}]")
	p := s.start("run", "r.yaml")
	p.awaitText("| early2")
	s.write("ws/go", "")
	p.exits(0).says("| 54321\n")
	result := s.events(s.latest(), jobctx.CallEnd)[0].Output
	if len(result) > 50<<10 || !strings.HasPrefix(result, "early2\n") || !strings.HasSuffix(result, "100000\n") || !strings.Contains(result, "bytes cut") {
		t.Errorf("a result of %d bytes", len(result))
	}
}

func TestInvalidFileChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "description: first\nsteps: [{tool: time}]")
	s.write("other.yaml", "steps: [{tool: time}]")
	s.write("r.yaml", "description: second\napproval:\n  rules:\n    - denny: shell\nsteps: [{tool: time}]")
	for _, args := range [][]string{{"apply", "other.yaml", "r.yaml"}, {"run", "r.yaml"}, {"check", "r.yaml"}, {"explain", "r.yaml", "time"}} {
		s.run(2, args...).says("r.yaml:4", "denny", "did you mean", "deny")
	}
	if stored := query[resource.Routine](s, "routines"); len(stored) != 1 || stored[0].Description != "first" || len(s.jobs()) > 0 {
		t.Errorf("stored: %+v", stored)
	}
	s.run(2, "rnu").says("run")
	s.run(2, "jobs", "--state", "done").says("succeeded")
	s.run(1, "show", "zzzz").says("remit jobs")
	s.run(0, "delete", "r")
	s.run(1, "trigger", "r").says("remit apply")
}

func TestCheckAndExplain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", `
schedule: "@daily"
approval:
  tools: [http]
  network: [api.example.com]
  secrets: [TOKEN]
  rules:
    - deny: shell(git push --force*)
    - allow: shell(git *)
    - ask: shell(./deploy.sh *)
    - {deny: "shell(./deploy.sh production*)", reason: only people release}
steps:
  - {id: where, shell: git config remote.url}
  - {tool: http, with: {url: "${{ steps.where.output }}"}}
  - {shell: ./deploy.sh staging, secrets: [TOKEN]}
`)
	s.run(0, "check", "r.yaml").says("warning", "git push --force*", "runs at", "decided at run time", "asks by the job layer", "secrets: TOKEN", "network: api.example.com")
	s.write("policy.yaml", "approval: {tools: [http]}")
	s.run(3, "check", "r.yaml", "--policy", "policy.yaml").says("worker layer")
	for _, tt := range []struct{ tool, arg, want string }{
		{"shell", "git log | git stripspace", "allow job unless_auto_approved"},
		{"shell", "git log; ./deploy.sh production", "deny job unless_auto_approved only people release"},
		{"shell", "git log > /opt/x", "deny job unless_auto_approved /opt/x is outside"},
		{"shell", `{"command": "./deploy.sh x"}`, "ask job"},
		{"shell", "git log 'open", "deny worker"},
		{"http", "https://api.example.com/x", "allow job unless_auto_approved"},
		{"http", `{"url": "https://api.example.com", "method": "post"}`, "allow job always"},
		{"http", "https://other.example.com", "deny job"},
		{"write_file", "x", "deny job"},
		{"nonesuch", "x", "deny worker"},
	} {
		v := query[jobctx.Verdict](s, "explain", "r.yaml", tt.tool, tt.arg)[0]
		if got := fmt.Sprintf("%s %s %s %s", v.Action, v.Layer, v.Requirement, v.Reason); !strings.HasPrefix(got, tt.want) {
			t.Errorf("%s %s: %s, want %s", tt.tool, tt.arg, got, tt.want)
		}
	}
	if _, err := os.Stat(s.dataDir()); err == nil {
		t.Error("check or explain made a data folder")
	}
}

func TestRetryInheritsResultsAndContext(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", `
approval: {tools: [shell], write: [ws]}
steps:
  - {id: a, shell: 'echo a >> `+s.path("ws/log")+`; echo kept > scratch; echo said'}
  - {shell: 'echo b >> `+s.path("ws/log")+`; false', may_fail: true}
  - {shell: 'cd `+s.path("ws")+` && echo c >> log && test -e ready'}
  - {shell: 'echo "$A $(cat scratch)" > `+s.path("ws/out")+`', env: {A: "${{ steps.a.output }}"}}
`)
	s.run(1, "run", "r.yaml")
	first := s.latest()
	s.write("ws/ready", "")
	second := string(query[jobctx.Job](s, "retry", first)[0].ID)
	s.run(1, "retry", first).says("already retried", second)
	s.run(0, "continue", second).says("keeps its result")
	s.wantFile("ws/log", "a\nb\nc\nb\nc\n")
	s.wantFile("ws/out", "said kept\n")
	if s.job(first).State != jobctx.Failed {
		t.Error("the first job did not stay ended")
	}
}

func TestSeveralRunsAtOnceKeepToTheirOwnJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", "approval: {tools: [shell], secrets: [WHO]}\nsteps: [{shell: '[ \"$WHO\" = \"$INPUT_WHO\" ]', secrets: [WHO]}]")
	var runs []*process
	for i := range 5 {
		who := fmt.Sprint("runner-", i)
		runs = append(runs, s.with("REMIT_SECRET_WHO="+who).start("run", "r.yaml", "--input", "who="+who))
		if i == 2 {
			s.serve()
		}
	}
	for _, p := range runs {
		p.exits(0)
	}
}
