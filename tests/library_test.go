package tests

import (
	"encoding/json"
	"errors"
	"log/slog"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
	"github.com/remit-run/remit/worker"
)

func TestExportedNamesTakeAJobThroughAnAsk(t *testing.T) {
	t.Parallel()
	ctx, quiet, all := t.Context(), slog.New(slog.DiscardHandler), builtin.Tools()
	st, err := store.Open(ctx, store.Options{Data: t.TempDir()})
	must(t, err)
	sched, err := scheduler.New(st, scheduler.Options{Log: quiet})
	must(t, err)
	w, err := worker.New(st, worker.Options{Policy: tools.Policy{Approval: tools.OpenContext(all), Tools: all}, Log: quiet})
	must(t, err)
	done := make(chan error)
	go func() { done <- sched.Run(ctx) }()
	go func() { done <- w.Run(ctx) }()
	t.Cleanup(func() { must(t, errors.Join(<-done, <-done, sched.Close(), st.Close())) })

	must(t, st.SetSecret(ctx, "TOKEN", "ten-letter"))
	must(t, sched.Apply(ctx, "tester", jobctx.Routine{
		Name: "r", Approval: &jobctx.Context{Autonomy: jobctx.Supervised, Scopes: jobctx.Scopes{Secrets: []string{"TOKEN"}}},
		Work: jobctx.Work{Steps: []jobctx.Step{{Tool: "shell", With: json.RawMessage(`{"command": "echo $TOKEN ${#TOKEN}"}`), Secrets: []string{"TOKEN"}}}},
	}))
	job, err := sched.Trigger(ctx, "r", scheduler.Request{})
	must(t, err)
	var asks []jobctx.Approval
	testkit.Await(t, "the ask", func() bool { asks, _ = st.Approvals(ctx); return len(asks) > 0 })
	if waiting, err := st.Jobs(ctx, store.Filter{State: jobctx.Waiting}); err != nil || len(waiting) != 1 {
		t.Errorf("waiting: %v, %v", waiting, err)
	}
	_, err = sched.Decide(ctx, asks[0].ID, jobctx.Answer{Approve: true, By: "tester"})
	must(t, err)
	_, err = sched.Wait(ctx, job)
	must(t, err)
	events, err := st.Journal(ctx, job.ID)
	must(t, err)
	if end := events[len(events)-2]; end.Output != "*** 10\n" {
		t.Errorf("the call ended with %+v", end)
	}

	_, again := sched.Decide(ctx, asks[0].ID, jobctx.Answer{By: "tester"})
	_, missing := st.Job(ctx, "nonesuch")
	_, empty := sched.Submit(ctx, jobctx.Routine{}, scheduler.Request{})
	if !errors.Is(again, store.ErrConflict) || !errors.Is(missing, store.ErrNotFound) || !errors.Is(empty, scheduler.ErrInvalid) {
		t.Errorf("errors of the wrong kinds: %v; %v; %v", again, missing, empty)
	}
}
