package scheduler

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
)

// startFollowers makes the job that each success is owed by a routine with `after`.
func (s *Scheduler) startFollowers(ctx context.Context) error {
	due, err := s.store.Successions(ctx)
	errs := []error{err}
	for _, succession := range due {
		err := s.follow(ctx, succession)
		if err == nil {
			err = s.store.FinishSuccession(ctx, succession)
		}
		if !errors.Is(err, storage.ErrStale) { // the next pass reads the routine again
			errs = append(errs, err)
		}
	}
	err = errors.Join(errs...)
	if len(due) > 0 && err == nil {
		wakeup.Send(s.store.Dispatchable()) // there may be more
	}
	return err
}

// follow may run twice for one success, on two servers or across a crash. The job's key makes that one job.
func (s *Scheduler) follow(ctx context.Context, succession storage.Succession) error {
	r, err := s.store.Routine(ctx, succession.Routine)
	if errors.Is(err, refusal.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	d, err := s.draft(&r, jobctx.ByAfter, Request{Key: string(succession.Job)})
	if err != nil {
		return err
	}
	d.Job.Plan.Follows = succession.Job
	first, err := s.store.Job(ctx, succession.Job)
	if err != nil && !errors.Is(err, refusal.ErrNotFound) {
		return err
	}
	if first.ScheduledAt != nil || !first.Plan.TriggeredAt.IsZero() { // so that a backfill reaches the whole chain
		d.Job.Plan.TriggeredAt = first.Slot()
	}
	if r.Paused != "" {
		d.Job.State, d.Job.Reason = jobctx.Skipped, jobctx.ReasonPaused
		d.Job.Detail = fmt.Sprintf("the routine was %s when job %s succeeded", r.Paused, succession.Job)
	}
	_, err = s.submit(ctx, d)
	return err
}
