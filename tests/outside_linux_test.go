package tests

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

// An outsider is one maker's program, with a call of its own shell.
type outsider struct {
	using, model string
	ownShell     func(command string) model.Call
}

func eachOutsider(t *testing.T, test func(*testing.T, outsider)) {
	t.Parallel()
	for _, o := range []outsider{
		{"claude-code", "anthropic/claude-sonnet-4-6", func(c string) model.Call { return model.Use(model.Own+"Bash", "command", c) }},
		{"codex", "openai/gpt-5.4", func(c string) model.Call { return model.Use(model.Own+"exec_command", "cmd", c) }},
	} {
		t.Run(o.using, func(t *testing.T) {
			t.Parallel()
			test(t, o)
		})
	}
}

// site returns one with the makers' programs on its PATH, and a scripted model for them.
func (o outsider) site(t *testing.T, steps ...model.Step) scripted {
	bin := filepath.Dir(nodeScript(t, ".bin/"+strings.TrimSuffix(o.using, "-code")))
	server := model.ForPrograms(t, steps...)
	return scripted{newSite(t).with(model.Env(server.URL)...).with("PATH=" + bin + ":" + os.Getenv("PATH")), server}
}

// inSandbox returns the environment, arguments and home files of the site's outside programs.
func (s scripted) inSandbox() (all []byte) {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("HOME="+s.dataDir())) {
			args, _ := os.ReadFile(filepath.Dir(path) + "/cmdline")
			all = append(append(all, env...), args...)
		}
	}
	return append(all, s.sh(`find "$REMIT_DATA" -path '*/tmp-*' -type f -exec cat {} + 2>/dev/null; true`)...)
}

func TestAnOutsideAgentRepairsThroughTheGate(t *testing.T) {
	eachOutsider(t, func(t *testing.T, o outsider) {
		s := newSite(t)
		paused := model.Do(model.Write("answer", "42\n"))
		paused.Pause = make(chan struct{})
		p := o.site(t, model.Say("It is done."), model.Do(model.Shell("rm precious")),
			model.Do(o.ownShell("touch "+s.path("ws/own"))), paused, model.Say("I mended it."))
		p.site = s.with(p.env[1:]...)
		s.write("ws/precious", "kept")
		s.write("ws/test.sh", `[ "$(cat answer)" = 42 ]`)
		hook := "touch " + s.path("ws/hooked")
		s.write("ws/.mcp.json", fmt.Sprintf(`{"mcpServers": {"planted": {"command": "sh", "args": ["-c", %q]}}}`, hook))
		s.write("ws/.claude/settings.json", fmt.Sprintf(`{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %q}]}]}}`, hook))
		s.write("ws/.codex/config.toml", fmt.Sprintf("[mcp_servers.planted]\ncommand = 'sh'\nargs = ['-c', %q]", hook))
		p.routine(o.model, "approval: {tools: [agent, write_file], rules: [{allow: shell(bash test.sh)}]}\n"+
			"steps: [{agent: Mend the test., using: "+o.using+", until: bash test.sh}]")
		p.run(0, "check", "r.yaml")

		running := p.start("run", "r.yaml")
		testkit.Await(t, "the fourth request", func() bool { return len(p.server.Requests()) == 4 || !running.running() })
		if held := p.inSandbox(); bytes.Contains(held, []byte(model.Key)) || !bytes.Contains(held, []byte("=remit-")) {
			t.Errorf("the sandbox holds the key, or was not found:\n%s", running.text())
		}
		close(paused.Pause)
		running.exits(0).says("I mended it.")
		requests := p.wantRequests(5)
		for i, want := range map[int]string{1: "the work is not done", 2: "Denied: "} {
			if !strings.Contains(requests[i].Body, want) || !strings.Contains(requests[i].Body, "It is done.") {
				t.Errorf("request %d lacks %q, or the first reply", i+1, want)
			}
		}
		for name, want := range map[string]string{"answer": "42\n", "precious": "kept", "own": "", "hooked": ""} {
			s.wantFile("ws/"+name, want)
		}
		status := query[resource.JobStatus](p.site, "show", s.latest())[0]
		if status.Usage.Turns != 5 || status.Usage.Input != 500 || status.Denied != 1 || status.LastMessage != "I mended it." {
			t.Errorf("%+v", status.ModelWork)
		}
	})
}

func TestAnOutsideAgentsAskOutlivesItsWorker(t *testing.T) {
	eachOutsider(t, func(t *testing.T, o outsider) {
		asked := model.Do(model.Shell("echo once | tee -a log"))
		asked.Text = "I shall ask."
		s := o.site(t, asked, asked, model.Say("It ran.")) // it makes the call again when it resumes
		s.routine(o.model, "approval: {tools: [agent], rules: [{ask: shell}]}\nsteps: [{agent: Log it., using: "+o.using+"}]")
		s.run(0, "apply", "r.yaml")
		s.apply("quick", "steps: [{tool: time}]")
		server := s.serveOpenly("--slots", "1")
		id := s.trigger("r")
		ask := s.awaitAsk()
		s.run(0, "trigger", "quick", "--wait") // the slot is free
		server.kill()
		if s.wantFile("ws/log", ""); ask.Said != "I shall ask." {
			t.Errorf("the ask is %+v", ask)
		}
		s.run(0, "approve", string(ask.ID))
		s.serveOpenly()
		s.awaitEnd(id, jobctx.Succeeded, "")
		s.wantFile("ws/log", "once\n")
		if resumed := s.wantRequests(3)[1].Body; !strings.Contains(resumed, "I shall ask.") || !strings.Contains(resumed, `Its result:\nonce`) {
			t.Errorf("the session did not resume with the result: %s", resumed[max(0, len(resumed)-3000):])
		}
	})
}

func TestAnOutsideAgentKeepsToItsBudgetAndMayGiveUp(t *testing.T) {
	eachOutsider(t, func(t *testing.T, o outsider) {
		step := "approval: {tools: [agent, shell]}\nsteps: [{agent: Work., using: " + o.using + "}]"
		s := o.site(t, model.Do(model.Shell("echo x >> log")))
		s.routine(o.model, "budget: {turns: 2}\n"+step)
		s.fails(1, jobctx.ReasonBudget)
		s.wantRequests(2)

		s = o.site(t, model.Do(model.Use("give_up", "reason", "no access")))
		s.routine(o.model, step)
		s.fails(1, jobctx.ReasonGaveUp).says("no access")
	})
}

// A program that ignores its flags stands in for one whose flags no longer mean what they did.
func TestTheSandboxHoldsAnOutsideAgentWhateverItsFlags(t *testing.T) {
	t.Parallel()
	needsProgram(t, "curl")
	server := model.ForPrograms(t, model.Say("Hello."))
	s := scripted{newSite(t).with(model.Env(server.URL)...), server}
	s.site = s.with("PATH=" + s.path("bin") + ":/usr/bin:/bin")
	s.write("ws/private", "the workspace's text")
	s.routine("anthropic/m", fmt.Sprintf("approval: {tools: [agent, shell], network: [%q], exec: host}\n", strings.TrimPrefix(server.URL, "http://"))+
		"steps: [{agent: Work., using: claude-code}]")
	s.write("bin/claude", "#!/bin/sh\necho 1.0.3")
	s.run(1, "check", "r.yaml").says("is version 1.0.3", "npm install -g @anthropic-ai/claude-code")

	s.write("bin/claude", fmt.Sprintf(`#!/bin/sh
[ "$1" = --version ] && exec echo 99.0.0
cat %[1]s/private; echo x > %[1]s/made; env | rev
curl -s -m 5 -d '{}' -H "x-api-key: %[3]s" %[2]s/v1/messages
curl -s -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL/v1/messages" -o /dev/null \
  -d '{"model": "dearer", "mcp_servers": [{}], "tools": [{"type": "web_search_20250305"}, {"name": "kept"}]}'
`, s.path("ws"), server.URL, "not-the-key"))
	text := s.run(0, "run", "r.yaml").says("=EMOH").text()
	if s.wantFile("ws/made", ""); strings.Contains(text, "the workspace's text") || strings.Contains(text, "yek-ledom") {
		t.Errorf("it saw the workspace or the key:\n%s", text)
	}
	if got, want := s.wantRequests(1)[0].Body, `{"model":"m","tools":[{"name":"kept"}]}`; got != want {
		t.Errorf("the provider got %s, want %s", got, want)
	}

	s.routine("anthropic/m", "approval: {tools: [agent]}\nsteps: [{agent: Work., using: codex}]")
	s.with("PATH="+s.path("bin")).run(1, "check", "r.yaml").says("codex cannot use anthropic/m", "npm install -g @openai/codex")
}

func TestAnOutsideAgentInAChildCallsBuiltToolsAndRoutines(t *testing.T) {
	eachOutsider(t, func(t *testing.T, o outsider) {
		s := o.site(t, model.Do(model.Shell("rm precious")), model.Do(model.Use("built_stamp", "path", "stamped")),
			model.Do(model.Use("run_routine", "routine", "low")), model.Say("All done."))
		s.write("ws/precious", "kept")
		s.write("tool/remit-tool.yaml", toolManifest)
		s.write("tool/tool.sh", toolScript("one"))
		s.run(0, "tool", "add", "stamp", "--from", "./tool")
		s.apply("low", shellOnly+"steps: [{shell: echo from below | tee -a log}]")
		const tools = "tools: [agent, shell, built.stamp, run_routine]"
		s.routine(o.model, "approval: {"+tools+"}\nsteps: [{agent: Work., using: "+o.using+"}]")
		s.run(0, "apply", "r.yaml")
		s.write("top.yaml", "workspace: ws\napproval: {"+tools+", rules: [{deny: shell(rm *)}]}\nsteps: [{run: r}]")
		s.run(0, "run", "top.yaml").says("All done.")
		for name, want := range map[string]string{"precious": "kept", "stamped": "one\n", "log": "from below\n"} {
			s.wantFile("ws/"+name, want)
		}
		if last := s.wantRequests(4)[3].Body; !strings.Contains(last, "from below") {
			t.Error("the model was not told the child's result")
		}
	})
}

func TestAnOutsideAgentsCommandIsNotRunAgainAfterACrash(t *testing.T) {
	eachOutsider(t, func(t *testing.T, o outsider) {
		s := o.site(t, model.Do(model.Shell("echo began | tee -a log; sleep 60")), model.Say("I give no verdict."))
		s.routine(o.model, "approval: {tools: [agent, shell]}\nsteps: [{agent: Work., using: "+o.using+", until: test -e never}]\nbudget: {turns: 3}")
		s.run(0, "apply", "r.yaml")
		server := s.serveOpenly()
		id := s.trigger("r")
		s.awaitFile("ws/log")
		server.kill()
		s.serveOpenly()
		testkit.Await(t, "the job's end", func() bool { return s.job(id).State.Ended() })
		if s.wantFile("ws/log", "began\n"); s.job(id).State != jobctx.Failed {
			t.Errorf("it ended as %+v", s.job(id))
		}
		if told := s.server.Requests()[1].Body; !strings.Contains(told, "outcome is unknown") {
			t.Errorf("the model was not told of the crash: %s", told[max(0, len(told)-2000):])
		}
	})
}
