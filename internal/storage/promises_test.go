package storage_test

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

func TestOfJobsThatTakeTurnsOneIsClaimedWhateverWasDispatched(t *testing.T) {
	both(t, func(r *rig) {
		d := draft()
		d.Overlap, d.Alone = jobctx.OverlapQueue, true
		for range 8 {
			r.submit(d)
		}
		r.must(r.Exec("UPDATE jobs SET hold = 0")) // as if each submission had missed the others
		var claims sync.WaitGroup
		var won atomic.Int64
		for _, envelope := range r.due() {
			other := r.open(r.opts)
			w := r.join(other, "other")
			claims.Go(func() {
				leases, _, err := other.Claim(r.ctx, &w, [][]byte{envelope})
				if err != nil {
					r.t.Error(err)
				}
				won.Add(int64(len(leases)))
			})
		}
		claims.Wait()
		equal(r, "jobs claimed", won.Load(), 1)
		r.claimAs(r.worker, 0)
	})
}

func TestAnInterruptedRevocationLeavesNothingToApproveOrRun(t *testing.T) {
	both(t, func(r *rig) {
		r.apply(func(stored *resource.Routine) { stored.Description = "r" })
		answered, left := r.park(), r.park()
		r.must(r.BeginRevoke(r.ctx, "r"))
		r.apply(func(stored *resource.Routine) { stored.Paused = "" })

		_, err := r.Decide(r.ctx, answered.ID, jobctx.Answer{Approve: true, By: "tester"})
		equal(r, "the approval is refused", errors.Is(err, refusal.ErrConflict), true)
		equal(r, "its job", r.outcome(answered.Job), "cancelled revoked")

		r.ahead.Store(int64(time.Second))
		later := r.submit(draft())
		r.must(r.FinishRevocations(r.ctx))
		equal(r, "the other job", r.outcome(left.Job), "cancelled revoked")
		equal(r, "a job made afterwards", r.outcome(later.Job.ID), "queued")
		equal(r, "unfinished revocations", get(r.Count("revocations"))(r), 0)
	})
}

func TestADamagedAskHoldsUpNoOther(t *testing.T) {
	both(t, func(r *rig) {
		damaged, sound := r.park(), r.park()
		r.must(r.Exec("UPDATE approvals SET body = 'x' WHERE id = ?", damaged.ID))
		equal(r, "asks listed", len(get(r.Approvals(r.ctx))(r)), 2)
		r.ahead.Store(int64(2 * time.Hour))
		r.must(r.ExpireAsks(r.ctx))
		equal(r, "the damaged ask's job", r.outcome(damaged.Job), "failed approval_expired")
		equal(r, "the other", r.outcome(sound.Job), "failed approval_expired")
	})
}

func TestFollowReturnsAnErrorThatIsNoOutage(t *testing.T) {
	both(t, func(r *rig) {
		job := r.submit(draft()).Job
		r.must(r.Exec("DROP TABLE journal"))
		err := r.Follow(r.ctx, job.ID, func(jobctx.Event) error { return nil })
		equal(r, "it fails", err != nil && r.ctx.Err() == nil, true)
	})
}

func TestAJobWithUnknownKeysIsLeftToANewerVersion(t *testing.T) {
	both(t, func(r *rig) {
		for _, edit := range [][2]string{
			{`"approval":{`, `"approval":{"from_the_future":1,`},
			{`"approval":{`, `"approval":{"autonomy":"future",`},
			{`"plan":{`, `"plan":{"from_the_future":1,`},
			{`"tool":"time"`, `"tool":"time","limit":{"from_the_future":1}`},
			{`,"routine":`, `,"from_the_future":1,"routine":`},
		} {
			receipt := r.submit(draft())
			r.must(r.ReplaceEnvelope(bytes.Replace(receipt.Dispatch.Envelope, []byte(edit[0]), []byte(edit[1]), 1)))
			known := r.submit(draft())
			equal(r, edit[1]+": claimed", r.claimAs(r.worker, 1)[0].ID(), known.Job.ID)
			equal(r, edit[1], r.outcome(receipt.Job.ID), "queued")

			r.must(r.Cancel(r.ctx, receipt.Job.ID))
			_, err := r.History(r.ctx, receipt.Job.ID)
			equal(r, edit[1]+": its retry is refused", errors.Is(err, storage.ErrNewer), true)
		}
	})
}

func TestARoutineWithUnknownKeysMakesNoJob(t *testing.T) {
	both(t, func(r *rig) {
		r.apply(func(stored *resource.Routine) { stored.Description = "r" })
		r.must(r.Exec(`UPDATE routines SET spec = '{"name":"r","approval":{"rules":[{"action":"allow","tool":"shell","from_the_future":1}]}}'`))
		_, err := r.Routine(r.ctx, "r")
		equal(r, "it is refused", errors.Is(err, storage.ErrNewer), true)
	})
}

func TestARulesetGoesWithItsLastJob(t *testing.T) {
	both(t, func(r *rig) {
		run := func(tool jobctx.ToolName) jobctx.JobID {
			r.submit(draft())
			l, _ := r.claim()
			l.Record(jobctx.Event{Type: jobctx.JobStart, Tools: []jobctx.ToolName{tool}}, nil)
			r.must(l.End(r.ctx, jobctx.Succeeded, "", ""))
			return l.ID()
		}
		run("old")
		run("both")
		r.ahead.Store(int64(time.Hour))
		kept := run("both")
		for get(r.Prune(r.ctx, r.Now().Add(-time.Minute)))(r) {
		}
		equal(r, "rulesets", get(r.Count("rulesets"))(r), 1)
		equal(r, "the kept job's tools", get(r.Journal(r.ctx, kept))(r)[1].Tools[0], "both")
	})
}

func TestAResumedJobsJournalIsReadOnce(t *testing.T) {
	both(t, func(r *rig) {
		ask := r.park()
		for round := 1; round <= 3; round++ {
			get(r.Decide(r.ctx, ask.ID, jobctx.Answer{Approve: true, By: "tester"}))(r)
			l, past := r.claim()
			equal(r, "events", len(past.Events), 2*round)
			equal(r, "asks", len(past.Approvals), round)
			equal(r, "the first ask", past.Approvals[0].State, jobctx.Approved)
			r.must(r.Exec("UPDATE journal SET body = 'reading this again would fail'"))
			r.must(l.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Ask: &ask}))
			ask = get(r.Approvals(r.ctx))(r)[0]
		}
	})
}
