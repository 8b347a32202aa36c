package storage_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestManyProcessesMigrateAtOnce(t *testing.T) {
	both(t, func(r *rig) {
		opts := storage.Options{Data: r.t.TempDir()}
		if r.opts.URL != "" {
			opts.URL = testkit.Postgres(r.t)
		}
		sites := make([]string, 6)
		var group sync.WaitGroup
		for i := range sites {
			group.Go(func() {
				if s, err := storage.Open(r.ctx, opts); err != nil {
					r.t.Error(err)
				} else {
					sites[i] = fmt.Sprint(s.Location(), s.Close())
				}
			})
		}
		group.Wait()
		equal(r, "installations", len(slices.Compact(sites)), 1)
	})
}

func TestAKeyMakesOneJob(t *testing.T) {
	both(t, func(r *rig) {
		ids := make([]jobctx.JobID, 8)
		var group sync.WaitGroup
		for i := range ids {
			s := r.open(r.opts)
			group.Go(func() {
				d := draft()
				d.Key = "once"
				ids[i] = get(s.Submit(r.ctx, []storage.Draft{d}, nil))(r)[0].Job.ID
			})
		}
		group.Wait()
		equal(r, "jobs", [2]int{len(slices.Compact(ids)), len(get(r.Jobs(r.ctx, resource.JobFilter{}))(r))}, [2]int{1, 1})
	})
}

func TestOverlap(t *testing.T) {
	both(t, func(r *rig) {
		with := func(o jobctx.Overlap) jobctx.JobID {
			d := draft()
			d.Overlap = o
			return r.submit(d).Job.ID
		}
		ask := r.park()
		equal(r, "beside a waiting job", r.outcome(with(jobctx.OverlapSkip)), "skipped overlap")
		second, third := with(jobctx.OverlapQueue), with(jobctx.OverlapQueue)
		r.claimAs(r.worker, 0)
		r.must(r.Cancel(r.ctx, ask.Job))
		l, _ := r.claim()
		equal(r, "next in line", l.ID(), second)
		with(jobctx.OverlapReplace)
		equal(r, "the queued one", r.outcome(third), "cancelled replaced")
		r.claimAs(r.worker, 0)
		r.must(l.End(r.ctx, jobctx.Cancelled, get(l.Flush(r.ctx))(r), ""))
		equal(r, "the running one", r.outcome(second), "cancelled replaced")
		r.claimAs(r.worker, 1)
		equal(r, "tallies", fmt.Sprint(len(get(r.Tallies(r.ctx, r.Now().Add(-time.Hour)))(r)), len(get(r.Tallies(r.ctx, time.Time{}))(r))), "4 1")
	})
}

func TestTwoAnswersGiveOneOutcome(t *testing.T) {
	both(t, func(r *rig) {
		ask := r.park()
		errs := make([]error, 6)
		var group sync.WaitGroup
		for i := range errs {
			s := r.open(r.opts)
			group.Go(func() {
				_, errs[i] = s.Decide(r.ctx, ask.ID, jobctx.Answer{Approve: i%2 == 0, By: fmt.Sprint("user", i)})
			})
		}
		group.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner && (err == nil || !strings.Contains(err.Error(), fmt.Sprint("by user", winner))) {
				r.t.Errorf("user%d was told: %v", i, err)
			}
		}
		equal(r, "state", r.outcome(ask.Job), []string{"queued", "failed approval_denied"}[winner%2])
	})
}

func TestAsksAndGrantsExpire(t *testing.T) {
	both(t, func(r *rig) {
		swept, late, granted := r.park(), r.park(), r.park()
		get(r.Decide(r.ctx, granted.ID, jobctx.Answer{Approve: true, Always: true, By: "tester"}))(r)
		l, _ := r.claim()
		r.ahead.Store(int64(59 * time.Minute))
		r.must(r.ExpireAsks(r.ctx))
		equal(r, "before its time", r.outcome(swept.Job), "waiting")

		r.ahead.Store(int64(time.Hour))
		_, err := r.Decide(r.ctx, late.ID, jobctx.Answer{Approve: true, By: "tester"})
		equal(r, "a late answer is refused", errors.Is(err, refusal.ErrConflict), true)
		r.must(r.ExpireAsks(r.ctx))
		equal(r, "states", r.outcome(swept.Job)+", "+r.outcome(late.Job), "failed approval_expired, failed approval_expired")

		for ahead, want := range map[time.Duration]bool{30*24*time.Hour - time.Minute: true, 30 * 24 * time.Hour: false} {
			r.ahead.Store(int64(ahead))
			equal(r, "granted after "+ahead.String(), get(l.Grant(r.ctx, "r", "key"))(r) != nil, want)
			equal(r, "listed", len(get(r.Grants(r.ctx))(r)) == 1, want)
		}
	})
}

func TestFailuresInARowPauseARoutine(t *testing.T) {
	both(t, func(r *rig) {
		before := r.apply(func(stored *resource.Routine) {
			stored.PauseAfter, stored.NextSlot, stored.NextAt = 2, r.Now(), r.Now()
		})
		for i, state := range []jobctx.State{jobctx.Failed, jobctx.Succeeded, jobctx.Failed, jobctx.Cancelled, jobctx.Failed} {
			r.submit(draft())
			l, _ := r.claim()
			r.must(l.End(r.ctx, state, "", ""))
			now := get(r.Routine(r.ctx, "r"))(r)
			equal(r, "routine", fmt.Sprint(now.Failures, now.Paused, now.LastState), []string{"1failed", "0succeeded", "1failed", "1cancelled", "2failingfailed"}[i])
		}
		equal(r, "next firing", get(r.NextFiring(r.ctx))(r).IsZero(), true)
		d := draft()
		d.Version = before.Version
		_, err := r.Submit(r.ctx, []storage.Draft{d}, nil)
		equal(r, "a job from the routine as it was", errors.Is(err, storage.ErrStale), true)
	})
}

func TestCredentialsAreStoredOnlyEncrypted(t *testing.T) {
	both(t, func(r *rig) {
		r.must(r.SetSecret(r.ctx, "TOKEN", "stored-value"))
		d := draft()
		d.Job.Plan.Inputs = jobctx.Vars{"password": "typed-value", "note": "a stored-value"}
		receipt := r.submit(d)
		r.apply(func(stored *resource.Routine) { stored.Work = d.Job.Plan.Work })
		shown := fmt.Sprint(string(receipt.Dispatch.Envelope), receipt.Job, get(r.Job(r.ctx, receipt.Job.ID))(r), get(r.Routines(r.ctx))(r))
		equal(r, "a value is shown", strings.Contains(shown, "-value"), false)
		_, past := r.claim()
		equal(r, "claimed", past.Job.Plan.Inputs["note"], "a stored-value")
		equal(r, "routine", get(r.Routine(r.ctx, "r"))(r).Inputs["password"], "typed-value")

		otherKey := r.opts
		otherKey.Key = "another key of some length"
		_, err := r.open(otherKey).SecretValue(r.ctx, "TOKEN")
		equal(r, "another key names the remedy", err != nil && strings.Contains(err.Error(), "REMIT_KEY"), true)
	})
}

func TestEachJobOfABatchIsMaskedAndKeepsWhatIsItsOwn(t *testing.T) {
	both(t, func(r *rig) {
		r.must(r.SetSecret(r.ctx, "TOKEN", "stored-value"))
		inputs := []jobctx.Vars{{"note": "plain"}, {"note": "a stored-value"}, nil, {"password": "typed-value"}, {"note": "last"}}
		drafts := make([]storage.Draft, len(inputs))
		for i := range drafts {
			drafts[i] = draft()
			drafts[i].Job.Plan.Inputs = inputs[i]
		}
		drafts[4].Job.Approval.Tools = []jobctx.ToolName{"echo"}
		want := map[jobctx.JobID]string{}
		for i, receipt := range get(r.Submit(r.ctx, drafts, everywhere))(r) {
			shown := fmt.Sprint(string(receipt.Dispatch.Envelope), receipt.Job, get(r.Job(r.ctx, receipt.Job.ID))(r))
			equal(r, "a value is shown", strings.Contains(shown, "-value"), false)
			want[receipt.Job.ID] = fmt.Sprint(inputs[i], drafts[i].Job.Approval.Tools)
		}
		for _, lease := range r.claimAs(r.worker, len(inputs)) {
			job := get(lease.Open(r.ctx))(r).Job
			equal(r, "claimed", fmt.Sprint(job.Plan.Inputs, job.Approval.Tools), want[job.ID])
		}
	})
}

func TestALargeSubmissionKeepsTheOneValueThatDiffers(t *testing.T) {
	both(t, func(r *rig) {
		const size = 300
		for _, odd := range []int{-1, 0, size / 2, size - 1} {
			drafts := make([]storage.Draft, size)
			for i := range drafts {
				drafts[i] = draft()
				if drafts[i].Job.Node = "usual"; i == odd {
					drafts[i].Job.Node = "odd"
				}
			}
			for i, receipt := range get(r.Submit(r.ctx, drafts, everywhere))(r) {
				stored := get(r.Job(r.ctx, receipt.Job.ID))(r)
				equal(r, fmt.Sprintf("the node of job %d when %d is odd", i, odd), stored.Node, drafts[i].Job.Node)
			}
		}
		equal(r, "jobs", get(r.Count("jobs"))(r), 4*size)
	})
}

func TestRevokeBarsRetry(t *testing.T) {
	both(t, func(r *rig) {
		r.apply(func(stored *resource.Routine) { stored.Folder = "/routines" })
		ask := r.park()
		equal(r, "stopped", get(r.Revoke(r.ctx, "r", "tester"))(r), 1)
		r.must(r.Delete(r.ctx, "r", "tester"))
		_, err := r.retry(ask.Job)
		equal(r, "retry is refused", errors.Is(err, refusal.ErrConflict), true)
		equal(r, "changes", len(get(r.Changes(r.ctx, "r"))(r)), 3)
	})
}

func TestAnIDMayBeShortenedAtEitherEnd(t *testing.T) {
	both(t, func(r *rig) {
		receipts := get(r.Submit(r.ctx, slices.Repeat([]storage.Draft{draft()}, 40), nil))(r)
		for _, receipt := range receipts[:20] {
			r.must(r.Cancel(r.ctx, receipt.Job.ID)) // jobs that have ended are found another way
		}
		for _, receipt := range receipts {
			id := receipt.Job.ID
			for _, short := range []jobctx.JobID{id[:3], id[:11], id[19:], id[18:], id[12:], id} {
				fits := 0
				for _, other := range receipts {
					if strings.HasPrefix(string(other.Job.ID), string(short)) || strings.HasSuffix(string(other.Job.ID), string(short)) {
						fits++
					}
				}
				job, err := r.Job(r.ctx, short)
				equal(r, string(short)+" is found", job.ID == id, fits == 1)
				equal(r, string(short)+" is ambiguous", errors.Is(err, refusal.ErrConflict), fits > 1)
			}
		}
		_, err := r.Job(r.ctx, "%")
		equal(r, "a wildcard", errors.Is(err, refusal.ErrNotFound), true)
	})
}
