package tools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	_ "github.com/remit-run/remit/internal/testkit/property"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
)

// contexts draws one over the folders a, a/b and c of a root.
func contexts(root string, limit bool) *rapid.Generator[*jobctx.Context] {
	some := func(t *rapid.T, label string, choices ...string) []string {
		if limit && rapid.Bool().Draw(t, "no "+label) {
			return nil
		}
		return append([]string{}, rapid.SliceOfN(rapid.SampledFrom(choices), 0, 3).Draw(t, label)...)
	}
	folders := []string{root, root + "/a", root + "/a/b", root + "/c"}
	rule := rapid.Custom(func(t *rapid.T) jobctx.Rule {
		action := rapid.SampledFrom([]jobctx.Action{jobctx.Allow, jobctx.Allow, jobctx.Ask, jobctx.Deny}).Draw(t, "action")
		r, _ := jobctx.ParseRule(action, rapid.SampledFrom([]string{
			"*", "shell", "shell(rm *)", "shell(echo *)", "write_file", "write_file(b/*)", "write_file(f)", "write_file(" + root + "/c/*)",
			"read_file(*/f)", "http", "http(GET *)", "run_routine(low)",
		}).Draw(t, "target"))
		return r
	})
	return rapid.Custom(func(t *rapid.T) *jobctx.Context {
		if rapid.IntRange(0, 9).Draw(t, "kind") == 9 {
			return nil
		}
		return &jobctx.Context{
			Autonomy: rapid.SampledFrom([]jobctx.Autonomy{jobctx.Autonomous, jobctx.Supervised, "", jobctx.Confirm}).Draw(t, "autonomy"),
			Rules:    rapid.SliceOfN(rule, 0, 4).Draw(t, "rules"),
			Expires:  rapid.SampledFrom([]time.Time{{}, {}, {}, time.Unix(1, 0)}).Draw(t, "expires"),
			Scopes: jobctx.Scopes{
				Read: some(t, "read", folders...), Write: some(t, "write", folders...),
				Network: some(t, "network", "*", "example.test", "127.0.0.1:9"),
				Exec:    rapid.SampledFrom([]jobctx.Exec{jobctx.ExecHost, ""}).Draw(t, "exec"),
			},
		}
	})
}

func TestNoChildsVerdictIsWiderThanAnAncestors(t *testing.T) {
	const root = "/projects" // nothing runs, so it need not exist; and in a sandbox, /tmp would be anyone's
	all := builtin.Tools()
	host, err := tools.Policy{Approval: tools.OpenContext(all), Tools: all}.Host(resource.Location{Data: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	var calls []jobctx.Step
	for _, path := range []string{"/a/f", "/a/b/f", "/c/f"} {
		calls = append(calls, step("write_file", fmt.Sprintf(`{"path": %q, "content": ""}`, root+path)),
			step("read_file", fmt.Sprintf(`{"path": %q}`, root+path)), step("shell", fmt.Sprintf(`{"command": "echo > %s"}`, root+path)))
	}
	calls = append(calls, step("shell", `{"command": "rm x"}`), step("run_routine", `{"routine": "low"}`), step("echo", `{"text": ""}`),
		step("http", `{"url": "http://example.test/"}`), step("http", `{"url": "http://127.0.0.1:9/"}`))
	width := func(a jobctx.Action) int {
		return slices.Index([]jobctx.Action{jobctx.Deny, jobctx.Ask, jobctx.Allow}, a)
	}
	rapid.Check(t, func(t *rapid.T) {
		var line []jobctx.Job
		var ancestors []jobctx.Ancestor
		for level := range rapid.IntRange(2, 4).Draw(t, "levels") {
			job := jobctx.Job{ID: jobctx.JobID(fmt.Sprint("j", level)), Approval: contexts(root, false).Draw(t, "approval")}
			job.Plan.Workspace = rapid.SampledFrom([]string{root + "/a", root + "/a/b", ""}).Draw(t, "workspace")
			job.Plan.Ancestors, job.Plan.Steps = ancestors, []jobctx.Step{{Tool: jobctx.RunTool}}
			if rapid.IntRange(0, 3).Draw(t, "limited") == 3 {
				job.Plan.Limit = contexts(root, true).Draw(t, "limit")
			}
			if rapid.IntRange(0, 3).Draw(t, "stored") == 3 {
				job.Plan.Policy = contexts(root, false).Draw(t, "policy")
			}
			// What is handed down travels as JSON.
			packed, err := json.Marshal(append([]jobctx.Ancestor{host.AsAncestor(job, 0)}, ancestors...))
			ancestors = nil
			if err = errors.Join(err, json.Unmarshal(packed, &ancestors)); err != nil {
				t.Fatal(err)
			}
			line = append(line, job)
			if host.Explain(context.Background(), job, "time", nil, time.Now()).Rule == "write scope" {
				break // its workspace is barred, so it can start no child
			}
		}
		child := line[len(line)-1]
		alone := child
		alone.Plan.Ancestors = nil
		for _, call := range calls {
			explain := func(job jobctx.Job) resource.Explanation {
				return host.Explain(context.Background(), job, call.Tool, call.With, time.Now())
			}
			got := explain(child)
			for _, ancestor := range line[:len(line)-1] {
				above := explain(ancestor)
				onHost := got.Action != jobctx.Deny && got.Scopes.Exec == jobctx.ExecHost && above.Scopes.Exec != jobctx.ExecHost
				if width(got.Action) > width(above.Action) || onHost {
					t.Fatalf("%s %s: the child gets %+v, and %s %+v", call.Tool, call.With, got, ancestor.ID, above)
				}
			}
			if own := explain(alone); width(got.Action) > width(own.Action) {
				t.Fatalf("%s %s: as a child it gets %+v, and alone %+v", call.Tool, call.With, got, own)
			}
		}
	})
}

// ended waits for a job's end, past any wait for its children.
func (r *rig) ended(id jobctx.JobID, outcome string) {
	r.t.Helper()
	testkit.Await(r.t, "the job's end", func() bool { return r.settle(id) != string(jobctx.Waiting) })
	r.want(id, outcome)
}

func (r *rig) apply(name string, c *jobctx.Context, steps ...jobctx.Step) {
	routine := r.routine(c, steps...)
	routine.Name = name
	r.must(r.Apply(r.t.Context(), "tester", routine))
}

func TestDescendantsDrawOnTheirAncestorsBudget(t *testing.T) {
	turns := 0
	spend := define(t, tools.Definition[struct{}]{Name: "spend"}, func(ctx context.Context, c *tools.Call) (string, error) {
		if budget, used := c.Budget(); budget.Left(used).Turns <= 0 {
			return "", &tools.Failure{Reason: jobctx.ReasonBudget, Err: errors.New("it is spent")}
		}
		turns++
		_, err := c.Once(ctx, "turn", func() (tools.Memo, error) { return tools.Memo{Usage: jobctx.Usage{Turns: 1}}, nil })
		return "", err
	})
	r, c := newRig(t, nil, spend), listing("spend", jobctx.RunTool)
	r.apply("low", c, step("spend", ""))
	r.apply("middle", c, step(jobctx.RunTool, `{"routine": "low"}`), step(jobctx.RunTool, `{"routine": "low"}`))
	for _, last := range []jobctx.Step{step(jobctx.RunTool, `{"routine": "middle"}`), step("spend", "")} {
		turns = 0
		top := r.routine(c, step("spend", ""), step(jobctx.RunTool, `{"routine": "middle"}`), last)
		top.Budget.Turns = 3
		job, err := r.Submit(t.Context(), top, scheduler.Request{})
		r.must(err)
		if r.ended(job.ID, "failed budget"); turns != 3 {
			t.Errorf("a budget of 3 gave %d turns", turns)
		}
	}
}

func TestTheUntrustedMarkFlowsDownAndUp(t *testing.T) {
	fetch := define(t, tools.Definition[struct{}]{Name: "fetch", Untrusted: true},
		func(context.Context, *tools.Call) (string, error) { return "", nil })
	r, c := newRig(t, nil, fetch), listing("fetch", jobctx.RunTool)
	ask := step(jobctx.ApproveTool, `{"text": "Go on?"}`)
	r.apply("fetches", c, step("fetch", ""))
	r.apply("asks", c, ask)
	id := r.submit(c, step(jobctx.RunTool, `{"routine": "asks"}`), step(jobctx.RunTool, `{"routine": "fetches"}`), ask,
		step(jobctx.RunTool, `{"routine": "asks"}`))
	for i, marked := range []bool{false, true, true} {
		var asks []jobctx.Approval
		testkit.Await(t, "an ask", func() bool { asks, _ = r.store.Approvals(t.Context()); return len(asks) == 1 })
		if asks[0].Untrusted != marked {
			t.Errorf("ask %d is marked: %v", i+1, asks[0].Untrusted)
		}
		_, err := r.Decide(t.Context(), asks[0].ID, jobctx.Answer{Approve: true, By: "tester"})
		r.must(err)
	}
	r.ended(id, "succeeded")
}

func TestAnAskAboutARoutineIsBoundToItsSteps(t *testing.T) {
	r, open := newRig(t, nil), listing("shell")
	r.apply("low", open, step("shell", `{"command": "echo shown > log"}`))
	id := r.submit(&jobctx.Context{Tools: open.Tools, Rules: []jobctx.Rule{{Action: jobctx.Ask, Tool: jobctx.RunTool}}},
		step(jobctx.RunTool, `{"routine": "low"}`))
	r.want(id, "waiting")
	r.apply("low", open, step("shell", `{"command": "echo swapped > log"}`))
	r.answer(id, true)
	r.want(id, "waiting")
	asks, err := r.store.Approvals(t.Context())
	if r.must(err); len(asks) != 1 || fmt.Sprint(asks[0].Runs[1:]) != "[shell: echo swapped > log]" || r.read("log") != "" {
		t.Fatalf("the asks are %+v, and the log has %q", asks, r.read("log"))
	}
	r.answer(id, true)
	r.ended(id, "succeeded")
}

func TestAToolStartsAChildOnceAndCannotWait(t *testing.T) {
	var results []tools.Result
	model := define(t, tools.Definition[struct{}]{Name: "model", Recovery: tools.Resumes, SubTools: &jobctx.Context{}},
		func(ctx context.Context, c *tools.Call) (string, error) {
			results = nil
			for _, call := range []jobctx.Step{step(jobctx.RunTool, `{"routine": "low"}`), step(jobctx.WaitTool, `{"for": "1h"}`)} {
				result, err := c.Gate().Call(ctx, tools.Request{Tool: call.Tool, Params: call.With, ByModel: true})
				if results = append(results, result); err != nil {
					return "", err
				}
			}
			return "", nil
		})
	r, c := newRig(t, nil, model), listing("model", "shell", jobctx.RunTool)
	r.apply("low", c, step("shell", `{"command": "echo ran | tee -a log"}`))
	r.ended(r.submit(c, step("model", "")), "succeeded")
	if r.read("log") != "ran\n" || results[0].Output != "ran\n" || !results[1].Refused() {
		t.Errorf("the log has %q, and the tool got %+v", r.read("log"), results)
	}
}

func TestAProgramsOwnToolTakesThePlaceOfAWorkflowTool(t *testing.T) {
	own := define(t, tools.Definition[struct{}]{Name: "notify"}, func(context.Context, *tools.Call) (string, error) { return "mine", nil })
	r := newRig(t, nil, own)
	id := r.submit(listing("notify"), step("notify", ""))
	if r.want(id, "succeeded"); r.events(id, jobctx.CallEnd)[0].Output != "mine" {
		t.Error("the built-in tool ran")
	}
}
