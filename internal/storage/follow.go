package storage

import (
	"context"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

const (
	// followEvery is how often a follower looks for what other processes have written.
	followEvery = 50 * time.Millisecond
	// followPause keeps a follower in a busy process from reading after every write.
	followPause = 5 * time.Millisecond
	// maxReadFailures outlasts the connections that a restart of the database has left broken in the pool.
	maxReadFailures = 20
)

// Follow passes a job's events from a cursor on to see, as they happen, until the job ends, ctx ends or see fails.
// It moves the cursor, and needs the job's full id. It waits out an outage of the database, but no other error.
func (s *Store) Follow(
	ctx context.Context, id jobctx.JobID, cursor *resource.Cursor, see func(jobctx.Event) error,
) error {
	over := false
	if cursor.Seq > 0 { // the cursor may already be past the end
		job, err := s.Job(ctx, id)
		if err != nil {
			return err
		}
		over = job.State.Ended()
	}
	for {
		changed := s.Changed()
		events, err := patiently(ctx, s, func() ([]jobctx.Event, error) { return s.Events(ctx, id, cursor) })
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := see(e); err != nil || e.Type == jobctx.JobEnd {
				return err
			}
		}
		if len(events) > 0 {
			continue
		}
		if over {
			return nil
		}
		if err := AwaitChange(ctx, changed); err != nil {
			return err
		}
	}
}

// patiently repeats a read for as long as the database is away, and logs that it does.
// An error that comes back although the database answers is returned.
func patiently[T any](ctx context.Context, s *Store, read func() (T, error)) (T, error) {
	for failures, logged := 0, false; ; {
		value, err := read()
		switch {
		case err == nil || refusal.Is(err) || s.closed.Load():
			return value, err
		case ctx.Err() != nil:
			return value, context.Cause(ctx)
		case s.Ping(ctx) == nil:
			failures++
		case !logged:
			logged = true
			s.log.Warn("cannot read from the database; waiting until it is back", "error", err)
		}
		if failures == maxReadFailures {
			return value, err
		}
		time.Sleep(followEvery)
	}
}

// AwaitChange waits a moment, or less if a channel from Changed closes. Other processes write without closing it.
func AwaitChange(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-changed:
		time.Sleep(followPause)
	case <-time.After(followEvery):
	}
	return nil
}

// Wait returns the jobs, which are those of one trigger or batch, once they have all ended.
func (s *Store) Wait(ctx context.Context, jobs ...jobctx.Job) ([]jobctx.Job, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	first, last := jobs[0], jobs[len(jobs)-1]
	for {
		changed := s.Changed()
		// The last job is the likeliest to be live, and the cheapest to ask about.
		tail, err := patiently(ctx, s, func() (jobctx.Job, error) { return s.Job(ctx, last.ID) })
		if err != nil {
			return nil, err
		}
		if tail.State.Ended() && len(jobs) == 1 {
			return []jobctx.Job{tail}, nil
		}
		if tail.State.Ended() {
			stored, err := patiently(ctx, s, func() (map[jobctx.JobID]jobctx.Job, error) {
				return s.Between(ctx, first.Routine, first.ID, last.ID)
			})
			if err != nil {
				return nil, err
			}
			if ended, ok := outcomes(jobs, stored); ok {
				return ended, nil
			}
		}
		if err := AwaitChange(ctx, changed); err != nil {
			return nil, err
		}
	}
}

// outcomes returns jobs as they are stored, if all of them have ended.
func outcomes(jobs []jobctx.Job, stored map[jobctx.JobID]jobctx.Job) ([]jobctx.Job, bool) {
	jobs = slices.Clone(jobs)
	for i := range jobs {
		now, ok := stored[jobs[i].ID]
		if ok && !now.State.Ended() {
			return nil, false
		}
		if ok {
			now.Plan, now.Approval = jobs[i].Plan, jobs[i].Approval
			jobs[i] = now
		}
	}
	return jobs, true
}
