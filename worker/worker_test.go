package worker_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/worker"
)

func TestStepsSeeEarlierResults(t *testing.T) {
	r := newRig(t)
	r.start(worker.Options{})
	work := steps("", "skipped", "after ${{ steps.a.output }}", "", "never")
	work.Steps[0] = noting(noteParams{Text: "a", Fail: true})
	work.Steps[0].ID, work.Steps[0].MayFail = "a", true
	work.Steps[1].If = jobctx.Condition{Step: "a", State: jobctx.Succeeded}
	work.Steps[3] = noting(noteParams{Text: "b", Fail: true})
	r.want(r.submit(work), jobctx.Failed, jobctx.ReasonToolError, "a", "after a", "b")
}

func TestAFailedStepIsTriedAsOftenAsItsRetriesSay(t *testing.T) {
	r := newRig(t)
	r.start(worker.Options{})
	step := noting(noteParams{Text: "a", Fail: true})
	step.Retries, step.Backoff = 2, jobctx.Duration(time.Millisecond)
	r.want(r.submit(jobctx.Work{Steps: []jobctx.Step{step}}), jobctx.Failed, jobctx.ReasonToolError, "a", "a", "a")
}

func TestCancelStopsTheCallAndFreesItsSlot(t *testing.T) {
	r := newRig(t)
	r.start(worker.Options{Slots: 1})
	r.reset(untilStopped)
	first := r.submit(steps("a", "never"))
	r.awaitNotes(1)
	r.reset(nil)
	second := r.submit(steps("b"))
	_, err := r.Cancel(t.Context(), first)
	r.must(err)
	r.want(second, jobctx.Succeeded, "", "b")
	r.want(first, jobctx.Cancelled, jobctx.ReasonCancelled, "b")
}

func TestSlotsBoundTheCallsUnderWay(t *testing.T) {
	const slots, jobs = 3, 60
	r := newRig(t)
	var underWay atomic.Int32
	full := make(chan struct{})
	filled := sync.OnceFunc(func() { close(full) })
	r.reset(func(context.Context, noteParams) error {
		now := underWay.Add(1)
		defer underWay.Add(-1)
		if now > slots {
			t.Errorf("%d calls are under way in %d slots", now, slots)
		}
		if now >= slots {
			filled()
		}
		<-full
		time.Sleep(time.Millisecond) // a job that starts too soon then meets this one
		return nil
	})
	var ids []jobctx.JobID
	for range jobs {
		ids = append(ids, r.submit(steps("a", "b")))
	}
	r.start(worker.Options{Slots: slots})
	for _, id := range ids {
		if job := r.ended(id); job.State != jobctx.Succeeded {
			t.Errorf("a job is %s (%s)", job.State, job.Detail)
		}
	}
}

func TestAJobEndsAtItsTimeout(t *testing.T) {
	r := newRig(t)
	r.start(worker.Options{})
	r.reset(untilStopped)
	work := steps("a")
	work.Timeout = jobctx.Duration(50 * time.Millisecond)
	if job := r.ended(r.submit(work)); job.State != jobctx.Failed || job.Reason != jobctx.ReasonTimeout {
		t.Errorf("the job is %s (%s)", job.State, job.Reason)
	}
}

func TestANewPolicyGovernsARunningJobsNextCall(t *testing.T) {
	r := newRig(t)
	w, _ := r.start(worker.Options{})
	r.reset(func(context.Context, noteParams) error {
		closed := &jobctx.Context{Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: "note"}}}
		return w.SetPolicy(tools.Policy{Approval: closed, Tools: r.tools})
	})
	r.want(r.submit(steps("a", "never")), jobctx.Failed, jobctx.ReasonDenied, "a")
}

func TestACallThatAShutdownCutsShortDoesNotRunAgain(t *testing.T) {
	r := newRig(t)
	_, stop := r.start(worker.Options{Grace: time.Millisecond})
	r.reset(untilStopped)
	id := r.submit(steps("a", "never"))
	r.awaitNotes(1)
	stop()
	r.start(worker.Options{})
	r.want(id, jobctx.Failed, jobctx.ReasonInterrupted, "a")
}
