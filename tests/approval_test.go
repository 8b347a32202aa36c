package tests

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

const asking = `
workspace: ws
inputs: {to: staging}
approval:
  rules: [{allow: shell(echo *)}, {ask: shell(./deploy.sh *)}]
steps:
  - shell: echo before >> log
  - shell: echo about to && ./deploy.sh "$INPUT_TO"
`

func newAskingSite(t *testing.T) *site {
	s := newSite(t)
	s.write("ws/deploy.sh", "#!/bin/sh\necho deployed $1 >> log\n")
	s.apply("r", asking)
	return s
}

func TestAskSurvivesKillAndWipe(t *testing.T) {
	t.Parallel()
	s := newAskingSite(t)
	server := s.withRedis()
	p, id := s.serve(), s.trigger("r")
	ask := string(s.awaitAsk().ID)
	s.run(0, "approvals").says(`echo about to && ./deploy.sh "$INPUT_TO"`, `asks for   ./deploy.sh "$INPUT_TO"`, "job layer", "ask: shell(./deploy.sh *)", "to=staging")
	p.kill()
	must(t, server.Wipe())
	server.Stop()
	s.wantFile("ws/log", "before\n")
	s.run(0, "approve", ask[len(ask)-5:])
	s.run(1, "deny", ask).says("already approved by")
	must(t, server.Start())
	s.serve()
	s.awaitEnd(id, jobctx.Succeeded, "")
	s.wantFile("ws/log", "before\ndeployed staging\n")
	if a := query[jobctx.Approval](s, "approvals", ask)[0]; a.DecidedBy == "" || a.DecidedAt.IsZero() {
		t.Errorf("the record lacks who or when: %+v", a)
	}
}

func TestDenyEndsAWaitingRun(t *testing.T) {
	t.Parallel()
	s := newAskingSite(t)
	p := s.start("run", "r.yaml")
	ask := string(s.awaitAsk().ID)
	p.awaitText("remit approve " + ask)
	s.run(0, "deny", ask, "--note", "not today")
	p.exits(3).says("approval_denied", "not today")
	s.wantFile("ws/log", "before\n")
	s.run(0, "retry", s.latest())
	s.run(4, "continue", s.latest(), "--no-wait")
	s.wantFile("ws/log", "before\n")
}

func TestPromptAtATerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("script"); err != nil || runtime.GOOS != "linux" {
		t.Skip("util-linux's script is not installed")
	}
	s := newAskingSite(t)
	cmd := s.with("TERM=xterm", "NO_COLOR=").command("script", "-qec", binary+" run r.yaml", "/dev/null")
	keys, err := cmd.StdinPipe()
	must(t, err)
	p := s.launch(cmd)
	p.awaitText("Approve?")
	s.wantFile("ws/log", "before\n")
	_, err = io.WriteString(keys, "what\ny\n")
	must(t, err)
	p.exits(0).says("\x1b[32m")
	s.wantFile("ws/log", "before\ndeployed staging\n")
}

func TestApprovalIsBoundToTheRepository(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ change, want string }{
		"commit":       {"echo 2 > file && git commit -qam 'Something else'", "Something else"},
		"edit":         {"echo 2 > file", "uncommitted changes to file"},
		"staging":      {"git add notes", "uncommitted changes to notes"},
		"hidden edit":  {"git update-index --assume-unchanged file && echo 2 > file", "overlook"},
		"config":       {"git config core.fsmonitor 'touch ../ran-outside'", "config"},
		"hook":         {"printf '#!/bin/sh\\n' > .git/hooks/pre-push && chmod +x .git/hooks/pre-push", "hooks"},
		"named branch": {"git branch -f release $(git commit-tree -m other HEAD^{tree})", "refs/heads/release"},
		"untracked":    {"echo x > untracked && touch file", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.sh("git init -q --bare origin && cd ws && git init -q && git remote add origin ../origin && echo 1 | tee file notes && git add . && git commit -qm Tested && git branch release && echo 2 > notes")
			s.write("r.yaml", `
workspace: ws
approval: {write: [origin], rules: [{allow: shell(grep *)}, {ask: shell(git push *)}]}
steps: [{shell: grep 1 file}, {shell: git push origin HEAD release}]`)
			s.run(4, "run", "r.yaml", "--no-wait")
			first := s.awaitAsk()
			s.sh("cd ws && " + tt.change)
			s.run(0, "approve", string(first.ID))
			if tt.want != "" {
				s.run(4, "continue", string(first.Job), "--no-wait")
				if refs := s.sh("git -C origin for-each-ref"); refs != "" {
					t.Fatalf("pushed: %s", refs)
				}
				second := s.awaitAsk()
				if !strings.Contains(strings.Join(second.Changed, "\n"), tt.want) || second.ID == first.ID {
					t.Fatalf("the new ask says %q, want %q", second.Changed, tt.want)
				}
				s.run(0, "approve", string(second.ID))
			}
			s.run(0, "continue", string(first.Job), "--no-wait")
			s.wantFile("ran-outside", "")
			if s.sh("git -C origin for-each-ref") == "" {
				t.Error("nothing was pushed")
			}
		})
	}
}

func TestApprovalIsBoundToNamedFilesAndCoversRetries(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/job.sh", "echo old >> log")
	s.write("r.yaml", "workspace: ws\napproval: {autonomy: supervised}\nsteps: [{shell: sh job.sh, retries: 1, backoff: 10ms}]")
	s.run(4, "run", "r.yaml", "--no-wait")
	s.write("ws/job.sh", `echo new >> log; [ $(wc -l < log) = 2 ]`)
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(4, "continue", s.latest(), "--no-wait").says("changed: the file job.sh")
	s.wantFile("ws/log", "")
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(0, "continue", s.latest(), "--no-wait")
	s.wantFile("ws/log", "new\nnew\n")
}

func TestApprovalIsBoundHoweverTheFileIsNamed(t *testing.T) {
	t.Parallel()
	for _, command := range []string{". ./job", "$SHELL job", "awk -fjob /dev/null", "sh ~/job", "cat < job", "cd .. && cat ws/j*"} {
		s := newSite(t)
		s = s.with("HOME=" + s.path("ws"))
		s.write("ws/job", "# old")
		s.write("r.yaml", "workspace: ws\napproval: {autonomy: supervised, exec: host}\nsteps: [{shell: '"+command+"'}]")
		s.run(4, "run", "r.yaml", "--no-wait")
		s.write("ws/job", "# new")
		s.run(0, "approve", string(s.awaitAsk().ID))
		s.run(4, "continue", s.latest(), "--no-wait").says("changed: the file job")
	}
}

func TestAskShowsADiffAndNoControlCharacters(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/f", "keep\nold\n")
	s.write("r.yaml", `
workspace: ws
approval: {autonomy: supervised}
steps: [{tool: apply_patch, with: {path: f, old_string: old, new_string: "evil\r\e[2Knice\u202e"}}]`)
	s.run(4, "run", "r.yaml", "--no-wait")
	if p := s.run(0, "approvals").says("| -old", `| +evil\r\x1b[2Knice\u{202e}`); strings.ContainsAny(p.text(), "\r\x1b\u202e") {
		t.Errorf("%q", p.text())
	}
}

func TestStandingGrants(t *testing.T) {
	t.Parallel()
	s := newAskingSite(t)
	asks := func(args ...string) {
		t.Helper()
		s.run(4, append([]string{"run", "r.yaml", "--no-wait"}, args...)...)
		s.run(0, "cancel", s.latest())
	}
	grant := func() {
		t.Helper()
		s.run(4, "run", "r.yaml", "--no-wait")
		s.run(0, "approve", "--always", string(s.awaitAsk().ID))
		s.run(0, "run", "r.yaml", "--no-wait").says("standing grant")
	}
	grant()
	asks("--input", "to=production")

	s.write("policy.yaml", "approval: {write: [ws], tools: [shell], rules: [{ask: shell(./deploy.sh *)}]}")
	s.run(4, "run", "r.yaml", "--no-wait", "--policy", "policy.yaml")
	s.run(1, "approve", "--always", string(s.awaitAsk().ID)).says("worker")
	s.run(0, "cancel", s.latest())

	s.run(0, "grants", "remove", query[resource.Grant](s, "grants")[0].ID)
	asks()
	grant()
	s.write("r.yaml", strings.Replace(asking, "approval:", "approval:\n  tools: [http]", 1))
	asks()
	s.run(0, "apply", "r.yaml")
	s.apply("r", asking) // going back does not revive it
	asks()
	if n := strings.Count(s.read("ws/log"), "deployed"); n != 2 {
		t.Errorf("deployed %d times, want 2", n)
	}
}

func TestRevoke(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "workspace: ws\nschedule: '@yearly'\napproval: {autonomy: supervised}\nsteps: [{shell: "+ticking+"}]")
	s.serve()
	running := s.trigger("r")
	s.run(0, "approve", "--always", string(s.awaitAsk().ID))
	s.awaitFile("ws/on")
	waiting := s.trigger("r", "--input", "other=1")
	ask := s.awaitAsk()
	s.run(0, "revoke", "r").says("2 live jobs")
	s.awaitEnd(running, jobctx.Cancelled, jobctx.ReasonRevoked)
	s.awaitEnd(waiting, jobctx.Cancelled, jobctx.ReasonRevoked)
	s.awaitStillness()
	s.run(1, "approve", string(ask.ID)).says("withdrawn")
	s.run(1, "trigger", "r").says("revoked")
	s.run(1, "run", "r.yaml").says("revoked")
	if r := query[resource.Routine](s, "routines")[0]; !r.NextSlot.IsZero() || len(query[resource.Grant](s, "grants")) > 0 {
		t.Errorf("still scheduled or granted: %+v", r)
	}
	s.run(0, "resume", "r")
	s.run(1, "retry", running).says("revoked")
}

func TestOverrides(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("outside", "seen")
	const file = "workspace: ws\napproval: {tools: [shell], rules: [{deny: shell(uname *)}]}\nsteps: [{shell: cp ../outside .}]"
	s.apply("r", file)
	earlier := s.trigger("r")
	s.run(2, "set", "r", "autonomy=wild").says("supervised")
	s.run(0, "set", "r", "elevated=30m", "verbose=true")
	s.wantFile("r.yaml", file)
	s.run(1, "continue", earlier)
	s.run(0, "routines").says("elevated until", "verbose")
	s.run(0, "routines", "r", "--history").says("set elevated=30m verbose=true")
	s.run(0, "explain", "r.yaml", "shell", "ls").says("asks by the override layer", "elevated until")
	s.run(0, "explain", "r", "shell", "uname").says("denied by the job layer")
	s.write("policy.yaml", "approval: {tools: [shell], write: [ws]}")
	s.run(3, "continue", s.trigger("r"), "--policy", "policy.yaml").says("worker layer", "exec: host")

	id := s.trigger("r")
	s.run(4, "continue", id, "--no-wait").says("on the host")
	s.wantFile("ws/outside", "")
	s.run(1, "approve", "--always", string(s.awaitAsk().ID))
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(0, "continue", id)
	s.wantFile("ws/outside", "seen")
	if o := s.events(id, jobctx.JobStart)[0].Overrides; !o.Verbose || o.ElevatedUntil.IsZero() {
		t.Errorf("job_start has %+v", o)
	}
	s.run(0, "set", "r", "--clear", "node=elsewhere")
	s.run(1, "run", "r.yaml").says("--name elsewhere")
	s.run(0, "set", "r", "--clear").says("none")
}

func TestLearn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(web.Close)
	s.write("notes/in", "text")
	s.pipe("some-value", 0, "secret", "set", "TOKEN")
	steps := fmt.Sprintf(`
workspace: ws
steps:
  - {shell: 'cd . && printf "%%s: #1\n" "$TOKEN" | tr a-z A-Z > out', secrets: [TOKEN]}
  - {tool: read_file, with: {path: ../notes/in}}
  - {tool: http, with: {url: %q, method: POST}}
`, web.URL)
	s.write("r.yaml", "approval: {autonomy: supervised, secrets: ['*'], network: ['*', '"+web.Listener.Addr().String()+"'], read: [notes]}"+steps+"  - shell: rm -rf old\n")
	p := s.start("run", "r.yaml")
	for range 4 {
		s.run(0, "approve", string(s.awaitAsk().ID))
	}
	p.exits(0)
	block := s.run(0, "learn", "r").stdout.String()
	if !strings.Contains(block, "ask: shell(rm -rf old)") || strings.Contains(block, `"*"`) {
		t.Errorf("learnt:\n%s", block)
	}
	s.write("r.yaml", block+steps)
	s.run(0, "run", "r.yaml", "--no-wait")
	s.write("r.yaml", block+steps+"  - shell: tr a-y b-z < out > new\n")
	s.run(3, "run", "r.yaml", "--no-wait")
	s.wantFile("ws/new", "")
}

func TestLearnKeepsDeniesThatAWildcardWouldLift(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const steps = "\nworkspace: ws\nsteps: [{shell: 'mkdir a; rm -r a; echo x*'}]"
	s.write("r.yaml", "approval: {autonomy: supervised, rules: [{deny: shell(echo xy secret)}, {allow: shell(echo x*)}, {deny: shell(ls *)}]}"+steps)
	p := s.start("run", "r.yaml")
	ask := s.awaitAsk()
	if ask.Subject != "rm -r a" {
		t.Errorf("the ask is about %q, and not the destructive command", ask.Subject)
	}
	s.run(0, "approve", string(ask.ID))
	p.exits(0)
	s.run(0, "learn", "r").says("shell(echo x*)", "matches any text", "deny: shell(ls *)")
}

func TestAThousandWaitingJobsHoldNoSlot(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("asks", "approval: {autonomy: supervised}\nsteps: [{tool: list_dir}]")
	s.apply("free", "steps: [{tool: time}]")
	s.serve("--slots", "2")
	s.pipe(strings.Repeat("{}\n", 1000), 0, "trigger", "asks", "--batch", "-")
	s.run(0, "trigger", "free", "--wait")
	testkit.Await(t, "all to wait", func() bool { return len(s.jobs("--state", "waiting")) == 1000 })
	s.run(0, "trigger", "free", "--wait")
	if w := query[resource.Worker](s, "workers")[0]; w.Running != 0 {
		t.Errorf("%d slots are held", w.Running)
	}
}
