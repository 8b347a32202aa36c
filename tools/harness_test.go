package tools_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
	"github.com/remit-run/remit/worker"
)

// A rig is a real store, queue, scheduler and worker in this process, on a clock that the test moves.
type rig struct {
	*scheduler.Scheduler
	t     *testing.T
	store *storage.Store
	dir   string
	ahead atomic.Int64
}

// newRig gives the worker the built-in tools and some more. A nil policy allows them all.
func newRig(t *testing.T, policy *jobctx.Context, more ...tools.Tool) *rig {
	r := &rig{t: t}
	var err error
	r.dir, err = filepath.EvalSymlinks(t.TempDir())
	r.must(err)
	st, err := storage.Open(t.Context(), storage.Options{Data: t.TempDir(), Clock: func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }})
	r.must(err)
	r.store = st
	quiet, all := slog.New(slog.DiscardHandler), append(builtin.Tools(), more...)
	r.Scheduler, err = scheduler.New((*store.Store)(st), scheduler.Options{Log: quiet})
	r.must(err)
	w, err := worker.New((*store.Store)(st), worker.Options{Policy: tools.Policy{Approval: cmp.Or(policy, tools.OpenContext(all)), Tools: all}, Log: quiet})
	r.must(err)
	done := make(chan error)
	go func() { done <- w.Run(t.Context()) }()
	go func() { done <- r.Reconcile(t.Context()) }()
	t.Cleanup(func() { r.must(errors.Join(<-done, <-done, r.Close(), st.Close())) })
	<-w.Ready()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) routine(c *jobctx.Context, steps ...jobctx.Step) jobctx.Routine {
	return jobctx.Routine{Name: "r", Approval: c, Work: jobctx.Work{Workspace: r.dir, Steps: steps}}
}

func (r *rig) submit(c *jobctx.Context, steps ...jobctx.Step) jobctx.JobID {
	r.t.Helper()
	job, err := r.Submit(r.t.Context(), r.routine(c, steps...), scheduler.Request{})
	r.must(err)
	return job.ID
}

// settle waits until a job waits or has ended, and returns its state and reason.
func (r *rig) settle(id jobctx.JobID) (outcome string) {
	r.t.Helper()
	testkit.Await(r.t, "the job", func() bool {
		job, err := r.store.Job(r.t.Context(), id)
		r.must(err)
		outcome = strings.TrimSpace(fmt.Sprint(job.State, " ", job.Reason))
		return job.State == jobctx.Waiting || job.State.Ended()
	})
	return outcome
}

func (r *rig) want(id jobctx.JobID, outcome string) {
	r.t.Helper()
	if got := r.settle(id); got != outcome {
		r.t.Fatalf("the job is %s, want %s: %+v", got, outcome, r.events(id, jobctx.JobEnd))
	}
}

func (r *rig) events(id jobctx.JobID, kind jobctx.EventType) []jobctx.Event {
	r.t.Helper()
	events, err := r.store.Journal(r.t.Context(), id)
	r.must(err)
	return slices.DeleteFunc(events, func(e jobctx.Event) bool { return e.Type != kind })
}

func (r *rig) answer(id jobctx.JobID, approve bool) {
	r.t.Helper()
	r.want(id, "waiting")
	asks := r.events(id, jobctx.ApprovalRequested)
	_, err := r.Decide(r.t.Context(), asks[len(asks)-1].ApprovalID, jobctx.Answer{Approve: approve, By: "tester", Note: "a note"})
	r.must(err)
}

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

func step(tool jobctx.ToolName, with string) jobctx.Step {
	return jobctx.Step{Tool: tool, With: json.RawMessage(with)}
}

func listing(names ...jobctx.ToolName) *jobctx.Context { return &jobctx.Context{Tools: names} }

// define makes a tool without parameters.
func define(t *testing.T, d tools.Definition[struct{}], run func(context.Context, *tools.Call) (string, error)) tools.Tool {
	d.Run = func(ctx context.Context, c *tools.Call, _ struct{}) (string, error) { return run(ctx, c) }
	tool, err := tools.New(d)
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func writing(path string) tools.Request {
	return tools.Request{Tool: "write_file", Params: json.RawMessage(`{"path": "` + path + `", "content": "x"}`)}
}
