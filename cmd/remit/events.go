package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
)

// An eventPrinter prints a job's events.
type eventPrinter struct {
	*app
	job    jobctx.JobID
	story  *view.Story
	cursor client.Cursor
	// asks is set to put pending asks to the user, and noWait to leave at one.
	asks, noWait bool
	noPrompt     bool // an ask is only shown
	prompt       *prompt
	end          *jobctx.Event
}

func (a *app) newEventPrinter(job jobctx.Job) *eventPrinter {
	return &eventPrinter{app: a, job: job.ID, story: a.out.Story(job), cursor: client.Cursor{Output: !a.json}}
}

func (p *eventPrinter) print(e jobctx.Event) error {
	if e.Type == jobctx.JobEnd {
		p.end = &e
	}
	if p.json {
		view.JSON(p.out, e)
	} else {
		p.story.Tell(e)
	}
	return p.out.Err()
}

// follow prints the job to its end, and returns its exit status as an error.
func (p *eventPrinter) follow(ctx context.Context) error {
	err := p.client.Follow(ctx, p.job, &p.cursor, func(e jobctx.Event) error {
		forChildren := e.Type == jobctx.JobParked && e.Reason == string(jobctx.ReasonChildren)
		if err := p.print(e); err != nil || !p.asks || e.Type != jobctx.ApprovalRequested && !forChildren {
			return err
		}
		p.cursor.Seq, p.cursor.Part = e.Seq, 0 // it has been printed, even if the wait for an answer is cut short
		if forChildren {
			return p.attendDescendants(ctx)
		}
		return p.ask(ctx, e.ApprovalID)
	})
	if err != nil || p.end == nil {
		return err
	}
	return outcome(p.end.State, jobctx.Reason(p.end.Reason))
}

// lookEvery is how often a job that waits for its children is looked at.
const lookEvery = 50 * time.Millisecond

var errMovedOn = errors.New("the job has more events")

// attendDescendants puts the asks of the job's descendants to the user, until the job moves on.
func (p *eventPrinter) attendDescendants(ctx context.Context) error {
	shown := map[jobctx.ApprovalID]bool{}
	for {
		err := p.client.Events(ctx, p.job, new(p.cursor), func(jobctx.Event) error { return errMovedOn })
		if errors.Is(err, errMovedOn) {
			return nil
		}
		asks, _ := p.client.Approvals(ctx) // they are read again in a moment
		for _, ask := range asks {
			descends := slices.ContainsFunc(ask.Callers, func(c jobctx.Caller) bool { return c.Job == p.job })
			if shown[ask.ID] || !descends {
				continue
			}
			shown[ask.ID] = true
			if err := p.ask(ctx, ask.ID); err != nil {
				return err
			}
		}
		if !wakeup.Sleep(ctx, lookEvery) {
			return context.Cause(ctx)
		}
	}
}

// catchUp prints what the journal holds so far.
func (p *eventPrinter) catchUp(ctx context.Context) error {
	defer p.story.Flush()
	return p.client.Events(ctx, p.job, &p.cursor, p.print)
}

// leave prints the rest of what a stopped worker did, and how to carry on.
func (p *eventPrinter) leave(ctx context.Context) error {
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	if p.end != nil {
		return outcome(p.end.State, jobctx.Reason(p.end.Reason))
	}
	p.err.Linef("the job is not finished; `remit continue %s` or any worker carries it on", p.job)
	if job, err := p.client.Job(ctx, p.job); err == nil && job.State == jobctx.Waiting {
		return statusWaiting
	}
	return statusFailed
}
