package storage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// Retry stores a new job that carries on from a failed or cancelled one. It has
// the old job's plan, context, workspace and finished results, and none of its
// approvals. A job is retried once, so that its unfinished call never runs twice at once.
func (s *Store) Retry(ctx context.Context, id jobctx.JobID, carrier Carrier) (Receipt, error) {
	db := s.read.WithContext(ctx)
	old, err := loadJob(db, id, "")
	if err != nil {
		return Receipt{}, err
	}
	switch {
	case !old.State.Ended():
		return Receipt{}, refusal.Conflict(fmt.Sprintf("job %s is still %s; wait for it, or cancel it first", id, old.State))
	case old.State == jobctx.Succeeded || old.State == jobctx.Skipped:
		return Receipt{}, refusal.Conflict(fmt.Sprintf("job %s %s, so there is nothing to retry; trigger its routine for a new job", id, pastTense(old.State)))
	}
	job := jobctx.Job{Trigger: jobctx.ByRetry, Queue: old.Queue, Node: old.Node, Machine: old.Machine, ScheduledAt: old.head().ScheduledAt}
	sealed, err := unpack(old.Envelope, &job)
	if err == nil {
		err = s.reveal(&job.Plan.Work, sealed)
	}
	var stored []record
	var events []Entry
	if err == nil {
		stored, err = records(db, old.ID)
	}
	if err == nil {
		events, err = s.unseal(stored)
	}
	if err != nil {
		return Receipt{}, fmt.Errorf("retry job %s: %w", id, err)
	}
	job.Plan.RetryOf, job.Plan.Scratch = id, cmp.Or(job.Plan.Scratch, id)
	if old.Reason == jobctx.ReasonWorkspaceLost {
		job.Machine = ""
	}
	for _, e := range events {
		job.Plan.Untrusted = job.Plan.Untrusted || e.Untrusted
	}
	masker, err := s.masker(ctx)
	if err != nil {
		return Receipt{}, err
	}
	sub, err := s.prepare(masker, []Draft{{Job: job, Key: "retry " + old.ID}}, carrier)
	if err != nil {
		return Receipt{}, err
	}
	err = s.transact(ctx, func(t tx) error {
		if err := t.refuseRevoked(old); err != nil {
			return err
		}
		if err := t.submit([]*submission{sub}); err != nil {
			return err
		}
		if r := sub.receipts[0]; r.Repeat {
			return refusal.Conflict(fmt.Sprintf("job %s was already retried as job %s; look at that one, or retry it", id, r.Job.ID))
		}
		return t.appendEntries(sub.rows[0].ID, finished(events))
	})
	if err != nil {
		return Receipt{}, err
	}
	return sub.receipts[0], nil
}

// finished returns the results of the steps that succeeded, or that the job went on from.
func finished(events []Entry) []Entry {
	var results []Entry
	var open *Entry // the latest result, while it is a failure that may have ended the job
	for i, e := range events {
		if e.Call == "" || e.Call.Parent() != "" {
			continue
		}
		if open != nil && e.Call != open.Call {
			results = append(results, *open)
		}
		open = nil
		if e.Type != jobctx.CallEnd {
			continue
		}
		if e.OK || e.Inherited {
			results = append(results, e)
		} else {
			open = &events[i]
		}
	}
	for i := range results {
		results[i].Inherited, results[i].Logged = true, false
	}
	return results
}

func (t tx) refuseRevoked(job *jobRow) error {
	// Taking the routine's row first puts this retry before or after a revocation, never beside it.
	if err := t.Exec("SELECT name FROM routines WHERE name = ?"+t.store.dialect.lock, job.Routine).Error; err != nil {
		return err
	}
	var n int64
	err := t.Model(&changeRow{}).Where("routine = ? AND what = ? AND made_at >= ?", job.Routine, string(Revoked), job.CreatedAt).Count(&n).Error
	if err == nil && n > 0 {
		return refusal.Conflict(fmt.Sprintf("the routine %q was revoked after job %s was made, so that job's context no longer counts; "+
			"resume the routine and trigger a new job", job.Routine, job.ID))
	}
	return err
}
