package tests

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

func TestSlipsAreNotFatal(t *testing.T) {
	t.Parallel()
	var steps []model.Step
	var refused []model.Call
	for i := range 6 {
		steps = append(steps, model.Do(model.Use(fmt.Sprint("bash", i)), model.Use("shell", "cmd", fmt.Sprint("touch ", i))))
		refused = append(refused, model.Write(fmt.Sprint(i), "x"))
	}
	s := newScripted(t, append(steps, model.Do(refused...), model.Say("done"))...)
	s.routine("openai/m", shellAgent)
	s.run(0, "run", "r.yaml")
	s.told(6, "The tools are: echo", `The parameters of shell are: {"`)
	s.told(7, "Denied", "Denied", "Denied", "Denied", "Denied", "Denied")
	s.wantFile("ws/0", "")
	if denied := s.events(s.latest(), jobctx.CallDenied); len(denied) != 18 {
		t.Errorf("%d calls are recorded as denied", len(denied))
	}
}

func TestAgentsShellTimesOutAndKeepsItsTemporaryFiles(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(
		model.Call{Name: "shell", Params: `{"command":"echo listening; sleep 600","timeout":3}`},
		model.Shell(`printf '#!/bin/sh\necho built' > "$TMPDIR/x"; chmod +x "$TMPDIR/x"`), model.Shell(`"$TMPDIR/x"`),
	), model.Say("done"), model.Do(model.Shell(`cat "$TMPDIR/x"`)), model.Say("done"))
	s.routine("openai/m", "approval: {tools: [agent, shell]}\nsteps: [{agent: go}, {agent: again}]")
	s.run(0, "run", "r.yaml")
	s.told(1, "timeout of 3s\nlistening", "(no output)", "built")
	s.told(3, "No such file")
	if left, _ := filepath.Glob(s.dataDir() + "/cache/tmp-*"); left != nil {
		t.Errorf("%v is left", left)
	}
}

func TestFileToolsHelpAModel(t *testing.T) {
	t.Parallel()
	patch := func(old string) model.Call {
		return model.Use("apply_patch", "path", "src/a.go", "old_string", old, "new_string", "y")
	}
	s := newScripted(t, model.Do(patch("if ok {\n    return x"), patch("x"), model.Use("read_file", "path", "long"),
		model.Use("search", "pattern", "return"), model.Use("search", "glob", "**/*.go")), model.Say("done"))
	s.write("ws/src/a.go", "x\nif ok {\n\treturn x\n}\n")
	s.write("ws/.env", "return private")
	s.write("ws/AGENTS.md", "Indent with tabs.")
	s.write("ws/long", strings.Repeat(strings.Repeat("-", 1023)+"\n", 100))
	s.routine("openai/m", `approval: {tools: [agent, apply_patch, read_file, search], rules: [deny: read_file(.env)]}
steps: [{agent: go}]`)
	s.run(0, "run", "r.yaml")
	s.told(1, "at line 2:\nif ok {\n\treturn x", "at lines 1, 3", "lines 25 to 77 are cut",
		"src/a.go:3:\treturn x\n[files left out because read_file may not read them: 1]", "src/a.go\n")
	for _, want := range []string{"Indent with tabs.", s.path("ws"), "deny: read_file(.env)", "40 turns"} {
		if !strings.Contains(s.server.Requests()[0].Body, want) {
			t.Errorf("the prompt lacks %q", want)
		}
	}
}

func TestRepliesAreShownLive(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		pause := make(chan struct{})
		s := newScripted(t, model.Step{Text: "Looking at it.\n" + strings.Repeat(" ", 200), Pause: pause})
		s.routine(name, shellAgent)
		p := s.start("run", "r.yaml")
		p.awaitText("Looking at it.")
		close(pause)
		p.exits(0)
	})
}

func TestDefaultBudgetLastsWithNoCache(t *testing.T) {
	t.Parallel()
	var steps []model.Step
	for i := range 39 {
		call := model.Use("echo", "text", fmt.Sprint(i))
		steps = append(steps, model.Step{Calls: []model.Call{call}, Input: 2000 * (i + 1), Output: 100})
	}
	s := newScripted(t, append(steps, model.Step{Text: "done", Input: 80_000})...)
	s.routine("compatible/m", shellAgent)
	s.run(0, "run", "r.yaml")
}

func TestOutageEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Step{Status: 529, RetryAfter: "3"})
	s.routine("anthropic/m", "timeout: 5s\n"+shellAgent)
	s.fails(1, jobctx.ReasonTimeout)
}

func TestARetryAfterAnOutageRepeatsNoCall(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		s := newScripted(t, model.Do(model.Shell("echo once >> log")), model.Step{Status: 529, RetryAfter: "7200"},
			model.Step{Status: 400, RetryAfter: "0", Header: map[string]string{"x-should-retry": "true"}},
			model.Say("done"))
		s.routine(name, shellAgent)
		s.fails(1, jobctx.ReasonTimeout).says("remit retry")
		s.run(0, "retry", s.latest())
		s.run(0, "continue", s.latest())
		if requests := s.wantRequests(4); requests[3].Body != requests[1].Body {
			t.Errorf("the retry sent another conversation:\n%s\n%s", requests[1].Body, requests[3].Body)
		}
		s.wantFile("ws/log", "once\n")
	})
}

func TestTmpLastsForTheStep(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Shell("echo built > /tmp/remit-test-built")),
		model.Do(model.Shell("cat /tmp/remit-test-built")), model.Say("done"))
	doctor := s.start("doctor")
	if doctor.wait(); !strings.Contains(doctor.text(), "in use is: namespaces") {
		t.Skip("only namespaces give a command a /tmp of its own")
	}
	s.routine("openai/m", shellAgent)
	s.run(0, "run", "r.yaml")
	s.told(2, "built\n")
}

func TestTwoHundredTurnsThroughAnOutageAndACrash(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		const turns, maxBody = 200, 30_000
		var skipped, turn, refusals atomic.Int64 // skipped is the test's clock
		var hung atomic.Bool
		server := model.Respond(t, func(r model.Request) model.Step {
			switch {
			case len(r.Body) > maxBody:
				refusals.Add(1)
				return model.Step{Status: 400, Body: `{"error":{"message":"prompt is too long"}}`}
			case len(r.Tools) == 0:
				return model.Say("So far, so good.")
			case turn.Load() == 50 && time.Duration(skipped.Load()) < 5*time.Minute:
				return model.Step{Status: 529, RetryAfter: "60"}
			case turn.Load() == 150 && !hung.Swap(true):
				return model.Step{Hang: true}
			case turn.Load() == turns:
				return model.Say("done")
			}
			line := fmt.Sprintf("%d\nend", turn.Add(1)) // a repeated patch would add its line again
			return model.Do(model.Use("apply_patch", "path", "log", "old_string", "end", "new_string", line))
		})
		s := scripted{newSite(t).with(model.Env(server.URL)...), server}
		s.write("ws/log", "end")
		s.routine(name, "budget: {turns: 201}\napproval: {tools: [agent, apply_patch]}\nsteps: [{agent: go}]")
		p := s.start("run", "r.yaml")
		p.awaitText("back in the queue")
		db, err := gorm.Open(sqlite.Open(s.dataDir() + "/remit.db?_busy_timeout=10000"))
		must(t, err)
		testkit.Await(t, "the end of the outage", func() bool {
			skipped.Add(int64(time.Minute)) // before the job can wake
			woken := db.Exec("UPDATE jobs SET ready_at = 1 WHERE state = 'queued' AND ready_at > 1")
			must(t, woken.Error)
			skipped.Add((woken.RowsAffected - 1) * int64(time.Minute))
			return turn.Load() > 50
		})
		testkit.Await(t, "the request that hangs", hung.Load)
		p.kill()
		s.run(0, "continue", s.latest())
		want := ""
		for i := range turns {
			want += fmt.Sprintln(i + 1)
		}
		s.wantFile("ws/log", want+"end")
		if parks := len(s.events(s.latest(), jobctx.JobRequeued)); parks < 5 || refusals.Load() == 0 {
			t.Errorf("the job was requeued %d times, and %d requests were too long", parks, refusals.Load())
		}
	})
}

func TestLearntContextFixesAnotherBug(t *testing.T) {
	t.Parallel()
	fix := func(file, lines string) []model.Step {
		return []model.Step{model.Do(model.Use("read_file", "path", file), model.Shell("cat "+file+" | tail -"+lines),
			model.Use("apply_patch", "path", file, "old_string", "bug", "new_string", "fix")), model.Say("done")}
	}
	s := newScripted(t, append(fix("a.go", "30"), fix("sub/b.go", "50")...)...)
	s.write("ws/a.go", "bug")
	s.write("ws/sub/b.go", "bug")
	s.routine("openai/m", "approval: {autonomy: autonomous}\nsteps: [{agent: go}]")
	s.run(0, "run", "r.yaml")
	s.routine("openai/m", s.run(0, "learn", "r").says("shell(tail *)").stdout.String()+"steps: [{agent: go}]")
	s.run(0, "run", "r.yaml")
	s.wantFile("ws/sub/b.go", "fix")
	if denied := s.events(s.latest(), jobctx.CallDenied); len(denied) > 0 {
		t.Errorf("denied: %+v", denied)
	}
}

func TestMarkedJobGoesOffline(t *testing.T) {
	t.Parallel()
	needsProgram(t, "curl")
	for rules, want := range map[string]int32{"[]": 1, "[allow: shell(curl -X POST *)]": 2} {
		url, host, hits := counter(t)
		s := newScripted(t, model.Do(model.Shell("curl "+url), model.Shell("curl -X POST "+url),
			model.Shell(`echo "[$TOKEN]" > token`)), model.Say("done"))
		s.site = s.with("REMIT_SECRET_TOKEN=hunter2-hunter2")
		s.routine("openai/m", fmt.Sprintf(`approval:
  {tools: [agent, shell], on_untrusted: offline, network: [%q], secrets: [TOKEN], rules: %s}
steps: [{agent: go, secrets: [TOKEN]}]`, host, rules))
		s.run(0, "run", "r.yaml")
		s.wantFile("ws/token", "[]\n")
		if hits.Load() != want {
			t.Errorf("with the rules %s, the server was reached %d times", rules, hits.Load())
		}
	}
}

// oldServer reads nothing more after server/discover. Its tool returns its arguments as structured content.
const oldServer = `import json, sys, time
schema = {"type": "object", "properties": {
    "due": {"type": ["string", "null"]}, "name": {"type": "string", "pattern": "^(?!x)"}, "extra": {}}}
for line in sys.stdin:
    m = json.loads(line)
    if m["method"] == "server/discover":
        time.sleep(600)
    if "id" in m:
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": {
            "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "old", "version": "1"}},
            "tools/list": {"tools": [{"name": "set", "inputSchema": schema}]},
            "tools/call": {"content": [{"type": "text", "text": "saved"}],
                           "structuredContent": m.get("params", {}).get("arguments")},
        }[m["method"]]}), flush=True)
`

func TestOldMCPServer(t *testing.T) {
	t.Parallel()
	needsProgram(t, "python3")
	s := newScripted(t, model.Do(model.Call{Name: "mcp__old__set", Params: `{"due":null,"name":null}`}), model.Say("done"))
	s.write("old.py", oldServer)
	s.write("p.yaml", `approval: {tools: [agent, "mcp.old.*", mcp.old.typo], write: ["*"]}
mcp: {old: {command: [python3, old.py]}}`)
	s.routine("compatible/m", "approval: {tools: [agent, mcp.old.set]}\nsteps: [{agent: go}]")
	doctor := s.start("doctor", "--policy", "p.yaml")
	s.run(0, "run", "r.yaml", "--policy", "p.yaml")
	s.told(1, "saved\n"+`{"due":null}`)
	if body := s.server.Requests()[0].Body; !strings.Contains(body, `"extra":{}`) {
		t.Errorf("the model is offered %s", body)
	}
	doctor.wait()
	if text := doctor.says("1 tool: mcp.old.set", "mcp.old.typo").text(); strings.Count(text, "matches no tool") != 1 {
		t.Errorf("doctor says %s", text)
	}
}

func TestDoctorBlamesNoRuleForAServerThatIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("p.yaml", `approval: {tools: ["mcp.down.*"]}`+"\nmcp: {down: {command: 'false'}}")
	text := s.run(1, "doctor", "--policy", "p.yaml").says("mcp.down: it did not start").text()
	if strings.Contains(text, "matches no tool") {
		t.Errorf("doctor says %s", text)
	}
}
