package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/store"
)

const (
	// followEvery is how often a follower looks for what other processes have written.
	followEvery = 50 * time.Millisecond
	// followPause keeps a follower in a busy process from reading after every write.
	followPause = 5 * time.Millisecond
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

// Retry queues a new job that inherits a failed or cancelled one's finished
// results, workspace and stored context, but none of its approvals.
func (s *Scheduler) Retry(ctx context.Context, id jobctx.JobID) (jobctx.Job, error) {
	old, err := s.store.Job(ctx, id)
	if err != nil {
		return old, err
	}
	receipt, err := s.store.Retry(ctx, old.ID, s.carries)
	if err != nil {
		return jobctx.Job{}, err
	}
	return s.post(receipt)[0], nil
}

// Decide answers an ask. If somebody else was first, the error says who.
func (s *Scheduler) Decide(ctx context.Context, id jobctx.ApprovalID, answer store.Answer) (store.Approval, error) {
	if answer.By == "" {
		return store.Approval{}, invalid("an answer needs the name of who gives it")
	}
	return s.store.Decide(ctx, id, answer)
}

// Follow passes a job's events from a cursor on to see, as they happen, until the
// job ends, ctx ends or see fails. It moves the cursor, and needs the job's full id.
func (s *Scheduler) Follow(ctx context.Context, id jobctx.JobID, cursor *store.Cursor, see func(store.Event) error) error {
	for first := true; ; first = false {
		changed := s.store.Changed()
		over := false
		if first && cursor.Seq > 0 { // the cursor may already be past the end
			job, err := s.store.Job(ctx, id)
			if err != nil {
				return err
			}
			over = job.State.Ended()
		}
		for {
			events, err := s.store.Events(ctx, id, cursor)
			if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
				return err
			}
			over = over && err == nil // after any other error the database may come back
			if len(events) == 0 {
				break
			}
			for _, e := range events {
				if err := see(e); err != nil || e.Type == store.JobEnd {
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
func (s *Scheduler) Wait(ctx context.Context, jobs ...jobctx.Job) ([]jobctx.Job, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	first, last := jobs[0], jobs[len(jobs)-1]
	for {
		changed := s.store.Changed()
		// The last job is the likeliest to be live, and the cheapest to ask about.
		tail, err := s.store.Job(ctx, last.ID)
		if errors.Is(err, store.ErrNotFound) {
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

func (s *Scheduler) outcomes(ctx context.Context, jobs []jobctx.Job, first, last jobctx.Job) ([]jobctx.Job, bool) {
	stored, err := s.store.Between(ctx, first.Routine, first.ID, last.ID)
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

// Obstacle says why no worker can take a queued job, or returns "" if one can.
func (s *Scheduler) Obstacle(ctx context.Context, job jobctx.Job) (string, error) {
	if job.State != jobctx.Queued {
		return "", nil
	}
	if err := s.queue.Ping(ctx); err != nil {
		return "the job is stored, and waits until Redis is back: cannot " + err.Error(), nil
	}
	workers, err := s.store.Workers(ctx)
	if err != nil {
		return "", err
	}
	held, err := s.store.Holder(ctx, job.ID)
	workers = slices.DeleteFunc(workers, func(w store.Worker) bool { return !w.Alive || w.Foreground && w.ID != held })
	if err != nil || slices.ContainsFunc(workers, func(w store.Worker) bool { return w.Foreground }) {
		return "", err
	}
	for _, need := range []struct {
		unfit func(store.Worker) bool
		why   string
	}{
		{func(store.Worker) bool { return false }, fmt.Sprintf("none is running; start `remit serve`, or run `remit continue %s`", job.ID)},
		{
			func(w store.Worker) bool { return !slices.Contains(w.Queues, job.Queue) },
			fmt.Sprintf("none serves the queue %q; start one with --queues %[1]s", job.Queue),
		},
		{
			func(w store.Worker) bool { return job.Node != "" && w.Name != job.Node },
			fmt.Sprintf("it is pinned to the node %q; start a worker with --name %[1]s and --queues %s", job.Node, job.Queue),
		},
		{
			func(w store.Worker) bool { return job.Machine != "" && w.Machine != job.Machine },
			fmt.Sprintf("its files are on the machine of worker %s; start a worker there, with the same --data", job.Worker),
		},
	} {
		if workers = slices.DeleteFunc(workers, need.unfit); len(workers) == 0 {
			return "no live worker can take this job: " + need.why, nil
		}
	}
	return "", nil
}
