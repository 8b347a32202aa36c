package service

import (
	"context"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// longPoll is how long a request waits for a job to move on, before it answers that it has not.
const longPoll = 5 * time.Second

// Jobs returns jobs, newest first.
func (s *Service) Jobs(ctx context.Context, by Caller, f resource.JobFilter) ([]jobctx.Job, error) {
	return perform(ctx, s, request{by, ReadJobs, f.Routine}, func(ctx context.Context) ([]jobctx.Job, error) {
		if err := s.resolveFilter(ctx, by, &f); err != nil {
			return nil, err
		}
		return s.store.Jobs(ctx, f, by.Routines...)
	})
}

// Job returns the job whose id is, starts with or ends with id.
func (s *Service) Job(ctx context.Context, by Caller, id jobctx.JobID) (jobctx.Job, error) {
	return onJob(ctx, s, request{by, ShowJob, string(id)}, func(_ context.Context, job jobctx.Job) (jobctx.Job, error) {
		return job, nil
	})
}

// Status returns a job with why it is not moving.
func (s *Service) Status(ctx context.Context, by Caller, id jobctx.JobID) (resource.JobStatus, error) {
	req := request{by, ShowJob, string(id)}
	return onJob(ctx, s, req, func(ctx context.Context, job jobctx.Job) (status resource.JobStatus, err error) {
		status.Job = job
		if status.ModelWork, err = review.ModelWork(ctx, s.store, job); err != nil {
			return status, err
		}
		if status.Events, err = s.store.JournalLength(ctx, job.ID); err != nil {
			return status, err
		}
		if err := s.addPeople(ctx, &status); err != nil {
			return status, err
		}
		if status.WaitsFor, err = review.WaitsFor(ctx, s.store, job, by.Sees); err != nil {
			return status, err
		}
		if job.State.Ended() {
			status.RetriedAs, err = s.store.RetryOf(ctx, job)
			return status, err
		}
		if job.State != jobctx.Waiting {
			status.Obstacle, err = review.Obstacle(ctx, s.store, s.scheduler.Ping, job)
			return status, err
		}
		asks, err := s.store.Approvals(ctx)
		if i := slices.IndexFunc(asks, func(a jobctx.Approval) bool { return a.Job == job.ID }); i >= 0 {
			status.Ask = &asks[i]
		}
		return status, err
	})
}

// An EventPage is a part of a job's journal.
type EventPage struct {
	Events []jobctx.Event
	// Next is where the next page starts. It is nil once no more can come.
	Next *resource.Cursor
}

// Events returns the page of a job's journal that follows a cursor.
// With wait, it gives the job a few seconds to add to its journal, rather than return an empty page at once.
func (s *Service) Events(
	ctx context.Context, by Caller, id jobctx.JobID, cursor resource.Cursor, wait bool,
) (EventPage, error) {
	req := request{by, ReadEvents, string(id)}
	return onJob(ctx, s, req, func(ctx context.Context, job jobctx.Job) (page EventPage, err error) {
		ended := job.State.Ended()
		err = s.poll(ctx, wait && !ended, func() (bool, error) {
			page.Events, err = s.store.Events(ctx, job.ID, &cursor)
			return len(page.Events) > 0, err
		})
		if len(page.Events) > 0 {
			ended = page.Events[len(page.Events)-1].Type == jobctx.JobEnd
		}
		if !ended {
			page.Next = &cursor
		}
		return page, err
	})
}

// poll looks once or, with wait, until it has found something or longPoll has passed.
func (s *Service) poll(ctx context.Context, wait bool, look func() (found bool, _ error)) error {
	deadline := time.Now().Add(longPoll)
	for {
		changed := s.store.Changed()
		found, err := look()
		if found || err != nil || !wait || time.Now().After(deadline) {
			return err
		}
		if storage.AwaitChange(ctx, changed) != nil {
			return ctx.Err()
		}
	}
}

// Outcomes returns the jobs of one trigger or batch, given by their full ids in order, without their plans.
// It returns none if they have not all ended within a few seconds.
func (s *Service) Outcomes(ctx context.Context, by Caller, ids []jobctx.JobID) ([]jobctx.Job, error) {
	if len(ids) == 0 {
		return nil, refusal.Invalidf("name at least one job")
	}
	req := request{by, ShowJob, string(ids[len(ids)-1])}
	return onJob(ctx, s, req, func(ctx context.Context, _ jobctx.Job) ([]jobctx.Job, error) {
		jobs := make([]jobctx.Job, len(ids))
		for i, id := range ids {
			jobs[i].ID = id
		}
		patience, cancel := context.WithTimeout(ctx, longPoll)
		defer cancel()
		err := s.store.Wait(patience, jobs)
		if err != nil && patience.Err() != nil && ctx.Err() == nil {
			return nil, nil
		}
		return jobs, err
	})
}

// Cancel ends a queued or waiting job, and has a running one stopped.
func (s *Service) Cancel(ctx context.Context, by Caller, id jobctx.JobID) (jobctx.Job, error) {
	return onJob(ctx, s, request{by, Cancel, string(id)},
		func(ctx context.Context, job jobctx.Job) (jobctx.Job, error) {
			return s.scheduler.Cancel(ctx, job.ID)
		})
}

// Retry queues a new job that carries on from a failed or cancelled one.
func (s *Service) Retry(ctx context.Context, by Caller, id jobctx.JobID) (jobctx.Job, error) {
	return onJob(ctx, s, request{by, Retry, string(id)}, func(ctx context.Context, job jobctx.Job) (jobctx.Job, error) {
		return s.scheduler.RetryWithin(ctx, job.ID, by.Routines)
	})
}

// Artifact returns the archive of what a job built.
func (s *Service) Artifact(ctx context.Context, by Caller, id jobctx.JobID) ([]byte, error) {
	req := request{by, ReadArtifact, string(id)}
	return onJob(ctx, s, req, func(ctx context.Context, job jobctx.Job) ([]byte, error) {
		return s.store.Artifact(ctx, job.ID)
	})
}

// Report sums up what needs a person now, and what has happened since a time.
func (s *Service) Report(ctx context.Context, by Caller, since time.Time) (resource.Report, error) {
	return perform(ctx, s, request{by, Report, ""}, func(ctx context.Context) (resource.Report, error) {
		r, err := review.Summarise(ctx, s.store, since)
		if by.limited() {
			keepVisible(by, &r)
		}
		return r, err
	})
}

// keepVisible takes out of a report all that is not about a caller's own routines.
func keepVisible(by Caller, r *resource.Report) {
	r.Asks = visible(by, r.Asks, askRoutine)
	r.Stopped = visible(by, r.Stopped, routineName)
	r.Stalled = visible(by, r.Stalled, func(stall resource.Stall) string { return stall.Routine })
	for i := range r.Stalled {
		if r.Stalled[i].Cause == resource.SlotsFull { // its detail names the jobs in those slots
			r.Stalled[i].Detail = "every slot has been taken for a long time; tell whoever runs the workers"
		}
	}
	r.Files = r.Files[:0]
	r.Agents = visible(by, r.Agents, func(job resource.AgentJob) string { return job.Routine })
	for _, tallies := range []*[]resource.Tally{&r.Failed, &r.Missed, &r.Cancelled, &r.Live, &r.Succeeded} {
		*tallies = visible(by, *tallies, tallyRoutine)
	}
}

func tallyRoutine(t resource.Tally) string { return t.Routine }
