package storage_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestMain(m *testing.M) {
	code := m.Run()
	testkit.Shutdown()
	os.Exit(code)
}

// A rig is a store on a clock that the test moves, with one worker.
type rig struct {
	*storage.Store
	t      *testing.T
	ctx    context.Context
	opts   storage.Options
	ahead  atomic.Int64
	worker resource.Worker
}

// both runs a test on each database.
func both(t *testing.T, test func(*rig)) {
	t.Parallel()
	for name, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": testkit.Postgres} {
		t.Run(name, func(t *testing.T) {
			r := &rig{t: t, ctx: t.Context()}
			r.opts = storage.Options{Data: t.TempDir(), URL: url(t), Clock: func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }}
			r.Store = r.open(r.opts)
			r.worker = r.join(r.Store, "w")
			test(r)
		})
	}
}

func (r *rig) open(opts storage.Options) *storage.Store {
	r.t.Helper()
	s := get(storage.Open(r.ctx, opts))(r)
	r.t.Cleanup(func() { r.must(s.Close()) })
	return s
}

func (r *rig) join(s *storage.Store, name string) resource.Worker {
	w := s.NewWorker(name)
	w.Queues = []string{resource.DefaultQueue}
	r.must(s.Heartbeat(r.ctx, w))
	return w
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func get[T any](value T, err error) func(*rig) T {
	return func(r *rig) T {
		r.t.Helper()
		r.must(err)
		return value
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func everywhere(storage.Subqueue) bool { return true }

func draft() storage.Draft {
	return storage.Draft{Job: jobctx.Job{
		Routine: "r", Trigger: jobctx.ByHand, Approval: &jobctx.Context{Tools: []jobctx.ToolName{"shell"}},
		Plan: jobctx.Plan{Work: jobctx.Work{Steps: []jobctx.Step{{Tool: "time"}}}},
	}}
}

func (r *rig) submit(d storage.Draft) storage.Receipt {
	r.t.Helper()
	return get(r.Submit(r.ctx, []storage.Draft{d}, everywhere))(r)[0]
}

func (r *rig) retry(id jobctx.JobID, inherited ...execution.Entry) (storage.Receipt, error) {
	d := draft()
	d.Job.Trigger, d.Job.Plan.RetryOf, d.Job.Plan.Scratch = jobctx.ByRetry, id, id
	return r.SubmitRetry(r.ctx, d, inherited, everywhere)
}

// due does a reconciler's work, and returns the envelopes of all subqueues.
func (r *rig) due() (envelopes [][]byte) {
	r.t.Helper()
	r.must(r.Unblock(r.ctx))
	for _, subqueue := range get(r.Backlog(r.ctx))(r).Pending {
		get(r.Promote(r.ctx, subqueue, 1000))(r)
	}
	for subqueue := range get(r.Backlog(r.ctx))(r).Dispatched {
		jobs, _, err := r.Envelopes(r.ctx, subqueue, "", 1000)
		r.must(err)
		envelopes = append(envelopes, jobs...)
	}
	return envelopes
}

func (r *rig) claimAs(w resource.Worker, want int) []*storage.Lease {
	r.t.Helper()
	leases, _, err := r.Claim(r.ctx, &w, r.due())
	r.must(err)
	equal(r, "jobs claimed", len(leases), want)
	return leases
}

// claim takes the one job that is due.
func (r *rig) claim() (*storage.Lease, *execution.ClaimedJob) {
	r.t.Helper()
	l := r.claimAs(r.worker, 1)[0]
	return l, get(l.Open(r.ctx))(r)
}

func (r *rig) outcome(id jobctx.JobID) string {
	r.t.Helper()
	job := get(r.Job(r.ctx, id))(r)
	return strings.TrimSpace(fmt.Sprint(job.State, " ", job.Reason))
}

// park leaves a new job waiting, and returns its ask.
func (r *rig) park() jobctx.Approval {
	r.t.Helper()
	r.submit(draft())
	l, _ := r.claim()
	r.must(l.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Ask: &jobctx.Approval{Call: "1", Tool: "shell", GrantKey: "key", ExpiresAt: r.Now().Add(time.Hour)}}))
	asks := get(r.Approvals(r.ctx))(r)
	return asks[len(asks)-1]
}

func (r *rig) apply(change func(*resource.Routine)) resource.Routine {
	r.t.Helper()
	r.must(r.Edit(r.ctx, []string{"r"}, "tester", func(stored *resource.Routine) (string, error) {
		change(stored)
		return "applied", nil
	}))
	return get(r.Routine(r.ctx, "r"))(r)
}
