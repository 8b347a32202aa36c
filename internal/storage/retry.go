package storage

import (
	"context"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// A History is all that is stored of a job, with nothing masked. It is not for showing.
type History struct {
	Job jobctx.Job
	// Overlap is set if the job took turns with others of its routine.
	Overlap jobctx.Overlap
	Events  []execution.Entry
}

// History returns that of a job. It needs the job's full id.
func (s *Store) History(ctx context.Context, id jobctx.JobID) (History, error) {
	db := s.reader(ctx)
	row, err := loadJob(db, id, "")
	if err != nil {
		return History{}, err
	}
	h := History{Job: row.head(), Overlap: row.Overlap}
	sealed, err := unpack(row.Envelope, &h.Job)
	if err == nil {
		err = s.reveal(&h.Job.Plan.Work, sealed)
	}
	if err != nil {
		return History{}, err
	}
	stored, err := records(db, row.ID, 0)
	if err == nil {
		h.Events, err = s.unseal(stored)
	}
	return h, err
}

// SubmitRetry stores the retry of the job that a draft's plan names, with a journal that starts with inherited.
// A job is retried once, so that its unfinished call never runs twice at once.
func (s *Store) SubmitRetry(
	ctx context.Context, d Draft, inherited []execution.Entry, carrier Carrier,
) (Receipt, error) {
	old, err := loadJob(s.reader(ctx), d.Job.Plan.RetryOf, "")
	if err != nil {
		return Receipt{}, err
	}
	masker, err := s.masker(ctx)
	if err != nil {
		return Receipt{}, err
	}
	d.Key = retryKey(old.ID)
	sub, err := s.prepare(masker, []Draft{d}, carrier)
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
			return refusal.AlreadyRetried(d.Job.Plan.RetryOf, r.Job.ID)
		}
		return t.appendEntries(sub.rows[0].ID, inherited)
	})
	if err != nil {
		return Receipt{}, err
	}
	return sub.receipts[0], nil
}

// retryKey is the idempotency key of a job's one retry.
func retryKey(job string) string { return "retry " + job }
