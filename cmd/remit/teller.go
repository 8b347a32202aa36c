package main

import (
	"context"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
)

// A teller prints a job's events.
type teller struct {
	*app
	sched  *scheduler.Scheduler
	story  *view.Story
	cursor resource.Cursor
	// asks is set to put pending asks to the user, and noWait to leave at one.
	asks, noWait bool
	prompt       *prompt
	end          *jobctx.Event
}

func (t *teller) tell(e jobctx.Event) error {
	if e.Type == jobctx.JobEnd {
		t.end = &e
	}
	if t.json {
		view.JSON(t.out, e)
	} else {
		t.story.Tell(e)
	}
	return t.out.Err()
}

// follow tells the job to its end, and returns its exit status as an error.
func (t *teller) follow(ctx context.Context, id jobctx.JobID) error {
	t.cursor.Output = !t.json
	err := t.store.Follow(ctx, id, &t.cursor, func(e jobctx.Event) error {
		if err := t.tell(e); err != nil || e.Type != jobctx.ApprovalRequested || !t.asks {
			return err
		}
		return t.ask(ctx, e.ApprovalID)
	})
	if err != nil || t.end == nil {
		return err
	}
	return outcome(t.end.State, jobctx.Reason(t.end.Reason))
}

// catchUp tells what the journal holds so far.
func (t *teller) catchUp(ctx context.Context, id jobctx.JobID) error {
	t.cursor.Output = !t.json
	defer t.story.Flush()
	for {
		events, err := t.store.Events(ctx, id, &t.cursor)
		for i := 0; err == nil && i < len(events); i++ {
			err = t.tell(events[i])
		}
		if err != nil || len(events) == 0 {
			return err
		}
	}
}

// leave tells the rest of what a stopped worker did, and how to carry on.
func (t *teller) leave(ctx context.Context, id jobctx.JobID) error {
	if err := t.catchUp(ctx, id); err != nil {
		return err
	}
	if t.end != nil {
		return outcome(t.end.State, jobctx.Reason(t.end.Reason))
	}
	t.err.Linef("the job is not finished; `remit continue %s` or any worker carries it on", id)
	if job, err := t.store.Job(ctx, id); err == nil && job.State == jobctx.Waiting {
		return statusWaiting
	}
	return statusFailed
}
