package tools_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
)

func TestAToolsGateOnlyNarrows(t *testing.T) {
	for name, tt := range map[string]struct {
		job, sub, limit *jobctx.Context
		layer           jobctx.LayerName
	}{
		"all allow":    {listing("outer", "write_file"), listing("write_file"), nil, ""},
		"no sub-tools": {listing("outer", "write_file"), nil, nil, "outer"},
		"not its own":  {listing("outer", "write_file"), listing("read_file"), nil, "outer"},
		"only allows":  {listing("outer", "write_file"), &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Allow, Tool: "write_file", Pattern: "other"}}}, nil, "outer"},
		"not the job":  {listing("outer"), listing("write_file"), nil, "job"},
		"not the step": {listing("outer", "write_file"), listing("write_file"), listing("http"), "step"},
	} {
		t.Run(name, func(t *testing.T) {
			leaked := make(chan tools.Gate, 1)
			r := newRig(t, nil, define(t, tools.Definition[struct{}]{Name: "outer", SubTools: tt.sub}, func(ctx context.Context, c *tools.Call) (string, error) {
				leaked <- c.Gate()
				_, err := c.Gate().Call(ctx, writing("out"))
				return "", err
			}))
			id := r.submit(tt.job, jobctx.Step{Tool: "outer", Limit: tt.limit})
			r.want(id, "succeeded")
			denials := append(r.events(id, jobctx.CallDenied), jobctx.Event{})
			if (r.read("out") != "") != (tt.layer == "") || denials[0].Layer != tt.layer {
				t.Errorf("written: %q; denied by %q, want %q", r.read("out"), denials[0].Layer, tt.layer)
			}
			for _, gate := range []tools.Gate{<-leaked, {}, new(tools.Call).Gate()} {
				if _, err := gate.Call(t.Context(), writing("late")); err == nil || r.read("late") != "" {
					t.Error("a gate with no running call behind it ran a tool")
				}
			}
		})
	}
}

func TestAnAskAtDepthResumesWithNothingRepeated(t *testing.T) {
	var counted, produced atomic.Int32
	count := define(t, tools.Definition[struct{}]{Name: "count"}, func(context.Context, *tools.Call) (string, error) { return fmt.Sprint(counted.Add(1)), nil })
	inner := define(t, tools.Definition[struct{}]{Name: "inner", SubTools: &jobctx.Context{}}, func(ctx context.Context, c *tools.Call) (said string, _ error) {
		_, _ = c.Once(ctx, "choice", func() (tools.Memo, error) { return tools.Memo{Data: fmt.Append(nil, produced.Add(1))}, nil })
		for _, req := range []tools.Request{{Tool: "count"}, writing("first"), writing("second"), {Tool: "count"}} {
			result, _ := c.Gate().Call(ctx, req) // a tool that ignores the halt gains nothing by it
			said += result.Output + result.Error + ";"
		}
		return said, nil
	})
	outer := define(t, tools.Definition[struct{}]{Name: "outer", SubTools: &jobctx.Context{}}, func(ctx context.Context, c *tools.Call) (string, error) {
		result, err := c.Gate().Call(ctx, tools.Request{Tool: "inner"})
		return result.Output, err
	})
	r := newRig(t, nil, count, inner, outer)
	id := r.submit(&jobctx.Context{Autonomy: jobctx.Supervised, Tools: []jobctx.ToolName{"outer", "inner", "count"}}, step("outer", ""))
	if r.want(id, "waiting"); counted.Load() != 1 || r.read("first") != "" {
		t.Fatal("something ran past the ask")
	}
	r.answer(id, true)
	r.answer(id, false)
	r.want(id, "succeeded")
	ends := r.events(id, jobctx.CallEnd)
	const want = "1;wrote 1 bytes to first;tester denied the call of write_file: a note;2;"
	if got := ends[len(ends)-1].Output; got != want || produced.Load() != 1 || r.read("second") != "" || ends[1].Call != "1.1.2" {
		t.Errorf("got %q after %d memos: %+v", got, produced.Load(), ends)
	}
}

func TestPanicsAndTimeoutsFailOnlyTheirCall(t *testing.T) {
	var ran atomic.Bool
	r := newRig(t, nil,
		define(t, tools.Definition[struct{}]{Name: "panics"}, func(context.Context, *tools.Call) (string, error) { panic("boom") }),
		define(t, tools.Definition[struct{}]{Name: "hangs", Timeout: time.Millisecond}, func(ctx context.Context, _ *tools.Call) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}),
		define(t, tools.Definition[struct{}]{Name: "undecidable", Prepare: func(tools.Site, struct{}) (tools.Intent, error) { panic("boom") }},
			func(context.Context, *tools.Call) (string, error) { ran.Store(true); return "", nil }))
	id := r.submit(listing("*"), jobctx.Step{Tool: "panics", MayFail: true}, jobctx.Step{Tool: "hangs", MayFail: true}, step("time", ""))
	r.want(id, "succeeded")
	if ends := r.events(id, jobctx.CallEnd); !strings.Contains(ends[0].Error, "boom") || ends[1].Reason != "timeout" || !ends[2].OK {
		t.Errorf("%+v", ends)
	}
	for _, s := range []jobctx.Step{
		step("undecidable", ""), step("nonesuch", ""), step("echo", `{"txet": "x"}`), step("echo", `[]`),
		step("shell", `{"command": "echo ${{ inputs.x }}"}`), step("echo", `{"text": "${{ secrets.X }}"}`),
	} {
		id := r.submit(listing("*"), s)
		if r.want(id, "failed denied"); len(r.events(id, jobctx.CallDenied)) != 1 || len(r.events(id, jobctx.CallStart)) != 0 || ran.Load() {
			t.Errorf("%s %s was not a recorded denial", s.Tool, s.With)
		}
	}
}

func TestParametersAreCoercedOnce(t *testing.T) {
	r := newRig(t, nil)
	id := r.submit(listing("*"), step("write_file", `{"path": 1.10, "content": "a\na\nc\n"}`),
		step("apply_patch", `{"path": "1.10", "old_string": "a", "new_string": true, "replace_all": "True"}`),
		step("read_file", `{"path": "1.10", "offset": "2", "limit": null}`))
	if r.want(id, "succeeded"); r.events(id, jobctx.CallEnd)[2].Output != "true\nc\n" {
		t.Errorf("%+v", r.events(id, jobctx.CallEnd))
	}
}

func TestAContextExpiresWhileItsJobWaits(t *testing.T) {
	r := newRig(t, nil)
	id := r.submit(&jobctx.Context{Autonomy: jobctx.Supervised, Expires: time.Now().Add(time.Hour)}, step("write_file", string(writing("out").Params)))
	r.want(id, "waiting")
	r.ahead.Store(int64(2 * time.Hour))
	r.answer(id, true)
	if r.want(id, "failed denied"); r.read("out") != "" {
		t.Error("an approval lifted a deny")
	}
}

func TestAnAskExpires(t *testing.T) {
	r := newRig(t, nil)
	id := r.submit(&jobctx.Context{Autonomy: jobctx.Supervised}, step("write_file", string(writing("out").Params)))
	r.want(id, "waiting")
	r.ahead.Store(int64(23 * time.Hour))
	testkit.Await(t, "the ask to expire", func() bool { return r.settle(id) == "failed approval_expired" })
	if r.read("out") != "" {
		t.Error("the call ran")
	}
}

func TestAnElevationExpires(t *testing.T) {
	r := newRig(t, nil)
	outside := filepath.Join(t.TempDir(), "out")
	r.must(r.Apply(t.Context(), "tester", r.routine(listing("shell"), step("shell", `{"command": "touch `+outside+`"}`))))
	_, err := routines.Set(t.Context(), r.store, "r", "tester", routines.Settings{"elevated": "30m"}, false)
	r.must(err)
	trigger := func() jobctx.JobID {
		job, err := r.Trigger(t.Context(), "r", scheduler.Request{})
		r.must(err)
		return job.ID
	}
	during := trigger()
	r.want(during, "waiting")
	r.ahead.Store(int64(30 * time.Minute))
	r.answer(during, true)
	r.want(during, "failed tool_error")
	r.want(trigger(), "failed tool_error")
	if _, err := os.Stat(outside); err == nil {
		t.Error("the shell ran on the host after the elevation ended")
	}
}

func TestACallThatHasEndedDoesNothing(t *testing.T) {
	var reached atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer web.Close()
	leaked := make(chan *tools.Call, 1)
	shell := func(tools.Site, struct{}) (tools.Intent, error) { return tools.Intent{Shell: true}, nil }
	r := newRig(t, nil, define(t, tools.Definition[struct{}]{Name: "leaks", Prepare: shell}, func(_ context.Context, c *tools.Call) (string, error) {
		leaked <- c
		return "", nil
	}))
	granted := listing("leaks")
	granted.Network = []string{web.Listener.Addr().String()}
	r.want(r.submit(granted, step("leaks", "")), "succeeded")
	c := <-leaked
	if _, err := c.Exec(t.Context(), "echo x > late", nil); err == nil || r.read("late") != "" {
		t.Error("it ran a command")
	}
	if _, err := (&http.Client{Transport: c.Transport()}).Get(web.URL); err == nil || reached.Load() {
		t.Error("it made a request")
	}
}

func TestPatternsMatchTheMainParameterByDefault(t *testing.T) {
	type params struct {
		Tag string `json:"tag"`
	}
	deployed := make(chan string, 2)
	deploy, err := tools.New(tools.Definition[params]{Name: "deploy", Main: "tag", Run: func(_ context.Context, _ *tools.Call, p params) (string, error) {
		deployed <- p.Tag
		return "", nil
	}})
	r := newRig(t, nil, deploy)
	r.must(err)
	c := &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Allow, Tool: "deploy", Pattern: "v*"}, {Action: jobctx.Deny, Tool: "deploy", Pattern: "*-prod"}}}
	r.want(r.submit(c, step("deploy", `{"tag": "v1"}`), step("deploy", `{"tag": "v1-prod"}`)), "failed denied")
	if len(deployed) != 1 || <-deployed != "v1" {
		t.Error("the denied tag was deployed, or the allowed one was not")
	}
}

func TestDeniesMatchAsPeopleTypeThem(t *testing.T) {
	r := newRig(t, nil)
	touch, write := step("shell", `{"command": "touch  private"}`), step("write_file", `{"path": "private", "content": "x"}`)
	for _, tt := range []struct {
		pattern string
		step    jobctx.Step
		want    string
	}{
		{"touch  private *", touch, "failed denied"}, {"touch\u00a0*", touch, "failed denied"}, {"touch\tpriv*", touch, "failed denied"},
		{r.dir + "/priv*", write, "failed denied"},
		{"/*", write, "succeeded"}, // it means what lies outside the workspace
	} {
		c := listing("*")
		c.Rules = []jobctx.Rule{{Action: jobctx.Deny, Tool: tt.step.Tool, Pattern: tt.pattern}}
		r.want(r.submit(c, tt.step), tt.want)
		if _, err := os.Stat(filepath.Join(r.dir, "private")); (err == nil) != (tt.want == "succeeded") {
			t.Errorf("%q: %v", tt.pattern, err)
		}
	}
}

func TestAProgramsRoutineIsCheckedBeforeItIsStored(t *testing.T) {
	r := newRig(t, nil)
	for want, spoil := range map[string]func(*jobctx.Routine){
		`workspace "." is relative`: func(x *jobctx.Routine) { x.Workspace = "." },
		`scope "." is relative`:     func(x *jobctx.Routine) { x.Approval.Write = []string{"."} },
		"not a tool's name":         func(x *jobctx.Routine) { x.Approval.Rules = []jobctx.Rule{{Action: jobctx.Deny, Tool: "shell(pwd)"}} },
		"step 2: unknown exec":      func(x *jobctx.Routine) { x.Steps[1].Limit = &jobctx.Context{Scopes: jobctx.Scopes{Exec: "box"}} },
		"no earlier step's id":      func(x *jobctx.Routine) { x.Steps[1].If = jobctx.Condition{Step: "b", State: jobctx.Failed} },
		"succeeded, failed or":      func(x *jobctx.Routine) { x.Steps[1].If = jobctx.Condition{Step: "a"} },
		"an earlier step has":       func(x *jobctx.Routine) { x.Steps[1].ID = "a" },
	} {
		routine := r.routine(listing("*"), jobctx.Step{ID: "a", Tool: "time"}, jobctx.Step{ID: "b", Tool: "time"})
		spoil(&routine)
		_, err := r.Submit(t.Context(), routine, scheduler.Request{})
		for _, err := range []error{err, r.Apply(t.Context(), "tester", routine)} {
			if !errors.Is(err, scheduler.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
	if _, err := (tools.Policy{Approval: &jobctx.Context{Scopes: jobctx.Scopes{Read: []string{"."}}}}).Host(r.store.Location()); err == nil {
		t.Error("a worker took a relative scope")
	}
}
