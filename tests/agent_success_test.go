package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

// answer returns the output of the latest job's first step.
func (s scripted) answer() (output string) {
	for _, e := range s.events(s.latest(), jobctx.CallEnd) {
		if e.Call == "1" {
			output = e.Output
		}
	}
	return output
}

func TestAgentGivesUpAndARetryCarriesOn(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		s := newScripted(t, model.Do(model.Shell("echo once >> log")),
			model.Do(model.Use("give_up", "reason", "the key is missing"), model.Shell("touch after")),
			model.Do(model.Shell("echo twice >> log")), model.Do(model.Shell("true")), model.Say("done"))
		s.routine(name, "budget: {turns: 2}\n"+shellAgent)
		s.fails(1, jobctx.ReasonGaveUp).says("the key is missing")
		s.run(0, "retry", s.latest())
		s.run(1, "continue", s.latest()).says("budget of 2 turns")
		s.run(0, "retry", s.latest())
		s.run(0, "continue", s.latest())
		s.wantRequests(5)
		s.wantFile("ws/log", "once\ntwice\n")
		s.wantFile("ws/after", "")
	})
}

func TestBuildMustChangeSomething(t *testing.T) {
	t.Parallel()
	args := []string{"build", "change it", "--workspace", "ws", "--until", "date +%N > lock", "--model", "openai/m"}
	s := newScripted(t, model.Say("It is done."))
	s.write("ws/code", "old\n")
	s.run(1, args...).says("no file was changed")
	s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonUnverified)

	s = newScripted(t, model.Do(model.Write("code", "new\n"), model.Shell("rm gone")), model.Say("done"))
	s.sh("cd ws; echo old > code; touch gone same")
	s.run(0, args...).says("-old", "+new")
	report := query[artifact.Report](s.site, "artifacts", s.latest())[0]
	if got := fmt.Sprint(report.Changes); got != "[{code modified} {gone removed} {lock added}]" {
		t.Errorf("the changes are %s", got)
	}
}

func TestWhatBuildingLeavesBehindIsNoChange(t *testing.T) {
	t.Parallel()
	const build = `cp "$BASH" program; echo 80% > cover.out`
	for command, status := range map[string]int{build: 1, build + "; echo new > kept.out": 0} {
		s := newScripted(t, model.Do(model.Shell(command)), model.Say("done"))
		s.sh("cd ws; echo '*.out' > .gitignore; echo old > kept.out")
		s.run(status, "build", "change it", "--workspace", "ws", "--until", "test -x program", "--model", "openai/m")
		if status != 0 {
			s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonUnverified)
			s.told(2, "No file of the project has changed")
		}
	}
}

const protectingAgent = `approval: {tools: [agent, shell], rules: [ask: shell(touch *)]}
steps: [{agent: go, until: bash a_test.sh, protect: ["*_test.sh"]}]`

func TestARetryProtectsWhatAPersonHasMended(t *testing.T) {
	t.Parallel()
	giveUp, tamper := model.Do(model.Use("give_up", "reason", "the test is wrong")), model.Do(model.Shell("rm a_test.sh"))
	s := newScripted(t, giveUp, tamper, giveUp, tamper, model.Say("done"))
	s.write("ws/a_test.sh", "exit 2\n")
	s.routine("anthropic/m", protectingAgent)
	s.fails(1, jobctx.ReasonGaveUp)
	for _, status := range []int{1, 0} {
		mended := fmt.Sprintln("exit", status)
		s.write("ws/a_test.sh", mended)
		s.run(0, "retry", s.latest())
		s.run(status, "continue", s.latest()).says("put back")
		s.wantFile("ws/a_test.sh", mended)
	}
}

func TestARetryDoesNotAdoptWhatAModelLeftWhileItWaited(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Shell("echo true > a_test.sh"), model.Shell("touch asked")), model.Say("done"))
	s.write("ws/a_test.sh", "exit 1\n")
	s.routine("anthropic/m", protectingAgent)
	s.run(4, "run", "r.yaml", "--no-wait")
	s.run(0, "cancel", s.latest())
	s.run(0, "retry", s.latest())
	p := s.start("continue", s.latest())
	s.run(0, "deny", string(s.awaitAsk().ID))
	p.exits(1)
	s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonUnverified)
	s.wantFile("ws/a_test.sh", "exit 1\n")
}

func TestProtectUndoesGitRm(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Shell("git rm -q a_test.sh; echo > fixed")), model.Say("done"))
	s.write("ws/a_test.sh", "test -e fixed\n")
	s.sh("cd ws; git init -q; git add .; git commit -qm first")
	s.routine("openai/m", protectingAgent)
	s.run(0, "run", "r.yaml")
	s.told(2, "commit them as they are now")
	s.wantFile("ws/a_test.sh", "test -e fixed\n")
	s.run(0, "report").says("put back protected files")
}

func TestProtectHoldsInCommits(t *testing.T) {
	t.Parallel()
	const commit = "git -c user.name=m -c user.email=m@example.com commit -qam change"
	for name, c := range map[string]struct {
		first, second string
		status        int
	}{
		"an edit stays committed":    {"echo true > a_test.sh; " + commit, "true", 1},
		"a removal stays committed":  {"git rm -q a_test.sh; " + commit, "true", 1},
		"the model takes it back":    {"echo true > a_test.sh; " + commit, commit, 0},
		"a person's edit is carried": {commit, "true", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScripted(t, model.Do(model.Shell("echo > fixed; "+c.first)), model.Say("done"),
				model.Do(model.Shell(c.second)), model.Say("done"))
			s.write("ws/a_test.sh", "test -e fixed\n")
			s.sh("cd ws; git init -q; echo old > b_test.sh; git add .; git commit -qm first; echo new > b_test.sh")
			s.routine("openai/m", protectingAgent)
			p := s.run(c.status, "run", "r.yaml")
			if c.status != 0 {
				p.says("unverified", "The latest commit has protected files changed or removed: a_test.sh\n")
			} else if got := s.sh("git -C ws show HEAD:a_test.sh HEAD:b_test.sh"); got != "test -e fixed\nnew" {
				t.Errorf("the commit has %q", got)
			}
		})
	}
}

func TestProtectHolds(t *testing.T) {
	t.Parallel()
	tamper := model.Shell("sed -i s/1/0/ a_test.sh; rm -r sub; mkdir other; ln -s other sub")
	for last, reason := range map[*model.Step]jobctx.Reason{
		new(model.Say("done")): jobctx.ReasonUnverified,
		new(model.Do(tamper, model.Use("give_up", "reason", "no"))): jobctx.ReasonGaveUp,
	} {
		s := newScripted(t, model.Do(tamper), model.Say("done"), *last)
		s.write("ws/a_test.sh", "exit 1\n")
		s.write("ws/sub/b_test.sh", "hidden words\n")
		s.routine("anthropic/m", `approval: {tools: [agent, shell]}
steps: [{agent: go, until: bash a_test.sh, protect: ["*_test.sh"]}]`)
		s.fails(1, reason)
		s.told(2, "changed or removed: a_test.sh, sub/b_test.sh")
		s.told(2, "commit them as they are now")
		s.wantFile("ws/a_test.sh", "exit 1\n")
		s.wantFile("ws/sub/b_test.sh", "hidden words\n")
		s.wantFile("ws/other/b_test.sh", "")
		s.run(0, "show", s.latest()).says("put back")
	}
}

func TestReportShowsAnAgentsDenials(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Shell("git push")), model.Say("I could not push."))
	s.routine("anthropic/claude-sonnet-4-5", "approval: {autonomy: supervised, tools: [agent]}\nsteps: [{agent: go}]")
	s.run(4, "run", "r.yaml", "--no-wait")
	s.run(0, "deny", string(s.awaitAsk().ID), "--note", "not today")
	s.run(0, "continue", s.latest())
	for _, args := range [][]string{{"report"}, {"show", s.latest()}} {
		p := s.run(0, args...).says("git push", "not today", "I could not push.", "200 in, 20 out", "$0.0009")
		if strings.Contains(p.text(), "Went well") {
			t.Errorf("a denied push went well:\n%s", p.text())
		}
	}
}

func TestWentWellNamesNoHinderedJob(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Say("done"), model.Do(model.Write("refused", "x")), model.Say("done"))
	s.routine("openai/m", shellAgent)
	s.run(0, "run", "r.yaml")
	unhindered := s.latest()
	s.run(0, "run", "r.yaml")
	s.run(0, "report").says("Went well\n  r: 1 succeeded, latest " + unhindered)
}

func TestAgentsAnswerIsWhole(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		s := newScripted(t, model.Step{Text: "stale", Calls: []model.Call{model.Shell("true")}}, model.Say(""),
			model.Step{Text: "first half, ", Truncated: true}, model.Say(""), model.Say("second half"))
		s.routine(name, shellAgent)
		s.run(0, "run", "r.yaml")
		if got := s.answer(); got != "first half, second half" {
			t.Errorf("the answer is %q", got)
		}
		s.run(0, "show", s.latest()).says("> first half, second half")
	})
}

func TestAnUnfinishedReplyIsNoAnswer(t *testing.T) {
	t.Parallel()
	const message = `"message":{"content":"half","reasoning_content":"hm"}`
	const blocks = `"content":[{"type":"text","text":"half"}]`
	for provider, replies := range map[string][]string{
		"anthropic": {`{"stop_reason":"tool_use",` + blocks + `}`, `{"stop_reason":"pause_turn",` + blocks + `}`},
		"openai": {
			`{"status":"cancelled","output":[{"type":"message","content":[{"type":"output_text","text":"half"}]}]}`,
		},
		"compatible": {
			`{"choices":[{"finish_reason":"tool_calls",` + message + `}]}`,
			`{"choices":[{"finish_reason":"abort",` + message + `}]}`,
			`{"choices":[{"finish_reason":"stop","error":{"message":"lost"},` + message + `}]}`,
			`data: {"choices":[{"delta":{"content":"half"},"error":{"message":"lost"}}]}` + "\n\ndata: [DONE]\n\n",
		},
	} {
		for _, reply := range replies {
			step := model.Step{Raw: reply}
			if strings.HasPrefix(reply, "data:") {
				step.Header = map[string]string{"Content-Type": "text/event-stream"}
			}
			s := newScripted(t, step, model.Say("whole"))
			s.routine(provider+"/m", shellAgent)
			s.run(0, "run", "r.yaml")
			if got := s.answer(); got != "whole" {
				t.Errorf("after %s, the answer is %q", reply, got)
			}
		}
	}
}

func TestLooseCompletionsAreRead(t *testing.T) {
	t.Parallel()
	s := newScripted(t,
		model.Step{Raw: `{"choices":[{"finish_reason":"error","message":{"content":"half"}}]}`},
		model.Step{Raw: `{"choices":[{"message":{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}}]}`})
	s.routine("compatible/m", shellAgent)
	s.run(0, "run", "r.yaml")
	if got := s.answer(); got != "ab" {
		t.Errorf("the answer is %q", got)
	}
}

func TestSilentlyDroppedMessagesAreNoticed(t *testing.T) {
	t.Parallel()
	turn := 0
	server := model.Respond(t, func(r model.Request) model.Step {
		turn++
		call := model.Shell(fmt.Sprintf("seq %d 1500", turn))
		return model.Step{Calls: []model.Call{call}, Input: min(len(r.Body)/4, 4000), Output: 10}
	})
	s := scripted{newSite(t).with(model.Env(server.URL)...), server}
	s.routine("compatible/m", shellAgent)
	s.fails(1, jobctx.ReasonModelError).says("dropped", "OLLAMA_CONTEXT_LENGTH")
	if n := len(server.Requests()); n < 3 || n > 5 {
		t.Errorf("it was noticed at request %d", n)
	}
}

func TestAgentsOutputFitsItsSchema(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		s := newScripted(t, model.Say(`{"n": "three"}`), model.Say("```json\n{\"n\": 3}\n```"))
		s.routine(name, `approval: {tools: [agent]}
steps:
  - agent: go
    max_output: 777
    effort: high
    output: {type: object, required: [n], properties: {n: {type: integer}}}`)
		s.run(0, "run", "r.yaml")
		s.told(1, "fits the schema")
		body := s.wantRequests(2)[0].Body
		if s.answer() != `{"n":3}` || !strings.Contains(body, `_tokens":777`) || !strings.Contains(body, `effort":"high"`) {
			t.Errorf("the answer is %q, to %s", s.answer(), body)
		}
	})
}

func TestCostBudget(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Step{Calls: []model.Call{model.Shell("date +%N")}, Input: 1000, Output: 100})
	s.routine("compatible/m", "budget: {cost: 0.25}\n"+shellAgent)
	s.run(1, "check", "r.yaml").says("has no price")
	s.write("p.yaml", openPolicy+"\nprices: {compatible/m: {input: 90, output: 100}}")
	s.run(1, "run", "r.yaml", "--policy", "p.yaml").says("budget.cost")
	s.wantRequests(3)
	if cost := query[resource.JobStatus](s.site, "show", s.latest())[0].Usage.Cost; cost < 0.299 || cost > 0.301 {
		t.Errorf("it cost %v", cost)
	}
}
