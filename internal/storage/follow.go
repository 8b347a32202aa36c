package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

const (
	// followEvery is how often a follower looks for what other processes have written.
	followEvery = 50 * time.Millisecond
	// followPause keeps a follower in a busy process from reading after every write.
	followPause = 5 * time.Millisecond
)

// Follow passes a job's events from a cursor on to see, as they happen, until the
// job ends, ctx ends or see fails. It moves the cursor, and needs the job's full id.
func (s *Store) Follow(ctx context.Context, id jobctx.JobID, cursor *Cursor, see func(jobctx.Event) error) error {
	for first := true; ; first = false {
		changed := s.Changed()
		over := false
		if first && cursor.Seq > 0 { // the cursor may already be past the end
			job, err := s.Job(ctx, id)
			if err != nil {
				return err
			}
			over = job.State.Ended()
		}
		for {
			events, err := s.Events(ctx, id, cursor)
			if errors.Is(err, refusal.ErrNotFound) || errors.Is(err, refusal.ErrConflict) {
				return err
			}
			over = over && err == nil // after any other error the database may come back
			if len(events) == 0 {
				break
			}
			for _, e := range events {
				if err := see(e); err != nil || e.Type == jobctx.JobEnd {
					return err
				}
			}
		}
		if over {
			return nil
		}
		if err := await(ctx, changed); err != nil {
			return err
		}
	}
}

func await(ctx context.Context, changed <-chan struct{}) error {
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
		tail, err := s.Job(ctx, last.ID)
		if errors.Is(err, refusal.ErrNotFound) {
			return nil, err
		}
		if err == nil && tail.State.Ended() && len(jobs) == 1 {
			return []jobctx.Job{tail}, nil
		}
		if err == nil && tail.State.Ended() {
			if ended, ok := s.outcomes(ctx, jobs, first, last); ok {
				return ended, nil
			}
		}
		if err := await(ctx, changed); err != nil {
			return nil, err
		}
	}
}

func (s *Store) outcomes(ctx context.Context, jobs []jobctx.Job, first, last jobctx.Job) ([]jobctx.Job, bool) {
	stored, err := s.Between(ctx, first.Routine, first.ID, last.ID)
	if err != nil {
		return nil, false
	}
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
