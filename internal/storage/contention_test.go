package storage_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// work claims and ends jobs through a store of its own, as a busy worker does, until stop is called.
func (r *rig) work(ended *atomic.Int64) (stop func()) {
	s := get(storage.Open(r.ctx, r.opts))(r)
	w := r.join(s, "busy")
	ctx, cancel := context.WithCancel(r.ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for ctx.Err() == nil {
			subqueue := storage.Subqueue("default/first")
			_ = s.Unblock(ctx)
			_, _ = s.Promote(ctx, subqueue, 50)
			first, _, _ := s.Envelopes(ctx, subqueue, "", 50)
			rest, _, _ := s.Envelopes(ctx, "default/rest", "", 50)
			leases, _, _ := s.Claim(ctx, &w, append(first, rest...))
			var jobs sync.WaitGroup
			for _, l := range leases {
				jobs.Go(func() { _, _ = l.End(r.ctx, jobctx.Succeeded, "", ""), ended.Add(1) })
			}
			jobs.Wait()
		}
	})
	return func() {
		cancel()
		loop.Wait()
		r.must(s.Close())
	}
}

// deadlocks closes the store, since PostgreSQL counts a connection's only once that has gone.
func (r *rig) deadlocks() (n int) {
	if r.must(r.Close()); r.opts.URL == "" {
		return 0
	}
	conn := get(pgx.Connect(r.ctx, r.opts.URL))(r)
	defer func() { r.must(conn.Close(r.ctx)) }()
	testkit.Await(r.t, "the other connections to go", func() bool {
		var open int
		r.must(conn.QueryRow(r.ctx, "SELECT numbackends, deadlocks FROM pg_stat_database WHERE datname = current_database()").Scan(&open, &n))
		return open == 1
	})
	return n
}

func TestReplacingBusyJobsMakesNoDeadlock(t *testing.T) {
	both(t, func(r *rig) {
		d := draft()
		d.Version, d.Overlap = r.apply(func(stored *resource.Routine) { stored.Folder = "/r" }).Version, jobctx.OverlapReplace
		var ended atomic.Int64
		stop := r.work(&ended)
		for range 40 {
			id := r.submit(d).Job.ID
			for r.outcome(id) == "queued" { // the next one then meets it as it ends
			}
		}
		stop()
		equal(r, "deadlocks", r.deadlocks(), 0)
	})
}

func TestRevokingABusyBacklogStopsAllOfIt(t *testing.T) {
	both(t, func(r *rig) {
		r.apply(func(stored *resource.Routine) { stored.Folder = "/r" })
		ask := r.park()
		last := get(r.Submit(r.ctx, slices.Repeat([]storage.Draft{draft()}, 5000), everywhere))(r)[4999].Job.ID
		var ended atomic.Int64
		stop := r.work(&ended)
		testkit.Await(r.t, "jobs to end", func() bool { return ended.Load() > 0 })
		get(r.Revoke(r.ctx, "r", "tester"))(r)
		stop()
		equal(r, "live jobs", len(get(r.Jobs(r.ctx, resource.JobFilter{State: jobctx.Queued}))(r)), 0)
		equal(r, "the waiting job", r.outcome(ask.Job), "cancelled revoked")
		equal(r, "its ask", get(r.Approval(r.ctx, ask.ID))(r).State, jobctx.Withdrawn)
		for _, id := range []jobctx.JobID{ask.Job, last} {
			events := get(r.Journal(r.ctx, id))(r)
			end := events[len(events)-1]
			equal(r, "the last event", end.Type == jobctx.JobEnd && end.Seq == int64(len(events)), true)
		}
		equal(r, "deadlocks", r.deadlocks(), 0)
	})
}

func TestARevocationThatWasCutShortStillStopsJobs(t *testing.T) {
	both(t, func(r *rig) {
		r.submit(draft())
		r.apply(func(stored *resource.Routine) { stored.Paused = resource.Revoked })
		l, _ := r.claim()
		equal(r, "what the worker hears before its first call", get(l.Flush(r.ctx))(r), jobctx.ReasonRevoked)
	})
}
