package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

// A scripted site has a model server.
type scripted struct {
	*site
	server *model.Server
}

func newScripted(t *testing.T, steps ...model.Step) scripted {
	t.Helper()
	server := model.Start(t, steps...)
	return scripted{newSite(t).with(model.Env(server.URL)...), server}
}

func eachProvider(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, provider := range []string{"anthropic", "openai", "compatible"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			test(t, provider+"/scripted")
		})
	}
}

// routine writes r.yaml, which works in ws.
func (s scripted) routine(name, rest string) {
	s.write("r.yaml", "workspace: ws\nmodel: "+name+"\n"+rest)
}

// fails runs r.yaml, which must fail for a reason.
func (s scripted) fails(status int, reason jobctx.Reason) *process {
	s.t.Helper()
	p := s.run(status, "run", "r.yaml")
	s.awaitEnd(s.latest(), jobctx.Failed, reason)
	return p
}

func (s scripted) wantRequests(want int) []model.Request {
	s.t.Helper()
	requests := s.server.Requests()
	if len(requests) != want {
		s.t.Fatalf("the model got %d requests, want %d", len(requests), want)
	}
	return requests
}

// told checks what is new in a request: one text for each result or message.
func (s scripted) told(request int, texts ...string) {
	s.t.Helper()
	if news := s.server.Requests()[request].News; !slices.EqualFunc(news, texts, strings.Contains) {
		s.t.Fatalf("request %d tells the model %q, want %q", request, news, texts)
	}
}

// counter starts a web server that counts its requests.
func counter(t *testing.T) (url, host string, hits *atomic.Int32) {
	hits = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		_, _ = fmt.Fprint(w, "a page")
	}))
	t.Cleanup(server.Close)
	return server.URL, server.Listener.Addr().String(), hits
}

const shellAgent = "approval: {tools: [agent, shell]}\nsteps: [{agent: go}]"

func TestAgentAnswersEveryCall(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		s := newScripted(t,
			model.Step{Text: "Three at once.", Calls: []model.Call{model.Write("a", "<1>"), model.Shell("touch b"), model.Use("read_file", "path", "nothing")}},
			model.Step{Truncated: true, Calls: []model.Call{model.Write("whole", "x"), model.Write("cut", "half")}},
			model.Step{Truncated: true, Calls: []model.Call{{Name: "write_file", Params: `{"path":"cut","content":"hal`}}},
			model.Step{Truncated: true},
			model.Do(model.Call{Name: "write_file", Params: `not JSON`}, model.Use("invented")),
			model.Say("All done."))
		s.routine(name, "approval: {tools: [agent, write_file, read_file]}\nsteps: [{id: a, agent: go}, {tool: write_file, with: {path: said, content: '${{ steps.a.output }}'}}]")
		s.run(0, "run", "r.yaml").says("Three at once.")
		requests := s.wantRequests(6)
		if got := fmt.Sprint(requests[0].Tools); got != "[echo time read_file write_file give_up]" {
			t.Errorf("the model is offered %s", got)
		}
		s.told(1, "wrote 3 bytes", "Denied: the job layer denied shell", "Error: ")
		s.told(2, "wrote 1 bytes", "cut off")
		s.told(3, "cut off")
		s.told(5, "not one JSON object", "no tool named")
		for file, want := range map[string]string{"a": "<1>", "b": "", "whole": "x", "cut": "", "said": "All done."} {
			s.wantFile("ws/"+file, want)
		}
		if mark := map[byte]string{'a': `"cache_control"`, 'o': `"prompt_cache_key"`}[name[0]]; !strings.Contains(requests[5].Body, mark) {
			t.Errorf("the request lacks %s", mark)
		}
	})
}

func TestAgentRetriesOnlyWhatMayPass(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		var steps []model.Step
		for _, status := range []int{408, 409, 429, 529} {
			steps = append(steps, model.Step{Status: status, RetryAfter: "0", Body: "busy"})
		}
		s := newScripted(t, append(steps, model.Say("done"))...)
		s.routine(name, shellAgent)
		s.run(0, "run", "r.yaml").says("HTTP 529")
		s.wantRequests(5)
		for cause, tt := range map[string]struct {
			step     model.Step
			requests int
		}{
			"quota is spent": {model.Step{Status: 429, Body: `{"error":{"type":"insufficient_quota","message":"no credit"}}`}, 1},
			"context window": {model.Step{Status: 400, Body: `{"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}`}, 1},
			"declined":       {model.Step{Declined: true, Calls: []model.Call{model.Shell("touch made")}}, 1},
			"HTTP 503":       {model.Step{Status: 503, Header: map[string]string{"x-should-retry": "false"}}, 1},
		} {
			s := newScripted(t, tt.step)
			s.routine(name, shellAgent)
			s.fails(1, jobctx.ReasonModelError).says(cause)
			s.wantRequests(tt.requests)
			s.wantFile("ws/made", "")
		}
	})
}

func TestAgentBudgetSurvivesARestart(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		for _, budget := range []string{"{turns: 3}", "{tokens: 300}"} {
			var steps []model.Step
			for _, command := range []string{"echo 1 >> log", "printf '2\\n' >> log", "echo 3 >> log", "echo 4 >> log"} {
				steps = append(steps, model.Step{Calls: []model.Call{model.Shell(command)}, Input: 100, Output: 10, Cached: 5000})
			}
			s := newScripted(t, steps...)
			s.routine(name, "budget: "+budget+"\napproval: {tools: [agent, shell], rules: [ask: shell(printf *)]}\nsteps: [{agent: go, may_fail: true, retries: 2}]")
			s.run(4, "run", "r.yaml", "--no-wait")
			s.run(0, "approve", string(s.awaitAsk().ID))
			s.run(1, "continue", s.latest())
			s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonBudget)
			s.wantRequests(3)
			s.wantFile("ws/log", "1\n2\n3\n")
		}
	})
}

func TestAgentStopsGoingInCircles(t *testing.T) {
	t.Parallel()
	var denied []model.Step
	for i := range 9 {
		denied = append(denied, model.Do(model.Write(fmt.Sprint(i), "x")))
	}
	s := newScripted(t, denied...)
	s.routine("openai/m", shellAgent)
	s.fails(3, jobctx.ReasonDenied)
	s.wantRequests(5)
	s.wantFile("ws/0", "")

	s = newScripted(t, model.Do(model.Shell("ls")))
	s.routine("openai/m", shellAgent)
	s.fails(1, jobctx.ReasonModelError).says("to no effect")
	s.wantRequests(6)
	s.told(3, "Warning from Remit")

	var edits []model.Step
	for i := range 4 {
		edits = append(edits, model.Do(model.Shell(fmt.Sprint("touch ", i)), model.Shell("false")))
	}
	s = newScripted(t, append(edits, model.Say("done"))...)
	s.routine("openai/m", shellAgent)
	s.run(0, "run", "r.yaml")
}

func TestAgentUntil(t *testing.T) {
	t.Parallel()
	const until = "approval: {tools: [agent, shell]}\nsteps: [{agent: go, until: cat proof}]"
	s := newScripted(t, model.Say("done"), model.Do(model.Shell("touch proof")), model.Say("done now"))
	s.routine("anthropic/m", until)
	s.run(0, "run", "r.yaml")
	s.wantRequests(3)
	s.told(1, "cat: proof: No such file")

	for budget, requests := range map[string]int{"": 3, "budget: {turns: 2}\n": 2} {
		s = newScripted(t, model.Say("It passes."))
		s.routine("anthropic/m", budget+until)
		s.fails(1, jobctx.ReasonUnverified)
		s.wantRequests(requests)
	}

	s = newScripted(t, model.Say("done"))
	s.routine("anthropic/m", "approval: {tools: [agent]}\nsteps: [{agent: go, until: touch ran}]")
	s.fails(3, jobctx.ReasonDenied)
	s.wantFile("ws/ran", "")
}

func TestAgentHearsAPersonsNote(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Step{Text: "I will make it.", Calls: []model.Call{model.Shell("touch made")}}, model.Say("understood"))
	s.routine("anthropic/m", "approval: {autonomy: supervised, tools: [agent]}\nsteps: [{agent: go}]")
	s.run(4, "run", "r.yaml", "--no-wait")
	ask := s.awaitAsk()
	if !ask.ByModel || ask.Said != "I will make it." {
		t.Errorf("the ask does not say what the model said: %+v", ask)
	}
	s.run(0, "deny", string(ask.ID), "--note", "not on a Friday")
	s.run(0, "continue", s.latest())
	s.wantRequests(2)
	s.told(1, "not on a Friday")
	s.wantFile("ws/made", "")
}

func TestAgentAsksAfterUntrustedContent(t *testing.T) {
	t.Parallel()
	for rules, status := range map[string]int{"[]": 4, "[allow: shell(rm -r second)]": 0} {
		url, host, _ := counter(t)
		s := newScripted(t, model.Do(model.Shell("rm -r first"), model.Use("http", "url", url), model.Shell("rm -r second")), model.Say("done"))
		s.write("ws/first/f", "x")
		s.write("ws/second/f", "x")
		s.routine("compatible/m", fmt.Sprintf("approval: {tools: [agent, shell, http], network: [%q], rules: %s}\nsteps: [{agent: go}]", host, rules))
		s.run(status, "run", "r.yaml", "--no-wait")
		if s.exists("ws/first") || s.exists("ws/second") != (status == 4) {
			t.Errorf("with the rules %s, first exists: %v, second exists: %v", rules, s.exists("ws/first"), s.exists("ws/second"))
		}
	}
}

func TestAgentNeitherSeesNorSpendsSecrets(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-hunter2"
	s := newScripted(t, model.Do(model.Shell("echo $TOKEN; env; cat key"), model.Write("leak", "it is "+secret)), model.Say("done"))
	s.site = s.with("REMIT_SECRET_TOKEN=" + secret)
	s.write("ws/key", model.Key)
	s.routine("anthropic/m", `approval: {tools: [agent, shell, write_file], secrets: [TOKEN]}
steps:
  - {id: a, shell: echo $TOKEN, secrets: [TOKEN]}
  - {agent: "use ${{ steps.a.output }}", secrets: [TOKEN]}`)
	s.run(0, "run", "r.yaml")
	s.told(0, "use ***")
	s.told(1, "TOKEN=***", "secret in parameters")
	requests := s.wantRequests(2)
	for _, text := range []string{requests[0].Body, strings.Join(requests[1].News, ""), s.run(0, "logs", s.latest(), "--json").text()} {
		if strings.Contains(text, secret) || strings.Contains(text, model.Key) {
			t.Errorf("a secret is in %s", text)
		}
	}
	s.wantFile("ws/leak", "")
}

func TestAgentCannotNestOrChooseAModel(t *testing.T) {
	t.Parallel()
	s := newScripted(t,
		model.Do(model.Use("agent", "prompt", "again"), model.Use("build_software", "spec", "inner", "until", "true", "model", "openai/dear")),
		model.Do(model.Use("build_software", "spec", "deeper"), model.Shell("touch made")), model.Say("done"))
	s.routine("anthropic/cheap", "approval: {tools: [agent, build_software, shell]}\nsteps: [{agent: go}]")
	s.run(0, "run", "r.yaml")
	for _, r := range s.wantRequests(4) {
		if r.Model != "cheap" {
			t.Errorf("a request went to %s", r.Model)
		}
	}
	s.told(2, "the builder layer denied build_software", "(no output)")
	s.told(3, "may not start another agent", "the check passed")
}

func TestAgentResumesAfterKills(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Shell("echo once >> log"), model.Shell("echo on >> on; sleep 100")), model.Step{Hang: true}, model.Say("done"))
	s.routine("anthropic/m", shellAgent)
	p := s.start("run", "r.yaml")
	s.awaitFile("ws/on")
	p.kill()
	p = s.start("continue", s.latest())
	testkit.Await(t, "the second request", func() bool { return len(s.server.Requests()) == 2 })
	p.kill()
	s.run(0, "continue", s.latest())
	if requests := s.wantRequests(3); requests[1].Body != requests[2].Body {
		t.Errorf("the request that was under way changed:\n%s\n%s", requests[1].Body, requests[2].Body)
	}
	s.told(2, "(no output)", "outcome is unknown")
	s.wantFile("ws/log", "once\n")
	s.wantFile("ws/on", "on\n")
}

func TestMissingModelIsReportedFirst(t *testing.T) {
	t.Parallel()
	for line, says := range map[string]string{
		"":                     "no model is named",
		"model: anthropic/m\n": "ANTHROPIC_API_KEY", "model: openai/m\n": "OPENAI_API_KEY", "model: compatible/m\n": "REMIT_COMPATIBLE_URL",
	} {
		for _, step := range []string{"{agent: go}", "{tool: build_software, with: {spec: go}}"} {
			s := newScripted(t, model.Say("done"))
			s.site = s.with("ANTHROPIC_API_KEY=", "OPENAI_API_KEY=", "REMIT_COMPATIBLE_URL=")
			s.write("r.yaml", line+"workspace: ws\napproval: {tools: [agent, build_software, shell]}\nsteps: [{shell: touch first}, "+step+"]")
			s.run(1, "check", "r.yaml").says(says)
			s.fails(1, jobctx.ReasonModelError).says(says)
			if s.wantRequests(0); s.exists("ws/first") || len(s.events(s.latest(), jobctx.CallStart)) > 0 {
				t.Error("a step ran")
			}
		}
	}
}

func TestPolicyNamesTheModelsEndpoint(t *testing.T) {
	t.Parallel()
	s, other := newScripted(t, model.Say("wrong server")), model.Start(t, model.Say("right server"))
	s.site = s.with("OPENAI_API_KEY=not-this-key", "MY_KEY="+model.Key)
	s.write("p.yaml", openPolicy+"\nmodels: {openai: {url: "+other.URL+"/v1, key_env: MY_KEY}}")
	s.routine("openai/m", shellAgent)
	s.run(0, "run", "r.yaml", "--policy", "p.yaml").says("right server")
	s.wantRequests(0)
}
