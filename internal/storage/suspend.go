package storage

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// A Checkpoint says how a job is left when its worker gives it up unfinished.
type Checkpoint struct {
	// Ran is the job's running time so far.
	Ran time.Duration
	// Unpin frees the job to resume on any machine.
	Unpin bool
}

// Suspend ends the lease, stores the children that the job has started, and leaves it waiting or queued to run again.
func (l *Lease) Suspend(ctx context.Context, checkpoint Checkpoint, until *execution.Suspend) error {
	var children []*jobRow
	err := persist(ctx, func() (err error) {
		children, err = l.store.packChildren(ctx, until.Start)
		return err
	})
	if err != nil {
		return err
	}
	return l.giveUp(ctx, func(t tx, row *jobRow) error {
		if row.Cancel != "" {
			return t.end(row, ending{State: jobctx.Cancelled, Reason: row.Cancel})
		}
		row.Ran = checkpoint.Ran.Milliseconds()
		if checkpoint.Unpin {
			row.Machine = ""
		}
		started, err := t.startChildren(row, children, until)
		switch {
		case err != nil:
			return err
		case until.Ask != nil:
			return t.park(row, *until.Ask)
		case until.Reason == jobctx.ReasonChildren && !started: // its calls are still open, and are made again
			return t.requeue(row, 0)
		case until.State() == jobctx.Waiting:
			return t.await(row, until)
		}
		return t.requeue(row, until.Delay, requeued(until.Reason, until.Delay))
	})
}

// giveUp ends the lease with a change to the job's locked row, in the write of what is recorded.
func (l *Lease) giveUp(ctx context.Context, change func(tx, *jobRow) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(ctx, l.nextWrite(), func(t tx) error {
		row, err := t.job(l.ID())
		if err != nil {
			return err
		}
		return change(t, row)
	})
}

// await leaves a job waiting for its children or for a time. Advance queues it again.
func (t tx) await(row *jobRow, until *execution.Suspend) error {
	parked := jobctx.Event{Type: jobctx.JobParked, Reason: string(until.Reason)}
	row.Awaits, row.ReadyAt = awaitsChildren, 0
	if until.Reason == jobctx.ReasonWait {
		due := t.now.Add(until.Delay)
		row.Awaits, row.ReadyAt, parked.Detail = awaitsTime, at(due), "until "+due.Format(time.RFC3339)
	}
	*t.dispatchable = true
	return t.move(row, jobctx.Waiting, parked)
}
