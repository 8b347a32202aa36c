package storage

import (
	"context"
	"database/sql"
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

// Follow passes a job's events to see, as they happen, until the job ends, ctx ends or see fails.
// It needs the job's full id. It waits out an outage of the database, but no other error.
func (s *Store) Follow(ctx context.Context, id jobctx.JobID, see func(jobctx.Event) error) error {
	var cursor resource.Cursor
	for {
		changed := s.Changed()
		events, err := patiently(ctx, s, func() ([]jobctx.Event, error) { return s.Events(ctx, id, &cursor) })
		for _, e := range events {
			if err := see(e); err != nil || e.Type == jobctx.JobEnd {
				return err
			}
		}
		if err == nil && len(events) == 0 {
			err = AwaitChange(ctx, changed)
		}
		if err != nil {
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

// Wait brings the jobs of one trigger or batch up to date, once they have all ended. It needs only their ids.
func (s *Store) Wait(ctx context.Context, jobs []jobctx.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	for {
		changed := s.Changed()
		ended, err := patiently(ctx, s, func() (bool, error) { return s.refresh(ctx, jobs) })
		if ended || err != nil {
			return err
		}
		if err := AwaitChange(ctx, changed); err != nil {
			return err
		}
	}
}

// refresh reports whether a batch has ended. Its jobs are then up to date, and keep their plans and contexts.
func (s *Store) refresh(ctx context.Context, jobs []jobctx.Job) (ended bool, _ error) {
	// The last job is the likeliest to be live, and the cheapest to ask about.
	last, err := s.Job(ctx, jobs[len(jobs)-1].ID)
	if err != nil || !last.State.Ended() {
		return false, err
	}
	if len(jobs) == 1 {
		jobs[0] = last
		return true, nil
	}
	const query = `
		SELECT id, state, reason, detail, worker, cause, queue, node, machine, tools_version,
			scheduled_at, created_at, started_at, ended_at
		FROM jobs WHERE routine = ? AND id BETWEEN ? AND ?`
	byID := make(map[jobctx.JobID]*jobctx.Job, len(jobs))
	for i := range jobs {
		byID[jobs[i].ID] = &jobs[i]
	}
	r, ended := jobRow{Routine: last.Routine}, true
	err = s.each(ctx, func(rows *sql.Rows) error {
		err := rows.Scan(&r.ID, (*string)(&r.State), (*string)(&r.Reason), &r.Detail, &r.Worker, (*string)(&r.Cause),
			&r.Queue, &r.Node, &r.Machine, &r.ToolsVersion,
			(*int64)(&r.ScheduledAt), (*int64)(&r.CreatedAt), (*int64)(&r.StartedAt), (*int64)(&r.EndedAt))
		now := r.head()
		if job := byID[now.ID]; job != nil {
			now.Plan, now.Approval = job.Plan, job.Approval
			*job, ended = now, ended && now.State.Ended()
			delete(byID, now.ID)
		}
		return err
	}, query, last.Routine, jobs[0].ID, last.ID)
	if err == nil && len(byID) > 0 {
		return false, refusal.Invalidf("these are not the stored jobs of one batch, oldest first; wait for each alone")
	}
	return ended, wrap("list jobs", err)
}
