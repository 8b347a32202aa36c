package scheduler

import (
	"context"
	"slices"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// Cancel ends a queued or waiting job, and has a running one stopped. It returns the job as it then is.
func (s *Scheduler) Cancel(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	job, err := s.store.Job(ctx, id)
	if err == nil {
		err = s.store.Cancel(ctx, job.ID)
	}
	if err != nil {
		return job, err
	}
	return s.store.Job(ctx, job.ID)
}

// Decide answers an ask. If somebody else was first, the error says who.
func (s *Scheduler) Decide(ctx context.Context, id jobctx.ApprovalID, answer jobctx.Answer) (jobctx.Approval, error) {
	if answer.By == "" {
		return jobctx.Approval{}, refusal.Invalidf("an answer needs the name of who gives it")
	}
	defer s.wakeFile().signal()
	return s.store.Decide(ctx, id, answer)
}

// Follow passes all of a job's events to see, as they happen, until the job ends,
// ctx ends or see fails. It needs the job's full id.
func (s *Scheduler) Follow(ctx context.Context, id jobctx.JobID, see func(jobctx.Event) error) error {
	return s.store.Follow(ctx, id, see)
}

// Wait returns the jobs, which are those of one trigger or batch, once they have all ended.
func (s *Scheduler) Wait(ctx context.Context, jobs ...jobctx.Job) ([]jobctx.Job, error) {
	jobs = slices.Clone(jobs)
	if err := s.store.Wait(ctx, jobs); err != nil {
		return nil, err
	}
	return jobs, nil
}
