package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestEachJobIsClaimedOnce(t *testing.T) {
	both(t, func(r *rig) {
		const jobs = 150
		var group sync.WaitGroup
		for range jobs {
			group.Go(func() { r.submit(draft()) })
		}
		group.Wait()
		envelopes := r.due()
		var won atomic.Int64
		for range 4 {
			s := r.open(r.opts)
			w := r.join(s, "rival")
			group.Go(func() {
				leases, dropped, err := s.Claim(r.ctx, &w, envelopes)
				if won.Add(int64(len(leases))); err != nil || len(dropped) > 0 {
					r.t.Error(err, dropped)
				}
			})
		}
		group.Wait()
		equal(r, "claims", won.Load(), jobs)
	})
}

func TestClaimsThatShareACommitEachGetTheirOwnJobs(t *testing.T) {
	both(t, func(r *rig) {
		receipts := get(r.Submit(r.ctx, slices.Repeat([]storage.Draft{draft()}, 200), everywhere))(r)
		var won atomic.Int64
		var group sync.WaitGroup
		for _, receipt := range slices.Concat(receipts, receipts) { // Redis may repeat an envelope
			group.Go(func() {
				leases, dropped, err := r.Claim(r.ctx, &r.worker, [][]byte{receipt.Dispatch.Envelope})
				if won.Add(int64(len(leases))); err != nil || len(dropped) > 0 || len(leases) > 0 && leases[0].ID() != receipt.Job.ID {
					r.t.Error(err, dropped, leases)
				}
			})
		}
		group.Wait()
		equal(r, "claims", won.Load(), 200)
	})
}

func TestAnEditedEnvelopeBesideTheTrueOneIsNotWhatRuns(t *testing.T) {
	both(t, func(r *rig) {
		genuine := r.submit(draft()).Dispatch.Envelope
		forged := bytes.Replace(genuine, []byte(`["shell"]`), []byte(`["*"]`), 1)
		leases, dropped, err := r.Claim(r.ctx, &r.worker, [][]byte{forged, genuine, forged[:30], genuine})
		r.must(err)
		equal(r, "leases and drops", [2]int{len(leases), len(dropped)}, [2]int{1, 2})
		equal(r, "context", get(leases[0].Open(r.ctx))(r).Job.Approval.Tools[0], "shell")
	})
}

func TestALostLeaseWritesNothing(t *testing.T) {
	both(t, func(r *rig) {
		id := r.submit(draft()).Job.ID
		for name, write := range map[string]func(*storage.Lease) error{
			"flush": func(l *storage.Lease) error { _, err := l.Flush(r.ctx); return err },
			"end":   func(l *storage.Lease) error { return l.End(r.ctx, jobctx.Succeeded, "", "") },
			"log":   func(l *storage.Lease) error { return l.Log(r.ctx, "1", "late") },
			"park": func(l *storage.Lease) error {
				return l.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Ask: &jobctx.Approval{}})
			},
			"artifact": func(l *storage.Lease) error { return l.SaveArtifact(r.ctx, []byte("late")) },
		} {
			old, _ := r.claim()
			r.must(r.ReleaseLease(r.ctx, storage.LeasedJob{ID: id, Fence: old.Fence()}))
			current, _ := r.claim()
			before := len(get(r.Events(r.ctx, id, &resource.Cursor{Output: true}))(r))
			old.Record(jobctx.Event{Type: jobctx.CallStart, Call: "1"}, nil)
			old.Record(jobctx.Event{Type: jobctx.CallEnd, Call: "1"}, nil)
			equal(r, name, errors.Is(write(old), refusal.ErrConflict), true)
			equal(r, name+": events", len(get(r.Events(r.ctx, id, &resource.Cursor{Output: true}))(r)), before)
			equal(r, name+": state", r.outcome(id), "running")
			current.Record(jobctx.Event{Type: jobctx.CallEnd, Call: "1", OK: true}, nil) // progress, so that this is no crash loop
			r.must(current.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Reason: jobctx.ReasonShutdown, Delay: 0}))
		}
	})
}

func TestLeasesRunOutByTheDatabasesClock(t *testing.T) {
	both(t, func(r *rig) {
		id := r.submit(draft()).Job.ID
		r.claim()
		r.ahead.Store(int64(24 * time.Hour))
		r.must(r.ExpireLeases(r.ctx))
		equal(r, "with only this machine's clock ahead", r.outcome(id), "running")
		testkit.Await(r.t, "the lease to run out", func() bool { return r.ExpireLeases(r.ctx) == nil && r.outcome(id) == "queued" })
	})
}

func TestAJobThatKillsItsWorkersFails(t *testing.T) {
	both(t, func(r *rig) {
		id := r.submit(draft()).Job.ID
		for range 5 {
			equal(r, "state", r.outcome(id), "queued")
			w := r.join(r.Store, "doomed")
			r.claimAs(w, 1)
			r.must(r.Retire(r.ctx, w.ID))
		}
		equal(r, "state", r.outcome(id), "failed crash_loop")
	})
}

func TestTheRowSaysWhoMayClaimAndWhen(t *testing.T) {
	both(t, func(r *rig) {
		elsewhere := r.opts
		elsewhere.Data = r.t.TempDir()
		if elsewhere.URL == "" {
			elsewhere.URL = filepath.Join(r.opts.Data, "remit.db")
		}
		other := r.join(r.open(elsewhere), "other")

		pinned := draft()
		pinned.Job.Node = "other"
		r.submit(pinned)
		r.claimAs(r.worker, 0)
		r.claimAs(other, 1)

		envelope := r.submit(draft()).Dispatch.Envelope
		l, _ := r.claim()
		l.PinToMachine()
		r.must(l.Suspend(r.ctx, storage.Checkpoint{Ran: time.Minute}, &execution.Suspend{Reason: jobctx.ReasonBackoff, Delay: time.Hour}))
		early, _, err := r.Claim(r.ctx, &r.worker, append(r.due(), envelope))
		r.must(err)
		equal(r, "claims within the backoff", len(early), 0)
		r.ahead.Store(int64(time.Hour))
		r.claimAs(other, 0)
		_, past := r.claim()
		equal(r, "running time", past.Ran, time.Minute)
	})
}

func TestCancelReachesEveryState(t *testing.T) {
	both(t, func(r *rig) {
		ask := r.park()
		running := r.submit(draft()).Job.ID
		l, _ := r.claim()
		queued := r.submit(draft()).Job.ID
		for _, id := range []jobctx.JobID{ask.Job, running, queued} {
			r.must(r.Cancel(r.ctx, id))
		}
		equal(r, "what the worker hears", get(l.Flush(r.ctx))(r), jobctx.ReasonCancelled)
		r.must(l.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Ask: &jobctx.Approval{}}))
		for _, id := range []jobctx.JobID{ask.Job, running, queued} {
			equal(r, "state", r.outcome(id), "cancelled cancelled")
			equal(r, "a second cancel", errors.Is(r.Cancel(r.ctx, id), refusal.ErrConflict), true)
		}
		equal(r, "the ask", get(r.Approval(r.ctx, ask.ID))(r).State, jobctx.Withdrawn)
	})
}

func TestJournalKeepsOrderAndSealsWhatIsPrivate(t *testing.T) {
	both(t, func(r *rig) {
		id := r.submit(draft()).Job.ID
		l, _ := r.claim()
		l.Record(jobctx.Event{
			Type: jobctx.JobStart, Workspace: "/ws", Permissions: []jobctx.Permission{{Of: "2"}},
			Scopes: map[string]jobctx.Scopes{"job": {Read: []string{"/ws", "/ws/a", "/ws2", "*"}}},
		}, nil)
		l.Record(jobctx.Event{Type: jobctx.CallStart, Call: "1"}, nil)
		r.must(errors.Join(l.Log(r.ctx, "1", "a\x00"), l.Log(r.ctx, "1", "b")))
		l.Record(jobctx.Event{Type: jobctx.CallEnd, Call: "1", OK: true, Output: "***"}, []byte("hidden"))
		r.must(l.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Reason: jobctx.ReasonShutdown, Delay: 0}))
		l, past := r.claim()
		equal(r, "replayed", string(past.Events[2].Private), "hidden")
		r.must(l.End(r.ctx, jobctx.Failed, jobctx.ReasonToolError, "bad \x00\xff"))
		var story []string
		for _, e := range get(r.Events(r.ctx, id, &resource.Cursor{Output: true}))(r) {
			story = append(story, fmt.Sprint(e.Seq, e.Type, e.Output, len(e.Permissions)))
		}
		equal(r, "events", strings.Join(story, " "), "1job_queued0 2job_start1 3call_start0 3call_outputa\x000 3call_outputb0 4call_end***0 5job_requeued0 6job_end0")

		equal(r, "scopes", fmt.Sprint(get(r.Journal(r.ctx, id))(r)[1].Scopes["job"].Read), "[/ws /ws/a /ws2 *]")

		retry := get(r.retry(id, get(r.History(r.ctx, id))(r).Events[2]))(r).Job
		_, past = r.claim()
		equal(r, "inherited", fmt.Sprintf("%d %s %s", len(past.Events), past.Events[0].Private, past.Job.Plan.Scratch), "1 hidden "+string(id))
		r.ahead.Store(int64(time.Hour))
		equal(r, "pruned", get(r.Prune(r.ctx, r.Now()))(r), true)
		equal(r, "more to prune", get(r.Prune(r.ctx, r.Now()))(r), false)
		equal(r, "jobs left", get(r.Jobs(r.ctx, resource.JobFilter{}))(r)[0].ID, retry.ID)
		equal(r, "unused folders", fmt.Sprint(get(r.Unused(r.ctx, []jobctx.JobID{id, "gone", retry.ID}))(r)), "[gone]")
	})
}
